"""What nodes have stored must open in every later release, so the records here are never edited."""

import json

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import store
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.commands import Rank
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._serve import target

FORMAT_1 = """{
"choice.json": {"format": 1, "active": "abc", "good": "abc", "previous": ""},
"policy.json": {"format": 1, "require_key": true, "open_metrics": true, "hang_seconds": 60, "load_stall_seconds": 2700,
  "peer_seconds": 30, "restart_limit": 5, "restart_delay_seconds": 10, "memory_floor_mib": 1024},
"setups/abc.json": {"format": 1, "id": "abc", "executor": "single", "rank": 0, "release": "r", "venv": "/r/venv",
  "nodes": [{"host": "a", "interface": "lo", "mac": "", "address": "127.0.0.1"}], "env": {"MAX_JOBS": "2"},
  "api_host": "0.0.0.0", "api_port": 8000, "cluster_port": 29500, "ray_port": 6379, "object_store_mib": 1024,
  "firewall": true, "peers": ["127.0.0.1"], "link_local_on": [], "own_variables": [], "model": "m", "names": ["m"],
  "arguments": ["/m", "--enforce-eager"], "vision": false, "needed_bytes": 1, "stall_advice": ""}
}"""


def test_format_1_starts_its_server(tmp_path):
    (tmp_path / "setups").mkdir()
    for name, record in json.loads(FORMAT_1).items():
        (tmp_path / name).write_text(json.dumps(record))
    layout = Layout(config_dir=str(tmp_path))
    rank = Rank(layout, store.active(layout), "127.0.0.1", "127.0.0.1")
    assert " ".join(rank.vllm).startswith("/r/venv/bin/vllm serve /m --enforce-eager --host 0.0.0.0 --port 8000")
    assert store.policy(layout.config_dir) == store.Policy(open_metrics=True, hang_seconds=60)


def chosen(intent, active, follower=("new", "old")):
    stored = {name: {"hosts": ["a", "b"]} for name in ("new", "old")}
    leader = {"choice": {"active": active, "good": "new", "previous": "old"}, "setups": stored}
    return target.choose(intent, {"leader": "a"}, {"a": leader, "b": {"setups": follower}}).id


def test_where_each_operation_goes():
    assert [chosen(intent, "new") for intent in ("restart", "rollback", "back")] == ["new", "old", "new"]
    assert chosen("rollback", "half-started") == "new"


def test_a_set_up_that_a_node_has_lost_is_not_gone_back_to():
    assert chosen("back", "new", follower=()) == ""
    with pytest.raises(SparkError, match="also needs b"):
        chosen("rollback", "new", follower=("new",))
