"""What long work says of itself."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.process import StartProgress
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.output import Progress

WORKER = "\x1b[36m(RayWorkerProc pid=7)\x1b[0m (Worker_TP0 pid=7)"
START = [
    ("WARNING loading wrapper = lookup(vars(value).get('kernel'))", "step 1 of 6, starting vLLM"),
    ("(EngineCore pid=5) INFO [core.py:139] Initializing a V1 LLM engine (v0.33.0)", "step 2 of 6, starting the ranks"),
    (f"{WORKER} INFO Loading model from scratch...", "step 3 of 6, loading the weights"),
    (f"{WORKER} Loading safetensors checkpoint shards:   0% Completed | 0/39 [00:00<?, ?it/s]", "weights, 0%"),
    (f"{WORKER} Loading safetensors checkpoint shards:  46% Completed | 18/39 [01:00<01:10, 3s/it]", "weights, 46%"),
    (f"{WORKER} Parsing files: 99% | 99/100 [00:01<00:01, 3s/it]", "weights, 46%"),
    (f"{WORKER} INFO Model loading took 58.9 GiB memory and 130.2 seconds", "step 4 of 6, compiling the model"),
    (f"{WORKER} INFO Starting to load model draft...", "step 4 of 6, compiling the model"),
    ("(EngineCore pid=5) INFO GPU KV cache size: 1,000 tokens, ", "step 5 of 6, warming up the kernels"),
    (f"{WORKER} Capturing decode CUDA graphs (FULL):  35%|███▌ | 18/51 [00:05<00:10, 3it/s]", "warming up the kernels"),
    ("(EngineCore pid=5) INFO init engine (profile, create kv cache) took 9 s", "step 6 of 6, starting the API"),
]


def test_a_start_shows_its_step_and_never_a_line_of_the_log():
    progress = StartProgress()
    for line, shown in START:
        progress.feed(line)
        assert str(progress).endswith(shown)


def test_the_warm_up_shows_before_an_extensible_cache_has_its_size():
    progress = StartProgress()
    progress.feed(f"{WORKER} INFO Model loading took 58.9 GiB memory and 130.2 seconds")
    progress.feed(f"{WORKER} INFO [kernel_warmup.py:298] JIT kernel warmup starting.")
    assert str(progress) == "step 5 of 6, warming up the kernels"


@pytest.mark.parametrize(("minutes", "most"), [(2, 5), (25, 20), (180, 70)])
def test_a_long_download_takes_few_lines_and_is_never_silent_for_long(minutes, most):
    progress, end = Progress("a"), minutes * 60
    reports = {
        at: f"downloading: {at / 10:.1f} GB of 999.0 GB, 99.{at % 7} MB/s, {end - at} s left"
        for at in range(10, end, 10)
    }
    told = [at for at, report in reports.items() if progress.line(report, at)]
    assert 3 <= len(told) <= most
    assert max(later - earlier for earlier, later in zip(told, [*told[1:], end], strict=True)) <= 180


def test_a_new_phase_is_told_at_once():
    progress = Progress("a")
    assert (
        progress.line("step 3 of 6, loading the weights, 5%", 60) == "  a [1:00] step 3 of 6, loading the weights, 5%"
    )
    assert not progress.line("step 3 of 6, loading the weights, 50%", 70)
    assert progress.line("step 4 of 6, compiling the model", 80)
