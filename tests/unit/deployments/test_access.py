"""What the plan says about keys, HTTPS and the CA, and which secrets a run then chooses."""

import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.action import _keys, _plan
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import Finding, SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.secrets import Access, Secrets, fingerprint
from ansible_collections.dgx_spark.vllm.plugins.module_utils._fabric.cables import TraceResult
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops.cluster_secrets import Held
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse_all
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.recipes import resolve
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import certificates
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import clients
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations.look import Look
from lab import facts, goal

PAIR, SWAPPED = ["spark-01", "spark-02"], ["spark-02", "spark-01"]
SECURE = {"vllm_serve_tls": "auto", "vllm_serve_keys": ["laptop", "guest"]}
NO_GUEST = {**SECURE, "vllm_serve_keys": ["laptop"]}
NAME = "spark.tail1234.ts.net"
# Not the default deployment, whose history alone must not decide who has led.
MODELS = {"chat": {"model": "qwen2.5-7b", "hosts": ["spark-01"]}, "embed": {"model": "minilm", "hosts": ["spark-02"]}}


class Owner:
    """Runs the controller's actions against nodes that exist as facts, and keeps the secrets that they are given."""

    def __init__(self, sparks, folder, monkeypatch):
        self.sparks, self.folder, self.said = sparks, folder, []
        self.stored = dict.fromkeys(PAIR, Secrets())
        monkeypatch.setattr("ansible.utils.display.Display.display", lambda _, text, **__: self.said.append(text))
        for number, node in enumerate(sparks.nodes.values(), 1):
            node["system"]["management"]["address"] = f"192.168.1.{number}"
            node["system"]["is_prepared"] = True
        (folder / "sparks.ini").touch()

    def plan(self, variables, hosts=PAIR, selected=ROLES, off=(), left_out=()):
        self.said.clear()
        models = {
            name: {**own, "model": goal.MODELS[own["model"]]["id"]}
            for name, own in MODELS.items()
            if own["hosts"][0] in hosts
        }
        self._hosts, self._variables = hosts, parse_all({"spark_models": models, **variables})
        settings, nodes = resolve(self._variables[0], [self.folder], self.folder), facts.typed(self.sparks.nodes)
        looks = {}
        for host in (host for host in hosts if host not in left_out):
            findings = [Finding("node-unreachable", "error", "It is off.", "", host)] if host in off else []
            own = None if host in off else nodes[host]
            looks[host] = Look(own, settings, list(selected), list(selected), False, False, findings)
        return self._action(_plan)._make(looks, {host: TraceResult(survey=nodes[host].survey) for host in looks}, True)

    def choose(self, plan, rollout="vllm_serve"):
        held = {host: Held(secrets=self.stored[host]) for host in plan.key_holders}
        return self._action(_keys, plan).chosen(held, rollout)

    def run(self, variables, **options):
        """Return the secrets that a run leaves in force."""
        plan = self.plan(variables, **options)
        rollout = "revoke" if "revoke" in plan.rollouts else "vllm_serve"
        chosen = self.choose(plan, rollout)
        if rollout == "vllm_serve" and plan.hosts == PAIR:
            self.sparks.serve(MODELS, **variables)
            self.sparks.nodes["spark-01"]["serve"]["gateway"]["is_on"] = True
        for host in plan.facts:
            self.store(host, chosen.wanted)
        self.write(plan, rollout, chosen.wanted, [], chosen.revoked, chosen.owed if rollout == "revoke" else [])
        return chosen.wanted

    def write(self, plan, *arguments, check_mode=False):
        return self._action(_keys, plan, check_mode).written(*arguments)

    def store(self, host, secrets):
        self.stored[host], access = secrets, secrets.access
        prints = {"key": fingerprint(secrets.key), "token": fingerprint(secrets.token), "access": access.fingerprint}
        self.sparks.nodes[host]["serve"].update(prints, key_names=sorted(access.keys), public=vars(access.public))

    def stop(self):
        self.sparks.nodes["spark-01"]["serve"]["gateway"]["is_on"] = False

    @property
    def output(self):
        return "\n".join(self.said)

    def _action(self, module, plan=None, check_mode=False):
        action = object.__new__(module.ActionModule)
        action._variables, action._task = self._variables, SimpleNamespace(check_mode=check_mode, diff=True)
        action._templar = SimpleNamespace(template=str)
        action.task_vars = {
            "groups": {"leader": self._hosts[:1], "followers": self._hosts[1:]},
            "hostvars": {host: {} for host in self._hosts},
            "inventory_file": str(self.folder / "sparks.ini"),
        }
        action.plan = plan
        return action


