"""What the modules leave on a node: after a removal, after a start, and of the secrets."""

import stat
import subprocess
import sys
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files, systemd
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.call import Call
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import secrets, units
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import firewall
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment as module
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Slots


@pytest.fixture
def told(tmp_path, monkeypatch):
    """What systemd and nftables are asked to change. Every unit runs."""
    found = []
    monkeypatch.setattr(units, "FOLDER", tmp_path / "units")
    monkeypatch.setattr(module, "_TRANSIENT_UNITS", tmp_path / "transient", raising=False)
    monkeypatch.setattr(systemd, "show", lambda *names: {name: {"ActiveState": "active"} for name in names})
    monkeypatch.setattr(systemd, "ctl", lambda *words, **_: found.append(words))
    monkeypatch.setattr(firewall, "load", lambda _: found.append("firewall"))
    monkeypatch.setattr(firewall, "unload", lambda: found.append("no firewall"))
    return found


@pytest.fixture
def own(cluster, told):
    cluster.store("one", "a")
    deployment = cluster.a.deployment
    deployment.save_slots(Slots("one", "one"))
    for path in (*(units.FOLDER / unit for unit in deployment.units), deployment.folder / "tuned.json"):
        files.write(path, "{}")
    return deployment


def apply(layout, state, check_mode=False, **more):
    return module.apply(Call(layout, "run", check_mode), module.DeploymentRequest("default", state, **more))


def test_check_mode_tells_of_a_removal_and_removes_nothing(own, told, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    assert apply(own.layout, "absent", check_mode=True).changed
    assert (sorted(tmp_path.rglob("*")), told) == (before, [])

    apply(own.layout, "absent")
    assert (own.folder.exists(), list(units.FOLDER.iterdir())) == (False, [])
    assert ("disable", "--now", *own.units) in told


def test_a_start_prunes_only_the_runtimes_that_nothing_names(own, tmp_path):
    layout = replace(own.layout, runtime_id="current")
    named = ["active", "current", "job", "other", "rollback", "timer", "unit"]
    paths = {name: str(layout.runtimes / f"{name}.pyz") for name in (*named, "unused")}
    for path in paths.values():
        files.write(path, "")
    setup, other = own.active(), Deployment(layout, "other")
    for deployment, name in ((own, "active"), (own, "rollback"), (other, "other")):
        deployment.save_setup(replace(setup, id=name, runtime=paths[name]))
    own.save_slots(Slots("active", "active", "rollback"))
    other.save_slots(Slots("other"))
    files.write(units.FOLDER / "spark-router.service", f"ExecStart=python3 {paths['unit']}")
    files.write(tmp_path / "transient/spark-fabric-revert.service", f'ExecStart="python3" "{paths["timer"]}"')
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()", paths["job"]], stdin=subprocess.PIPE):
        apply(layout, "started", setup_id="active", fallback="active")
    assert sorted(path.stem for path in layout.runtimes.iterdir()) == named


def test_stopping_one_leaves_the_firewall_to_another_that_is_just_starting(own, told):
    other = Deployment(own.layout, "other")
    other.save_setup(own.active())
    other.save_slots(Slots("one"))
    (wants := units.FOLDER / "multi-user.target.wants").mkdir()
    (wants / other.units[0]).symlink_to(units.FOLDER / other.units[0])
    apply(own.layout, "stopped")
    assert told[-1] == "firewall"


@pytest.mark.parametrize("name", [secrets.KEY, secrets.TOKEN])
def test_only_its_owner_can_read_a_secret_also_after_somebody_has_opened_it(cluster, name):
    path = secrets.path(cluster.a.layout, name)
    assert stat.S_IMODE(path.stat().st_mode) == 0o400
    path.chmod(0o644)
    assert secrets.save(cluster.a.layout, secrets.load(cluster.a.layout))
    assert stat.S_IMODE(path.stat().st_mode) == 0o400
