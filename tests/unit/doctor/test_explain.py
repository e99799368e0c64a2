import json
import re
import textwrap
import tracemalloc
from pathlib import Path

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.dgx_spark.vllm.plugins.filter.explain_log import explain_log
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import failures, log_scan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge.failures import explain

LOGS = yaml.safe_load(Path(__file__).with_name("logs.yml").read_text())
FAILING = [(kind, log) for kind, logs in LOGS["failing"].items() for log in logs]
HEALTHY = "\n".join(LOGS["healthy"]) + "\n"
PREFIX = "Dec 01 10:00:00 spark-01 vllm[812]: \x1b[36m(EngineCore pid=91)\x1b[0m ERROR 12-01 10:00:00 [core.py:900] "
WAITING = "No available shared memory broadcast block found in 60 seconds.\n"
STARTED = "INFO:     Application startup complete.\n"
FILLER = "INFO Engine 000: Avg generation throughput: 21.5 tokens/s, Running: 1 reqs\n"


def ids(log):
    return [failure["id"] for failure in explain(log)]


def prefixed(log, prefix=PREFIX):
    return "".join(f"{prefix}{line}\n" for line in log.splitlines())


def word_wrapped(log, width):
    return "\n".join(textwrap.fill(line, width, subsequent_indent="    ") for line in log.splitlines())


def cut(log, width):
    return "\n".join(line[at : at + width] for line in log.splitlines() for at in range(0, len(line), width))