@pytest.fixture
def owner(pair, tmp_path, monkeypatch):
    return Owner(pair, tmp_path, monkeypatch)


@pytest.fixture
def first(owner):
    return owner.run(SECURE)


@pytest.mark.parametrize("selected", [ROLES, ["plan"]])
@pytest.mark.parametrize("hosts", [PAIR, SWAPPED, ["spark-02"]])
def test_an_inventory_that_forgets_tls_and_the_keys_stops_the_run(owner, first, hosts, selected):
    owner.stop()
    with pytest.raises(SparkError, match=r"tls-not-mentioned, keys-not-mentioned.*Nothing was changed"):
        owner.plan({}, hosts, selected)
    for line in ("vllm_serve_keys=guest,laptop", "vllm_serve_keys=[]", "vllm_serve_tls=auto", "vllm_serve_tls=off"):
        assert f"add: {line}\n" in owner.output


@pytest.mark.parametrize("name", ["status", "stop", "restart", "rollback", "logs", "doctor", "uninstall"])
def test_what_leaves_them_alone_needs_no_mention(owner, first, name):
    plan = owner.plan({}, selected=[name])
    assert [one.id for one in plan.findings if one.id.endswith("not-mentioned")] == []
    assert owner.choose(plan, name).wanted == first


def test_what_goes_is_announced_and_then_needs_no_mention(owner, first):
    last = owner.run({"vllm_serve_tls": "off", "vllm_serve_keys": [], "vllm_serve_api_key": "mine"})
    for said in ("turns HTTPS off", "revokes the keys guest, laptop", "replaces the main key"):
        assert said in owner.output
    assert owner.run({"vllm_serve_api_key": "mine"}) == last
    assert "This run" not in owner.output


def test_a_run_that_changes_nothing_announces_nothing(owner, first):
    assert "[ca-new]" in owner.output
    chosen = owner.choose(owner.plan(SECURE))
    assert (chosen.is_spread, chosen.current, chosen.wanted, "This run" in owner.output) == (True, first, first, False)


@pytest.mark.parametrize("absence", ["off", "left_out"])
def test_without_a_follower_a_run_revokes_and_does_nothing_else(owner, first, absence):
    before = (owner.folder / "sparks-laptop.env").read_text()
    more = {"vllm_serve_keys": ["laptop", "phone"], "vllm_serve_port": 8001, "vllm_serve_hostnames": [NAME]}
    (rollout,) = owner.plan({**SECURE, **more}, **{absence: ["spark-02"]}).rollouts.values()
    assert (rollout.steps, rollout.teardowns, rollout.gateway.final.port) == ([], [], 8000)
    assert [one.deployment for one in rollout.gateway.final.backends] == ["chat", "embed"]
    assert rollout.refusal.startswith("Revoked the key guest at the gateway on spark-01.\nNothing else was changed")
    kept = replace(first.access, keys={"laptop": first.access.keys["laptop"]})
    assert owner.run({**SECURE, **more}, **{absence: ["spark-02"]}) == replace(first, access=kept)
    assert {path.name: path.read_text() for path in owner.folder.glob("sparks-*.env")} == {"sparks-laptop.env": before}


