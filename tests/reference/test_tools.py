"""The parsers against tool output from public reports."""

import json
import os
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.filter.nccl_transport import nccl_transport
from ansible_collections.dgx_spark.vllm.plugins.filter.parse_ibdev2netdev import parse_ibdev2netdev
from ansible_collections.dgx_spark.vllm.plugins.module_utils._rdma import measure

SAMPLES = Path(os.environ["SPARK_REFERENCE_DATA"], "samples")
READINGS = json.loads((SAMPLES / "expected.json").read_text())["samples"]


def samples(prefix):
    names = sorted(name for name in READINGS if name.startswith(prefix))
    assert names
    cases = [((SAMPLES / name).read_text(), READINGS[name]) for name in names]
    return pytest.mark.parametrize(("text", "reading"), cases, ids=names)


@samples("ibdev2netdev")
def test_links(text, reading):
    assert parse_ibdev2netdev(text) == reading["links"]


@samples("nccl")
def test_transport(text, reading):
    assert nccl_transport(text) == {"transport": reading["transport"], "devices": reading["devices"]}


@samples("perftest-spark")
def test_perftest(text, reading):
    assert (measure.parse_bandwidth_gbps(text), measure.parse_latency_us(text)) == (
        reading.get("bw_average"),
        reading.get("t_avg"),
    )
