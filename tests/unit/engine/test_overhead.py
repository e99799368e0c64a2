"""The overhead against logged starts. `pytest -s` prints each."""

from pathlib import Path
from statistics import mean

import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.models import ModelPlan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine import workload
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._sizing import layers
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._sizing.config import read
from lab.goal import MODELS

GIB = 2**30
STARTS = yaml.safe_load(Path(__file__).with_name("starts.yml").read_text())


def overhead(name, args="", version="0.33.0", ranks=1):
    known = MODELS[name]
    config, model = read(known["config"]), ModelPlan("m", ["m"], "/m", known["config"], 1)
    given, generates = flags.parse(f"--gpu-memory-utilization 0.8 {args}"), not known.get("pooling")
    return workload.build(config, layers.read(config), model, given, (ranks, 1), version, generates=generates).overhead


@pytest.mark.parametrize("group", STARTS)
def test_each_logged_start_is_in_the_range(group):
    errors = []
    for start in STARTS[group]:
        logged = start["utilization"] * start["total"] - start["weights"] - start["free"]
        found = overhead(start["model"], start["args"], start["vllm"])
        least, usual, most = found.least / GIB, found.usual / GIB, found.most / GIB
        print(f"{start['model']}: logged {logged:.1f}, planned {usual:.1f} ({least:.1f} to {most:.1f})")
        assert least <= logged <= most, start
        errors.append(abs(usual - logged))
    print(f"{group}: off by {mean(errors):.1f} GiB on average, and {max(errors):.1f} at most")
    assert mean(errors) < 2


def test_a_batch_costs_what_an_owner_measured_for_deepseek_v4():
    """The peak went from 1.39 to 5.30 GiB, with a fork's kernels."""
    small, large = (overhead("deepseek-v4", f"--max-num-seqs 1 --max-num-batched-tokens {n}") for n in (2048, 8224))
    print(f"{(large.usual - small.usual) / GIB:.2f} GiB more")
    assert large.most > 5.30 * GIB
    assert 0.5 < (large.usual - small.usual) / (3.91 * GIB) < 1.5


@pytest.mark.parametrize(
    ("less", "more"),
    [
        ({"args": "--enforce-eager"}, {}),
        ({"args": "--language-model-only"}, {}),
        ({"args": "--language-model-only --max-num-seqs 8"}, {"args": "--language-model-only"}),
        ({}, {"args": "--max-num-batched-tokens 8192"}),
        (
            {"args": "--max-num-batched-tokens 64K --language-model-only", "ranks": 2},
            {"args": "--max-num-batched-tokens 64K --language-model-only"},
        ),
        ({}, {"args": "--load-format instanttensor"}),
        ({}, {"args": "--spec-method eagle3 --spec-tokens 3"}),
        ({}, {"version": "0.34.0"}),
        ({"version": "0.34.0", "args": "--no-enable-extensible-kv-cache"}, {"version": "0.34.0"}),
        ({"version": "0.34.0", "args": "--kv-cache-memory-bytes 8G"}, {"version": "0.34.0"}),
    ],
)
def test_each_cause_counts(less, more):
    assert overhead("qwen3.5-122b", **less).most < overhead("qwen3.5-122b", **more).most


@pytest.mark.parametrize("name", ["minilm", "qwen3-embedding"])
def test_an_embedders_share_stays_small(planned, name):
    assert planned(name, (121.7,))[0].fixed_bytes - MODELS[name]["gigabytes"] * 1e9 < 6 * GIB