def test_after_an_upgrade_such_a_run_says_that_it_brings_the_new_gateway(owner, first):
    owner.sparks.nodes["spark-01"]["system"].update(is_prepared=False, missing_packages=["ccache", "haproxy"])
    plan = owner.plan(NO_GUEST, off=["spark-02"])
    assert "this version's gateway" in plan.rollouts["revoke"].refusal
    assert plan.system.nodes["spark-01"].packages == ["haproxy"]


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        (SECURE, {"off": ["spark-02"]}),
        ({"vllm_serve_keys": ["laptop"]}, {"off": ["spark-02"]}),
        (NO_GUEST, {"off": ["spark-02"], "selected": ["plan"]}),
        (NO_GUEST, {"off": ["spark-02"], "selected": ["restart"]}),
        (NO_GUEST, {"off": ["spark-01"]}),
        (NO_GUEST, {"off": ["spark-01"], "hosts": SWAPPED}),
    ],
)
def test_any_other_run_without_a_node_stops(owner, first, variables, options):
    with pytest.raises(SparkError, match=r"node-unreachable.*Nothing was changed"):
        owner.plan(variables, **options)


@pytest.mark.parametrize("hosts", [PAIR, SWAPPED, ["spark-02"]])
def test_a_followers_stale_copy_brings_no_key_back(owner, first, hosts):
    revoked = owner.run({**NO_GUEST, "vllm_serve_rotate_key": True}, off=["spark-02"])
    assert clients.key_in(owner.folder / "sparks.env") == revoked.key != first.key
    owner.stop()
    if "spark-01" in hosts:  # it needs no help from this controller
        (owner.folder / "sparks.env").unlink()
    chosen = owner.choose(owner.plan(SECURE, hosts))
    for secrets in (chosen.current, chosen.wanted):
        assert (secrets.key, secrets.access.keys["laptop"]) == (revoked.key, first.access.keys["laptop"])
        assert secrets.access.keys["guest"] != first.access.keys["guest"]


def test_a_node_that_joins_from_another_cluster_takes_this_ones_keys(owner, first):
    owner.store("spark-02", Secrets("other", "other", Access({"stranger": "other"})))
    theirs = owner.sparks.nodes["spark-02"]["serve"]
    theirs["gateway"], own = {"is_on": True}, theirs["deployments"]["embed"]
    own["slots"]["served_at"], own["setups"][own["slots"]["good"]]["gateway"] = 99, "spark-02"
    assert owner.choose(owner.plan(SECURE)).wanted == first


def test_a_new_host_name_brings_a_new_ca_once_the_run_has_succeeded(owner, first):
    named = {**NO_GUEST, "vllm_serve_hostnames": [NAME, "llm.example.org"]}
    chosen = owner.choose(plan := owner.plan(named))
    assert f"certificate authority (CA), which cannot vouch for {NAME}, llm.example.org" in owner.output
    assert chosen.current.access == replace(first.access, keys=chosen.wanted.access.keys)
    owner.write(plan, "vllm_serve", chosen.current, ["embed"])
    assert (owner.folder / "sparks-ca.pem").read_text() == certificates.public_part(first.access.authority)
    assert "=https://192.168.1.1:8000/v1\n" in (owner.folder / "sparks.env").read_text()

    access = owner.run(named).access
    assert (owner.folder / "sparks-ca.pem").read_text() == certificates.public_part(access.authority)
    assert certificates.suits(
        access.certificate, access.authority, [NAME, "llm.example.org", "192.168.1.1", "spark-01"]
    )
    assert f"=https://{NAME}:8000/v1\n" in (owner.folder / "sparks-laptop.env").read_text()
    assert f"URL    https://{NAME}:8000/v1" in owner.output


def test_the_ca_outlasts_a_change_of_leader_and_a_private_name(owner, first):
    access = owner.run({**SECURE, "vllm_serve_hostnames": ["llm.local", "100.70.0.1"]}, hosts=SWAPPED).access
    assert certificates.suits(access.certificate, first.access.authority, ["spark-02", "192.168.1.2", "llm.local"])
    assert "[ca-new]" not in owner.output


