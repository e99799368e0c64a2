"""Check mode changes nothing, and its diff is what a run then does. No diff holds a secret."""

import base64
import hashlib
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec, files, jobs, proc, systemd
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.call import Call
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import gateway, presence, secrets, units
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.secrets import (
    Access,
    Secrets,
    backend_key,
    metrics_key,
)
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import firewall, host
from ansible_collections.dgx_spark.vllm.plugins.module_utils._monitoring import services
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import cluster_secrets, node
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment as deployment_op
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import gateway as gateway_op
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import monitoring as monitoring_op
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Policy, Slots
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.gateway import Gateway
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import gateway as planned_gateway
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import monitoring as planned_monitoring
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import ClusterPlan
from lab import goal

MAIN, GUEST, NEW, TOKEN, VARIABLE, PRIVATE = (f"secret-{name}-value" for name in ("a", "b", "c", "d", "e", "f"))
PEM = f"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\n{PRIVATE}\n"
DERIVED = [backend_key(TOKEN), metrics_key(TOKEN), *(hashlib.sha256(one.encode()).hexdigest() for one in (MAIN, GUEST))]


class Machine:
    """A node in a folder, whose systemd only keeps the names of the units that are on."""

    def __init__(self, node, root):
        self.deployment, self.layout, self.root = node.deployment, node.layout, root
        self.on, self.told = set(), []

    def ctl(self, verb, *words, **_):
        self.told.append((verb, *words))
        if verb in ("enable", "disable"):
            (self.on.update if verb == "enable" else self.on.difference_update)(words)

    def show(self, *names):
        on = {"ActiveState": "active", "SubState": "running", "UnitFileState": "enabled"}
        return {name: on if name in self.on else dict.fromkeys(on, "inactive") for name in names}

    def snapshot(self):
        return {path: (path.lstat().st_mode, files.read(path)) for path in self.root.rglob("*")}, list(self.told)

    def run(self, operation, request):
        """Make the change in check mode, for real, and once more. Return its diff, by subject."""
        before = self.snapshot()
        foreseen = operation(Call(self.layout, "run", check_mode=True, diff_mode=True), request)
        assert self.snapshot() == before
        quiet = operation(Call(self.layout, "run", check_mode=True), request)
        assert (foreseen.changed, quiet.changed, quiet.diff) == (True, True, [])
        done = operation(Call(self.layout, "run", diff_mode=True), request)
        assert (done.changed, done.diff) == (True, foreseen.diff)
        again = operation(Call(self.layout, "run", diff_mode=True), request)
        assert (again.changed, again.diff) == (False, [])
        assert all(one["before"] != one["after"] for one in done.diff)
        text = json.dumps(codec.encode(done))
        hidden = [
            MAIN,
            GUEST,
            NEW,
            TOKEN,
            VARIABLE,
            PRIVATE,
            *(one[:8] for one in DERIVED),
            *(one[-8:] for one in DERIVED),
        ]
        assert [secret for secret in hidden if secret in text] == []
        return {one["after_header"].rpartition("/")[2]: (one["before"], one["after"]) for one in done.diff}


@pytest.fixture
def machine(cluster, tmp_path, monkeypatch):
    made = Machine(cluster.a, tmp_path)
    cluster.store("one", "a")
    made.deployment.save_slots(Slots("one", "one"))
    secrets.save(made.layout, Secrets(MAIN, TOKEN, Access({"guest": GUEST})))
    for module, name, value in (
        (units, "FOLDER", tmp_path / "units"),
        (jobs, "FOLDER", tmp_path / "jobs"),
        (host, "NEEDRESTART_FILE", tmp_path / "needrestart/conf.d/spark-vllm.conf"),
        (services, "ACCOUNT", made.layout.user),
        (systemd, "ctl", made.ctl),
        (systemd, "show", made.show),
        (proc, "run", lambda words, **_: made.told.append(words) or SimpleNamespace(stdout="")),
        (firewall, "is_loaded", lambda *_: True),
        (host, "find_account", lambda _: None),
        (gateway, "check_config", lambda *_: None),
        (gateway, "running_config_digest", lambda paths: gateway.config_digest(files.read(paths.config))),
        (gateway, "_start_router", lambda _, contents: made.ctl("enable", contents.router)),
        (gateway, "_start_haproxy", lambda *_, **__: made.ctl("enable", gateway.GATEWAY)),
    ):
        monkeypatch.setattr(module, name, value)
    return made


def present(machine, **policy):
    setup = replace(machine.deployment.active(), id="two", env={"HF_TOKEN": VARIABLE})
    setup = replace(setup, arguments=["/m", "--hf-token", VARIABLE])
    contents = presence.DeploymentContents(
        dict.fromkeys(machine.deployment.units, "[Service]\n"), Policy(**policy), setup
    )
    return machine.run(deployment_op.apply, deployment_op.DeploymentRequest("default", "present", contents))