DISGUISES = {
    "plain": lambda log: log,
    "prefixed": prefixed,
    "crlf": lambda log: word_wrapped(log, 40).replace("\n", "\r\n"),
    "coloured words": lambda log: log.replace(" ", "\x1b[0m \x1b[1;31m"),
    "syslog colours": lambda log: log.replace(" ", "#033[0m #033[31m"),
    "wrapped, then prefixed": lambda log: prefixed(word_wrapped(log, 44)),
    "prefixed, then cut": lambda log: cut(prefixed(log, "(RayWorkerWrapper pid=7, ip=192.0.2.2) "), 57),
    "cut, then quoted": lambda log: prefixed(cut(log, 41), "> "),
    "boxed": lambda log: "".join(f"\u2502 {line:<50} \u2502\n" for line in word_wrapped(log, 50).splitlines()),
    "json": lambda log: json.dumps({"stderr": prefixed(word_wrapped(log, 60))}),
    "one line": lambda log: " ".join(log.split()),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_each_log_gives_its_kind_first(disguise):
    assert [(ids(DISGUISES[disguise](log))[:1], log) for _, log in FAILING] == [([kind], log) for kind, log in FAILING]


@pytest.mark.parametrize("disguise", DISGUISES)
def test_healthy_lines_and_wrappers_give_nothing(disguise):
    assert explain(DISGUISES[disguise](HEALTHY)) == []


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_failure_that_only_resembles_a_kind_gives_nothing(disguise):
    assert [log for log in LOGS["unknown"] if explain(DISGUISES[disguise](log))] == []


@pytest.mark.parametrize("disguise", ["plain", "coloured words", "syslog colours", "one line"])
@pytest.mark.parametrize("log", LOGS["warnings"])
def test_an_error_counts_unless_it_is_logged_as_a_warning(log, disguise):
    assert explain(DISGUISES[disguise](log)) == []
    assert explain(DISGUISES[disguise](re.sub(r"WARNING|DEBUG|W1201", "ERROR", log))) != []


def test_a_failure_is_found_below_healthy_lines_and_warnings():
    noise = HEALTHY.replace("Ignoring this choice.", "") + "\n".join(LOGS["warnings"][:2]) + "\n"
    # The healthy lines hold an old NCCL, which takes the blame for a stall.
    cases = [(kind, log) for kind, log in FAILING if kind != "engine-stall"]
    assert [(kind, log) for kind, log in cases if ids(noise + prefixed(log))[:1] != [kind]] == []


def test_a_warning_does_not_excuse_the_error_on_the_next_line():
    assert ids("WARNING 12-01 10:00:00 [cuda.py:9] Slow.\nRuntimeError: CUDA out of memory.") == ["cuda-out-of-memory"]


def test_what_a_start_outlived_is_neither_evidence_nor_first():
    caught, fatal = "Retrying after CUDA out of memory\n", "Worker failed with 'CUDA out of memory'\n"
    assert ids(caught + STARTED) == []
    found = explain(caught + STARTED + "CUDA error: misaligned address\n" + fatal)
    assert [each["id"] for each in found] == ["cuda-kernel-fault", "cuda-out-of-memory"]
    assert found[1]["evidence"] == fatal.strip()


@pytest.mark.parametrize("kind", ["cuda-out-of-memory", "triton-shared-memory", "rank-never-joined"])
def test_a_crash_is_still_named_after_the_restart(kind):
    assert ids(f"{LOGS['failing'][kind][0]}\n{STARTED}") == [kind]


@pytest.mark.parametrize(
    ("kind", "at"), [("libcuda-not-linked", 1), ("tp-not-divisible", 1), ("model-arch-unknown", 3)]
)
def test_a_sure_cause_silences_a_guess(kind, at):
    assert ids(LOGS["failing"][kind][at]) == [kind]


def test_the_fault_of_a_kernel_that_refuses_the_gpu_is_no_second_finding():
    refusal, fault = "This kernel only supports sm120.\n", "CUDA error: unspecified launch failure\n"
    assert ids(refusal + fault) == ["sm121-kernel-gap"]
    assert ids(fault + refusal) == ["cuda-kernel-fault", "sm121-kernel-gap"]


def test_a_missing_rank_comes_below_the_reason_for_it():
    log = "\n".join(LOGS["failing"][kind][0] for kind in ("rank-never-joined", "cuda-out-of-memory"))
    assert ids(log) == ["cuda-out-of-memory", "rank-never-joined"]


def test_each_variable_that_a_kind_names_exists():
    defaults = Path(__file__).parents[3].glob("roles/*/defaults/main.yml")
    variables = {name for path in defaults for name in yaml.safe_load(path.read_text()) or ()}
    texts = " ".join(f"{kind.cause} {kind.fix} {kind.prevented} {kind.detected}" for kind in failures.kinds())
    named = set(re.findall(r"\b(?:spark|vllm)_\w+", texts))
    assert "spark_trust_remote_code" in named
    assert named - variables == set()


@settings(deadline=None, derandomize=True, max_examples=300)
@given(st.sampled_from(FAILING), st.integers(24, 120), st.sampled_from(["", "> ", "[rank1]: ", "vllm-1  | "]))
def test_a_line_may_be_cut_anywhere(case, width, prefix):
    kind, log = case
    if not any(sign.below or sign.rising for known in failures.kinds() if known.id == kind for sign in known.signs):
        assert ids(prefixed(cut(log, width), prefix))[:1] == [kind]


def test_every_kind_with_signs_has_a_log():
    assert {kind.id for kind in failures.kinds() if kind.signs} == set(LOGS["failing"])


def test_kinds_are_well_formed():
    names = [kind.id for kind in failures.kinds()]
    assert len(names) == len(set(names))
    for kind in failures.kinds():
        assert kind.rank in failures.RANKS
        assert kind.signs or kind.detected
        assert {sign.with_kind for sign in kind.signs} <= {"", *names}
        assert set(kind.follows) <= set(names)


def test_the_first_cause_leads_and_the_symptom_comes_last():
    order = ["engine-stall", "nccl-socket-fallback", "python-h-missing", "gloo-loopback"]
    log = "\n".join(LOGS["failing"][kind][0] for kind in order)
    assert ids(log) == ["python-h-missing", "gloo-loopback", "nccl-socket-fallback", "engine-stall"]


def test_a_refused_pin_names_both_of_its_causes():
    assert ids(LOGS["failing"]["kernel-kho-enomem"][0]) == ["kernel-kho-enomem", "memlock-low"]


@pytest.mark.parametrize(
    ("version", "blamed"), [("2.9.9", True), ("2.29.2", True), ("2.29.3", False), ("2.30.4", False)]
)
def test_a_stall_is_laid_on_nccl_only_when_it_is_old(version, blamed):
    assert ("nccl-arm-deadlock" in ids(f"NCCL version {version}+cuda13.0\nRayChannelTimeoutError")) is blamed


def test_waiting_during_a_start_that_finished_is_no_stall():
    assert ids(WAITING * 30 + "INFO:     Application startup complete.\n" + WAITING) == []


def test_evidence_is_the_line_without_colours():
    log = FILLER + "\x1b[31m(Worker pid=3)\x1b[0m This kernel only supports sm120.\n" + FILLER
    assert explain(log)[0]["evidence"] == "(Worker pid=3) This kernel only supports sm120."


def test_evidence_from_an_endless_line_is_short():
    evidence = explain("x" * 600_000 + " Error in memory profiling " + "y" * 600_000)[0]["evidence"]
    assert "Error in memory profiling" in evidence
    assert len(evidence) < 500


@pytest.mark.parametrize("shift", range(0, 120, 17))
def test_the_end_of_a_chunk_neither_hides_nor_doubles_a_line(shift):
    padding = "x" * (log_scan.CHUNK - shift)
    assert ids(padding + " Error in memory\n> profiling\n" + FILLER * 100) == ["memory-profiling-assert"]
    assert ids(padding + WAITING + FILLER * 100) == []


def test_memory_does_not_grow_with_the_log():
    def peak(megabytes):
        tracemalloc.start()
        try:
            assert ids(FILLER * 13_000 + WAITING * 100 for _ in range(megabytes)) == ["engine-stall"]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(6) < 1.5 * peak(2)


@settings(deadline=None, derandomize=True)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_is_accepted(text):
    assert "jit-oom" in ids(text + "\nFAILED: [code=137]\n" + text)


def test_the_filter_takes_text_bytes_and_lines():
    lines = ["fatal error: Python.h: No", "such file or directory"]
    (failure,) = explain_log(lines)
    assert set(failure) == {"id", "cause", "fix", "evidence"}
    assert explain_log("\n".join(lines)) == explain_log("\n".join(lines).encode()) == [failure]
    assert explain_log("") == []


@pytest.mark.parametrize("value", [None, 7, {"stdout": "text"}, [1]])
def test_the_filter_refuses_what_is_no_log(value):
    with pytest.raises(AnsibleFilterError, match="needs text or a list of lines"):
        explain_log(value)
