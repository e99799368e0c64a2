"""What nodes have stored must open in every later release, so the records here are never edited."""

import json
import os

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._fabric import change, rails
from ansible_collections.dgx_spark.vllm.plugins.module_utils._fabric import facts as fabric
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import store as models
from ansible_collections.dgx_spark.vllm.plugins.module_utils._nccl import stored_proof as proof
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import store as releases
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.assembly import deep_check

FORMAT_1 = """{
"state/releases.json": {"format": 1, "activated": {"0.32.0-0123abcd": 5.0}},
"releases/0.32.0-0123abcd/release.json": {"format": 1, "key": "k", "platform": "aarch64-cp312", "commit": "c",
  "day": "2026-01-01", "contents": "d", "versions": {"vllm": "0.32.0"}, "installed": ["vllm-0.32.0"]},
"state/models/cdf9f504a714d08d.json": {"format": 1, "key": "openai-community/gpt2@main", "id": "openai-community/gpt2",
  "folder": "gpt2-c", "repo": "openai-community/gpt2", "commit": "c", "origin": "", "url": "", "config": {"n_head": 12},
  "files": [{"name": "empty", "size": 0, "digest": "git:e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "mtime_ns": 0}],
  "weight_bytes": 0, "safetensors": true, "has_chat_template": false},
"models/gpt2-c/.spark-manifest.json": {"format": 1,
  "files": [{"name": "empty", "size": 0, "digest": "git:e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "mtime_ns": 0}]},
"state/fabric.json": {"format": 1, "adopted": false, "carriers": ["enp1s0f0np0"], "digest": "f26fd25120c1569d",
  "hosts": ["spark-01", "spark-02"], "layout": "pair",
  "paths": [{"mtu": 9000, "netdev": "enp1s0f0np0", "peer": "spark-02", "peer_netdev": "enp1s0f1np1",
    "source": "192.168.100.1", "target": "192.168.100.2"}],
  "survey": {"carriers": ["enp1s0f0np0"], "heard": [["enp1s0f0np0", "spark-02", "enp1s0f1np1"]]}},
"state/fabric-origin.json": {"format": 1, "files": {}, "renderer": "NetworkManager",
  "before": {"enp1s0f0np0": {"carrier": true, "enabled": true, "ipv4": [], "mac": "02:c7:00:01:00:00", "mtu": 1500}}},
"state/proof.json": {"format": 1, "key": "de7add3a5d4d3232", "nccl_version": "2.29.7", "rails": [],
  "release": "0.32.0-0123abcd", "time": 5, "warnings": [], "all_reduce": {"backend": "gloo",
    "bus_bandwidth_gbs": 0.624, "devices": ["enp1s0f0np0"], "transport": "socket", "verified": true}}
}"""
VENV = "releases/0.32.0-0123abcd/venv"
EMPTY = (
    "models/gpt2-c/empty",
    f"{VENV}/bin/python",
    f"{VENV}/lib/python3.12/site-packages/vllm-0.32.0.dist-info/METADATA",
)


@pytest.fixture
def layout(tmp_path):
    records = {name: json.dumps(record) for name, record in json.loads(FORMAT_1).items()}
    for name, text in {**records, **dict.fromkeys(EMPTY, "")}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (0, 0))
    return Layout(install_dir=str(tmp_path), data_dir=str(tmp_path), config_dir=str(tmp_path))


def test_a_release_of_format_1_is_intact(layout):
    release = releases.survey(layout)["0.32.0-0123abcd"]
    assert (release.intact, release.activated, release.versions) == (True, 5.0, {"vllm": "0.32.0"})


def test_a_model_of_format_1_is_held_and_whole(layout):
    model = models.held(layout, "openai-community/gpt2@main")
    assert (model.commit, [entry.name for entry in model.files]) == ("c", ["empty"])
    assert models.survey(layout)[model.folder].whole
    assert deep_check(layout.models / model.folder, print) == []


@pytest.fixture
def addressed_rail(monkeypatch, tmp_path):
    monkeypatch.setattr(change, "RUN_DIR", tmp_path)
    monkeypatch.setattr(change, "_TRIAL", tmp_path / "trial.json")
    monkeypatch.setattr(rails, "read_states", lambda: {"enp1s0f0np0": rails.NetdevState(ipv4=["192.168.100.1/24"])})
    monkeypatch.setattr(
        rails, "read_rails", lambda states: [rails.RailState(device="", netdev="enp1s0f0np0", port=0, carrier=True)]
    )
    monkeypatch.setattr(fabric, "ping", lambda *path: path == ("192.168.100.1", "192.168.100.2", 9000))


def test_a_fabric_of_format_1_holds(layout, addressed_rail):
    seen = fabric.read(layout, reached_at="", brief=True)
    assert (seen.holds, seen.record.digest) == (True, "f26fd25120c1569d")
    assert seen.record.survey.heard == [["enp1s0f0np0", "spark-02", "enp1s0f1np1"]]


def test_an_origin_of_format_1_still_tells_our_address_from_the_owners(layout, addressed_rail, monkeypatch, tmp_path):
    # Should the guard fail, the removal must not reach this machine's network.
    monkeypatch.setattr(change.netplan, "OUR_FILE", tmp_path / "ours.yaml")
    monkeypatch.setattr(change, "_restore", lambda *_: pytest.fail("the address was taken away"))
    assert "came in by 192.168.100.1 on enp1s0f0np0" in change.remove(layout, "192.168.100.1")


def test_a_proof_of_format_1_keeps_its_key_and_figure(layout):
    record = proof.load(layout)
    assert (record.key, record.all_reduce.bus_bandwidth_gbs) == ("de7add3a5d4d3232", 0.624)