def route(machine, keys, certificate=""):
    record = Gateway("0.0.0.0", 8000, [], has_tls=bool(certificate))
    contents = planned_gateway.build(record, machine.layout, keys=keys, token=TOKEN, certificate=certificate)
    return machine.run(gateway_op.apply, gateway_op.GatewayRequest("present", contents))


def monitor(machine):
    plan = codec.decode(ClusterPlan, goal.plan(goal.sparks(), spark_monitoring=True))
    contents = planned_monitoring.build(plan.monitoring.wanted, machine.layout, plan.leader)
    return machine.run(monitoring_op.apply, monitoring_op.MonitoringRequest("present", contents))


def test_a_deployment_shows_its_units_and_its_policy(machine):
    diff = present(machine)
    assert (diff["spark-vllm.service"], "two.json" in diff) == (("", "[Service]\n"), True)
    ((before, after),) = present(machine, require_key=False).values()
    assert ('"require_key": true' in before, '"require_key": false' in after) == (True, True)


def test_a_record_that_the_store_has_written_needs_no_change(machine):
    contents = presence.DeploymentContents({}, machine.deployment.policy(), machine.deployment.active())
    assert presence.ensure(machine.deployment, contents, check_mode=True) == []


def test_a_mode_alone_shows_too(machine):
    present(machine)
    machine.deployment.setup_path("two").chmod(0o644)
    assert present(machine)["two.json"][1].endswith("(written anew for mode 0440, not 0644)\n")


def test_damaged_files_are_named_before_they_are_mended(machine):
    present(machine)
    machine.deployment.setup_path("old").write_text(f'{{"HF_TOKEN": "{VARIABLE}"')
    assert list(present(machine)) == ["old.json"]


def test_a_stop_and_a_removal_name_what_goes(machine):
    present(machine)
    machine.on.update(machine.deployment.units)
    assert (
        list(machine.run(deployment_op.apply, deployment_op.DeploymentRequest("default", "stopped")))
        == machine.deployment.units
    )
    diff = machine.run(deployment_op.apply, deployment_op.DeploymentRequest("default", "absent"))
    assert set(diff) == {"one.json", "two.json", "policy.json", "slots.json", "default", *machine.deployment.units}


def test_the_gateway_shows_its_configuration_with_fingerprints_for_keys(machine):
    diff = route(machine, {"default": MAIN, "guest": GUEST}, PEM)
    assert {"haproxy.cfg", "certificate.pem", "gateway.json", gateway.GATEWAY} < set(diff)
    diff = route(machine, {"default": MAIN})
    gone = set(diff["haproxy.cfg"][0].splitlines()) - set(diff["haproxy.cfg"][1].splitlines())
    assert any("str(guest)" in line and f"[fingerprint {secrets.fingerprint(GUEST)}]" in line for line in gone)
    assert diff["certificate.pem"][1] == ""
    assert gateway.GATEWAY in machine.run(gateway_op.apply, gateway_op.GatewayRequest("stopped"))
    assert route(machine, {"default": MAIN}) == {gateway.GATEWAY: ("not in force\n", "running and enabled\n")}


def test_keys_show_by_name_and_fingerprint(machine):
    ((before, after),) = machine.run(cluster_secrets.store, Secrets(access=Access({"laptop": NEW}, PEM, PEM))).values()
    old, new = set(before.splitlines()), set(after.splitlines())
    assert old - new == {f"key guest: fingerprint {secrets.fingerprint(GUEST)}"}
    assert {line.partition(":")[0] for line in new - old} == {"key laptop", "CA", "gateway"}


def test_monitoring_shows_its_files_and_their_removal(machine):
    assert {"prometheus.yml", "firewall.nft", "metrics-key", "spark-prometheus.service"} < set(monitor(machine))
    assert {"monitoring", "spark-metrics.service"} < set(
        machine.run(monitoring_op.apply, monitoring_op.MonitoringRequest("absent"))
    )


def test_the_base_shows_its_folders_and_files(machine):
    machine.layout = replace(machine.layout, runtime_id="new")
    folders = dict.fromkeys(machine.layout.folders(), machine.layout.user)  # only root can give one to root
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(machine.layout), "folders", lambda _: folders)
        diff = machine.run(node.prepare, node.BaseRequest(base64.b64encode(b"code").decode()))
    assert (diff["new.pyz"], diff["spark-vllm.conf"][1], diff["jobs"][0]) == (
        ("", "4 bytes\n"),
        host.NEEDRESTART_TEXT,
        "",
    )


def test_an_uninstall_names_all_that_it_deletes(machine):
    present(machine)
    route(machine, {"default": MAIN}, PEM)
    monitor(machine)
    diff = machine.run(node.uninstall, node.UninstallRequest(purge_models=True))
    named = diff["all else that the collection has made"][0].splitlines()
    layout = machine.layout
    assert {str(path) for path in (layout.releases, layout.models / "model", secrets.path(layout, secrets.KEY))} < set(
        named
    )
    assert {"gateway", "monitoring", "prometheus"} < set(diff)
