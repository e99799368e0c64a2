"""The caches that vLLM keeps outside its budget."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from lab import goal

GOAL, MEDIA, GIB = "qwen3.5-122b", "mm-processor-cache-gb", 2**30


def media(plan):
    return flags.parse(plan.arguments[1:]).value(MEDIA)


def host(plan):
    return next((row for row in plan.table if row.startswith("Host")), "")


@pytest.mark.parametrize(
    ("model", "settings", "flag", "said"),
    [
        (GOAL, {}, None, "8.0 GiB of processed images"),
        (GOAL, {"vllm_serve_args": "--api-server-count 2"}, None, "12.0 GiB of processed images"),
        (GOAL, {"vllm_serve_args": "--mm-processor-cache-type shm"}, None, "4.0 GiB of processed images"),
        (GOAL, {"spark_gpu_memory_utilization": 0.9}, "1", "2.0 GiB of processed images"),
        (GOAL, {"vllm_serve_args": "--kv-offloading-size 20"}, "1", "and 10.0 GiB of offloaded KV cache on each node"),
        (GOAL, {"vllm_serve_args": f"--{MEDIA} 0"}, "0", ""),
        (GOAL, {"vllm_serve_args": "--language-model-only"}, None, ""),
        ("qwen2.5-7b", {"spark_gpu_memory_utilization": 0.9}, None, ""),
    ],
)
def test_they_are_shown_and_that_of_media_gives_way_where_memory_is_short(planned, model, settings, flag, said):
    plan, findings = planned(model, **settings)
    assert (media(plan), findings, said in host(plan), bool(host(plan))) == (flag, {}, True, bool(said))


@pytest.mark.parametrize(
    ("args", "flag"),
    [
        ("--kv-offloading-size 64", "--kv-offloading-size"),
        ({"kv-transfer-config": {"kv_connector_extra_config": {"cpu_bytes_to_use": 64 * GIB}}}, "--kv-offloading-size"),
        (f"--{MEDIA} 40", f"--{MEDIA}"),
    ],
)
def test_those_that_the_host_cannot_hold_are_refused(planned, args, flag):
    refusal = planned(GOAL, vllm_serve_args=args)[1]["uma-host-wedge"]
    assert (refusal.severity, refusal.host, f"GiB for {flag}" in refusal.evidence) == ("error", "spark-01", True)
    assert refusal.fix.startswith(f"Lower {flag}")


def test_an_offloaded_cache_must_be_free_at_the_start(planned):
    plain, offloading = (planned(GOAL, vllm_serve_args=args)[0] for args in ("", "--kv-offloading-size 8"))
    assert offloading.needed_bytes - plain.needed_bytes == 4 * GIB


def test_offloaded_weights_free_nothing(planned):
    assert planned(GOAL, vllm_serve_args="--cpu-offload-gb 10")[1]["cpu-offload-useless"].severity == "warning"
    assert planned(GOAL, vllm_serve_args="--cpu-offload-gb 0")[1] == {}


def test_a_share_holds_them():
    def shared(args):
        nodes, small = goal.sparks(goal.CROSSED, GOAL, "minilm"), {"small": {"model": goal.MODELS["minilm"]["id"]}}
        setup = goal.ranks(goal.plan(nodes, spark_models=small, vllm_serve_args=args))[0].setup
        return flags.parse(setup.arguments[1:]).value(MEDIA), setup.needed_bytes - setup.cache_bytes

    (_, least), (flag, usual), (_, more) = map(shared, (f"--{MEDIA} 0", "", f"--{MEDIA} 3"))
    assert (flag, usual - least, more - least) == ("1", 2 * GIB, 6 * GIB)
