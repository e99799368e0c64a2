"""What nodes have stored must open in every later release, so the records here are never edited."""

import getpass
import json
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import repair, status, store, switch
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.switch import Event, Report
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.commands import Rank
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Policy, Slots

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


@pytest.fixture
def deployment(tmp_path, monkeypatch):
    (tmp_path / "setups").mkdir()
    for name, record in json.loads(FORMAT_1).items():
        (tmp_path / name).write_text(json.dumps(record))
    monkeypatch.setattr(switch.releases, "make_current", lambda *_: None)
    return Deployment(Layout(getpass.getuser(), *[str(tmp_path)] * 4))


@pytest.mark.parametrize("migrated", [False, True])
def test_format_1_starts_its_server(deployment, migrated):
    if migrated:
        assert [repair.migrate(deployment) for _ in range(2)] == [True, False]
        repair.remove_format_1(deployment)
    rank = Rank(deployment, deployment.active(), "127.0.0.1", "127.0.0.1")
    assert " ".join(rank.vllm()).startswith("/r/venv/bin/vllm serve /m --enforce-eager --host 0.0.0.0 --port 8000")
    assert (deployment.policy(), deployment.slots()) == (
        Policy(open_metrics=True, hang_seconds=60),
        Slots("abc", "abc"),
    )
    assert deployment.is_format_1 != migrated


def test_behind_the_gateway_it_keeps_its_command_line_and_frees_the_port(deployment):
    repair.move_behind_gateway(deployment, 28000)
    rank = Rank(deployment, deployment.active(), "127.0.0.1", "127.0.0.1")
    assert " ".join(rank.vllm()).startswith("/r/venv/bin/vllm serve /m --enforce-eager --host 127.0.0.1 --port 28000")
    assert (deployment.slots(), rank.setup.gateway) == (Slots("abc", "abc"), "a")


def test_its_release_and_its_model_are_not_pruned(deployment):
    (model := deployment.layout.models / "model-1").mkdir(parents=True)
    path = deployment.setups_folder / "abc.json"
    path.write_text(path.read_text().replace('"/m"', f'"{model}"'))
    assert [(one.release, one.model_folders) for one in store.setups_in_use(deployment.layout)] == [("r", [str(model)])]
    assert deployment_facts.summary(deployment.active(), deployment.slots()).model_folders == [str(model)]


@pytest.mark.parametrize(("changes", "previous"), [({"api_port": 1}, "earlier"), ({"arguments": ["/m"]}, "abc")])
def test_the_upgrade_alone_does_not_move_the_rollback_target(deployment, changes, previous):
    repair.migrate(deployment)
    deployment.save_slots(replace(deployment.slots(), previous="earlier"))
    deployment.save_setup(new := replace(deployment.active(), id="new", runtime="/new.pyz", **changes))
    switch.begin(deployment, new, fallback="abc", ray_only=False, is_trial=False)
    switch.record(deployment, Report(Event.SERVED, "new"))
    assert (deployment.slots().good, deployment.slots().previous) == ("new", previous)


@pytest.mark.parametrize(
    ("text", "row"), [('{"format": 1, "row": 2, "unknown": 1}', 2), ('{"format": 1, "row": []}', 0)]
)
def test_whatever_the_account_puts_into_its_restart_record_the_node_can_be_read(deployment, tmp_path, text, row):
    (tmp_path / "services").mkdir()
    (tmp_path / "services/restarts.json").write_text(text)
    assert status.restarts(deployment).consecutive == row
