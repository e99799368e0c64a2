"""What nodes have stored must open in every later release, so the records here are never edited."""

import getpass
import json
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec, files, systemd
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.call import Call
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import Finding
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import format_1, secrets, store, switch, units
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.switch import Event, StartReport
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import firewall
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment as module
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.commands import Rank
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Policy, Slots
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import selection
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import blocking
from lab import goal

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
def told(tmp_path, monkeypatch):
    """What systemd is asked to change, each with whether format 1 was still there. Every unit runs."""
    found = []
    monkeypatch.setattr(units, "FOLDER", tmp_path / "units")
    monkeypatch.setattr(systemd, "show", lambda *names: {name: {"ActiveState": "active"} for name in names})
    monkeypatch.setattr(systemd, "ctl", lambda *words, **_: found.append((words, (tmp_path / "choice.json").exists())))
    monkeypatch.setattr(firewall, "unload", lambda: None)
    return found


@pytest.fixture
def deployment(tmp_path, monkeypatch, told):
    for name, record in json.loads(FORMAT_1).items():
        files.write(tmp_path / name, json.dumps(record))
    for name in ("runtime.pyz", "services/vllm.json", "units/spark-vllm.service", "api-key", "ray-token"):
        files.write(tmp_path / name, name)
    monkeypatch.setattr(switch.releases, "make_current", lambda *_: None)
    return Deployment(Layout(getpass.getuser(), *[str(tmp_path)] * 4))


def stop(deployment, check_mode=False):
    request = module.DeploymentRequest("default", "stopped", backend_port=28100)
    return module.apply(Call(deployment.layout, "run", check_mode, diff_mode=True), request)


def rewrite(path, **changes):
    files.write(path, json.dumps({**json.loads(path.read_text()), **changes}))


def test_a_stop_ends_its_services_and_then_migrates_it_whole(deployment, told, tmp_path):
    stop(deployment)
    assert told[0] == (("disable", "--now", *deployment.units), True)
    rank = Rank(deployment, deployment.active(), "127.0.0.1", "127.0.0.1")
    assert " ".join(rank.vllm()).startswith("/r/venv/bin/vllm serve /m --enforce-eager --host 127.0.0.1 --port 28100")
    assert (rank.setup.gateway, rank.setup.env, rank.runtime) == (
        "a",
        {"MAX_JOBS": "2"},
        str(deployment.layout.runtime),
    )
    assert (deployment.policy(), deployment.slots()) == (
        Policy(open_metrics=True, hang_seconds=60),
        Slots("abc", "abc"),
    )
    assert secrets.load(deployment.layout) == secrets.Secrets("api-key", "ray-token")
    assert {path.name for path in tmp_path.iterdir()} == {"api-key", "ray-token", "deployments", "units"}
    assert (list(units.FOLDER.iterdir()), format_1.migrate(deployment, 1, check_mode=False)) == ([], [])


def test_check_mode_tells_of_the_migration_and_moves_nothing(deployment, told, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    diff = stop(deployment, check_mode=True).diff
    assert (sorted(tmp_path.rglob("*")), told) == (before, [])
    assert diff == stop(deployment).diff
    assert "format 1\n" in [one["before"] for one in diff]


def test_the_rollback_target_keeps_its_release_and_its_model(deployment, tmp_path):
    (model := deployment.layout.models / "model-1").mkdir(parents=True)
    files.write(earlier := tmp_path / "setups/old.json", (tmp_path / "setups/abc.json").read_text())
    rewrite(earlier, id="old", release="q", arguments=[str(model)])
    rewrite(tmp_path / "choice.json", previous="old")
    stop(deployment)
    kept = [(one.id, one.release, one.model_folders) for one in store.setups_in_use(deployment.layout)]
    assert (kept, deployment.slots().previous) == ([("abc", "r", []), ("old", "q", [str(model)])], "old")


@pytest.mark.parametrize("writes", range(4))
def test_a_migration_that_is_cut_short_is_finished_by_the_next_stop(deployment, monkeypatch, writes):
    write, allowed = files.write, iter(range(writes))

    def until_the_disk_is_full(*arguments, **options):
        if next(allowed, None) is None:
            raise OSError("No space left on device")
        return write(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(files, "write", until_the_disk_is_full)
        stop(deployment)
    assert format_1.is_present(deployment)
    stop(deployment)
    assert (deployment.active().gateway, deployment.policy().hang_seconds) == ("a", 60)
    assert not format_1.is_present(deployment)


def test_damaged_records_do_not_keep_the_others_back(deployment, tmp_path):
    for name in ("policy.json", "setups/bad.json"):
        files.write(tmp_path / name, "{")
    stop(deployment)
    assert (deployment.policy(), deployment.setup_ids()) == (Policy(), ["abc"])


def test_a_followers_copy_that_0_2_0_left_without_its_gateway_gets_it_and_the_slots_stay(deployment):
    stop(deployment)
    deployment.save_setup(replace(deployment.active(), gateway="", api_host="0.0.0.0", api_port=8000))
    deployment.save_setup(later := replace(deployment.active(), id="new", gateway="b", api_port=1))
    deployment.save_slots(slots := Slots("new", "new", "abc", served_at=5))
    assert format_1.is_present(deployment)
    stop(deployment)
    moved = deployment.setup("abc")
    assert (moved.gateway, moved.api_port, deployment.active(), deployment.slots()) == ("a", 28100, later, slots)


@pytest.mark.parametrize("selected", [*selection.ROLES, *selection.OPERATIONS])
def test_until_then_all_but_a_stop_and_an_uninstall_say_what_to_run(deployment, selected):
    nodes = goal.sparks()
    nodes["spark-02"]["serve"] = codec.encode(deployment_facts.read(deployment.layout, probe=False))
    plan = goal.plan(nodes, selected=[selected])
    stoppers = blocking(codec.decode(list[Finding], plan["findings"]), [selected])
    said = [(one.host, "--tags stop" in one.fix) for one in stoppers if one.id == "migration-needed"]
    assert said == ([] if selected in ("stop", "uninstall") else [("spark-02", True)])
    assert plan["chosen"] == ["default"]


@pytest.mark.parametrize(("changes", "previous"), [({"api_port": 1}, "earlier"), ({"arguments": ["/m"]}, "abc")])
def test_the_upgrade_alone_does_not_move_the_rollback_target(deployment, changes, previous):
    stop(deployment)
    deployment.save_slots(replace(deployment.slots(), previous="earlier"))
    deployment.save_setup(new := replace(deployment.active(), id="new", runtime="/new.pyz", **changes))
    switch.begin(deployment, new, fallback="abc", ray_only=False, is_trial=False)
    switch.record(deployment, StartReport(Event.SERVED, "new"))
    assert (deployment.slots().good, deployment.slots().previous) == ("new", previous)
