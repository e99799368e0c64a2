"""What runs as root when a service starts."""

import os
import pwd
from dataclasses import astuple, replace
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import switch, units
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.switch import Event, StartReport
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import firewall
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import launcher
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.launcher import Recorder
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Service
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import setups
from lab import goal

UID, GID = 4321, 8765


@pytest.fixture
def stored(cluster):
    cluster.store("one", "a")
    deployment = cluster.a.deployment
    deployment.save_setup(setup := replace(deployment.setup("one"), runtime="/its/own.pyz"))
    switch.begin(deployment, setup, fallback="", ray_only=False, is_trial=False)
    return deployment


@pytest.fixture
def calls(monkeypatch):
    """The calls that would change this process, in their order. None is made."""
    made = []
    for name in ("initgroups", "setgid", "setuid", "chdir", "execv"):
        monkeypatch.setattr(os, name, lambda *args, name=name: made.append((name, args[-1])))
    monkeypatch.setattr(launcher.resources, "keep_to_big_cores", lambda: made.append(("cores", None)))
    monkeypatch.setattr(Recorder, "start", lambda _: Recorder())
    monkeypatch.setattr(firewall, "load", lambda rules: made.append(("firewall", rules)))
    # Ids that are neither root's nor the test's own.
    account = pwd.struct_passwd(("service", "x", UID, GID, "", "/", "/bin/false"))
    for module in (launcher, units):
        monkeypatch.setattr(module, "pwd", SimpleNamespace(getpwnam=lambda _: account))
    monkeypatch.setattr(launcher.proc, "run", lambda *_, **__: None)
    monkeypatch.setattr(launcher.rails, "own_address", lambda _, address: address)
    return made


def test_it_becomes_the_account_and_then_runs_the_set_ups_own_runtime(cluster, stored, calls):
    launcher.launch(stored, Service.VLLM, cluster.clock)
    assert calls[1:5] == [("cores", None), ("initgroups", GID), ("setgid", GID), ("setuid", UID)]
    name, command = calls[-1]
    assert (name, command[3:5]) == ("execv", ["/its/own.pyz", "_runtime.vllm_service"])
    assert launcher.Launch.parse(command[5:]).rank().setup == stored.active()


def test_it_closes_the_accounts_ports_while_it_is_still_root(cluster, stored, calls):
    launcher.launch(stored, Service.VLLM, cluster.clock)
    name, rules = calls[0]
    assert (name, f"meta skuid {UID} " in str(rules)) == ("firewall", True)
    assert all(peer in rules for peer in stored.active().peers)


def test_at_a_damaged_file_it_names_that_and_waits_in_place(cluster, stored, calls, monkeypatch):
    sound, seen = stored.slots_path.read_text(), []
    stored.slots_path.write_text("")

    def mend(_):
        seen.append(cluster.a.status["detail"])
        stored.slots_path.write_text(sound)

    monkeypatch.setattr(cluster.clock, "sleep", mend)
    launcher.launch(stored, Service.VLLM, cluster.clock)
    assert seen == [
        f"[settings-damaged] {stored.slots_path} is damaged (it is empty). Run site.yml, which writes it anew."
    ]
    assert calls[-1][0] == "execv"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("follow", "active"), [("two", "two"), ("../one", "one"), ("unknown", "one")])
def test_the_recorder_takes_one_report_and_only_stored_set_ups(cluster, stored, follow, active):
    cluster.store("two", "a")
    recorder = Recorder.start(stored)
    assert recorder.record(StartReport(Event.FOLLOW, "one", follow=follow))
    assert not recorder.record(StartReport(Event.FOLLOW, active, follow="one"))
    assert stored.slots().active == active


@pytest.mark.parametrize("service", ["ray", "vllm"])
def test_the_units_say_what_the_launcher_expects(service):
    layout = Layout(**goal.plan(goal.sparks())["layout"])
    lines = setups.unit_texts(layout, "default")[f"spark-{service}.service"].replace("\\\n", "").splitlines()
    (start,) = (line.removeprefix("ExecStart=!").split() for line in lines if line.startswith("ExecStart"))
    assert start == layout.command("_runtime.launcher", service, "default", *astuple(layout))
    assert {"LimitMEMLOCK=infinity", f"RestartPreventExitStatus={units.NO_RESTART}"} <= set(lines)
    assert f"ReadOnlyPaths={layout.releases} {layout.models} {layout.config_dir}" in lines
