"""The sizing against logged starts of vLLM, in the folder that SPARK_REFERENCE_DATA names."""

import json
import os
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.filter.kv_cache_gib import kv_cache_gib
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._sizing import cache, fit, layers, weights
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._sizing import config as configs

FOLDER = Path(os.environ["SPARK_REFERENCE_DATA"], "sizing")
STARTS = [start for start in json.loads((FOLDER / "observed.json").read_text()) if start["config"]]


def config_of(name):
    return json.loads((FOLDER / "configs" / f"{name}.json").read_text())


def logged_gib(start):
    """What one longest request took, from whichever figures the log has."""
    printed, tokens = start["printed"], start["max_model_len"]
    if "kv_needed_gib" in printed:
        return printed["kv_needed_gib"]
    return printed["available_kv_gib"] * tokens / (printed.get("kv_tokens") or printed["num_blocks"] * 16)


@pytest.mark.parametrize("start", STARTS, ids=lambda start: start["id"])
def test_the_cache_is_within_one_percent_of_the_log(start):
    dtype = "fp8" if start["assumed"].get("kv_bytes") == 1 else start["kv_cache_dtype"]
    in_flight = start["assumed"].get("in_flight_tokens", 4096)
    found = kv_cache_gib(config_of(start["config"]), start["max_model_len"], start["tp"], dtype, in_flight)
    print(f"{start['id']}: {found:.3f} GiB, {100 * (found / logged_gib(start) - 1):+.2f}%")
    assert found == pytest.approx(logged_gib(start), rel=0.01)


def assess(name, weight_bytes, nodes):
    options = cache.Options(ranks=nodes)
    job = fit.Workload(layers.read(configs.read(config_of(name))), int(weight_bytes), 262144, options, 1, 0.8)
    return fit.worst(fit.assess(job, dict.fromkeys("ab"[:nodes], int(121.7 * fit.GIB)), 262144))


def test_qwen3_vl_32b_needs_two_nodes():
    one, two = (assess("Qwen3-VL-32B-Instruct", 62.13 * fit.GIB, nodes) for nodes in (1, 2))
    assert (one.verdict, two.verdict) == ("cannot", "fits")
    assert one.longest == pytest.approx(131456, rel=0.1)


def test_the_122b_model_needs_two_nodes():
    assert [assess("Qwen3.5-122B-A10B", 128e9, nodes).verdict for nodes in (1, 2)] == ["cannot", "fits"]


@pytest.mark.parametrize(
    ("name", "gigabytes", "nodes", "reported"),
    [
        ("Qwen3.5-122B-A10B", 128, 2, 31.5),
        ("Qwen3.5-35B-A3B", 72, 2, 31),
        ("Qwen3-VL-32B-Instruct", 35.5, 1, 7),
        ("Qwen3-30B-A3B", 31.2, 1, 52),
        ("Qwen3-30B-A3B-GPTQ-Int4", 17, 1, 82),
        ("gpt-oss-120b", 65.3, 1, 59),
        ("gpt-oss-20b", 13.8, 1, 50),
        ("Llama-3.3-70B-Instruct", 141, 2, 3.5),
    ],
)
def test_reported_speeds_are_from_30_to_100_percent_of_the_ceiling(name, gigabytes, nodes, reported):
    config = configs.read(config_of(name))
    ceiling = nodes * weights.BANDWIDTH / weights.active_bytes(config, layers.read(config), int(gigabytes * 1e9))
    print(f"{name}: ceiling {ceiling:.1f}, reported {reported}")
    assert 0.3 * ceiling < reported < ceiling