def test_a_leader_whose_name_the_ca_does_not_know_goes_without_it(owner):
    first = owner.run(SECURE, hosts=["spark-01"])
    owner.store("spark-02", first)
    access = owner.run(SECURE, hosts=SWAPPED).access
    assert "The new certificate leaves out spark-02," in owner.output
    assert certificates.suits(access.certificate, first.access.authority, ["spark-02.local", "192.168.1.2"])
    assert not certificates.is_for(access.certificate, "spark-02")


def self_signed(*options):
    words = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-keyout",
        "-",
    ]
    return subprocess.run([*words, "-subj", "/CN=x", *options], capture_output=True, text=True, check=True).stdout


def test_a_ca_without_constraints_stays(owner, first):
    earlier = self_signed()
    owner.store("spark-01", replace(first, access=replace(first.access, authority=earlier)))
    access = owner.run({**SECURE, "vllm_serve_hostnames": [NAME]}).access
    assert (access.authority, "[ca-new]" in owner.output) == (earlier, False)
    assert certificates.suits(access.certificate, earlier, [NAME])


@pytest.mark.parametrize("names", [["my_spark.lan"], [NAME, "net"]])
def test_a_name_that_cannot_be_certified_is_refused(owner, names):
    with pytest.raises(SparkError, match="setting-invalid"):
        owner.plan({**SECURE, "vllm_serve_hostnames": names})
    assert f"vllm_serve_hostnames has {names[-1]}," in owner.output


def test_the_first_host_name_must_be_in_an_owners_certificate(owner):
    pem = self_signed("-addext", "subjectAltName=DNS:example.org,DNS:*.example.org")
    given = {"vllm_serve_tls": {"cert": pem, "key": pem}}
    with pytest.raises(SparkError, match="setting-invalid"):
        owner.plan({**given, "vllm_serve_hostnames": [NAME]})
    owner.run({**given, "vllm_serve_hostnames": ["llm.example.org"]})
    assert "URL    https://llm.example.org:8000/v1" in owner.output
    with pytest.raises(SparkError, match="tls-not-mentioned"):
        owner.plan({})
    assert 'add: vllm_serve_tls={"cert": ' in owner.output


@pytest.mark.parametrize(("address", "called"), [("0.0.0.0", NAME), ("192.168.1.1", NAME), ("127.0.0.1", "127.0.0.1")])
def test_without_tls_the_url_has_the_host_name_too_if_that_can_reach_the_gateway(owner, address, called):
    owner.run({"vllm_serve_hostnames": [NAME], "vllm_serve_host": address})
    assert f"URL    http://{called}:8000/v1" in owner.output


def test_a_check_shows_the_clients_files_without_their_keys_and_leaves_them(owner):
    first = owner.run(SECURE)
    env_file = owner.folder / "sparks.env"
    env_file.write_text(f"{env_file.read_text()}export OWNERS_OWN=open-sesame\n")
    before = {path: path.read_text() for path in owner.folder.iterdir()}
    chosen = owner.choose(plan := owner.plan({**NO_GUEST, "vllm_serve_rotate_key": True}))
    result = owner.write(plan, "vllm_serve", chosen.wanted, [], chosen.revoked, check_mode=True)
    shown = {one["after_header"]: (one["before"], one["after"]) for one in result.diff}
    assert (result.changed, set(shown)) == (True, {str(env_file), str(owner.folder / "sparks-guest.env")})
    for text, key in zip(shown[str(env_file)], (first.key, chosen.wanted.key), strict=True):
        assert f"OPENAI_API_KEY=[fingerprint {fingerprint(key)}]" in text
        assert "OPENAI_BASE_URL=https://" in text
    assert [secret for secret in (*first.texts, *chosen.wanted.texts, "open-sesame") if secret in str(shown)] == []
    assert {path: path.read_text() for path in owner.folder.iterdir()} == before
