"""An upgrade of the collection restarts a model only for code that it runs, and keeps the rollback's target."""

import ast
import getpass
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import resolve_name
from unittest.mock import patch

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import switch
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops.deployment_facts import DeploymentFacts, ServingFacts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops.facts import NodeFacts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import gdn_kernels
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.cluster import Cluster
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import runtime
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.history import History
from lab import goal
from lab.facts import typed_setup

IMPORT_ALL = """
import importlib, json, sys
sys.path.insert(0, sys.argv[1])
for name in sys.argv[2:]:
    importlib.import_module(name)
print(json.dumps([one.__file__[len(sys.argv[1]) + 1 :] for name, one in sys.modules.items() if "spark_vllm" in name]))
"""


@contextmanager
def changed(module):
    """Plans made meanwhile are those of a version with one more line in this module, which may be new."""
    members, path = runtime._members(), f"spark_vllm/{module}"
    runtime.digest.cache_clear()
    try:
        with patch.object(runtime, "_members", lambda: {**members, path: members.get(path, b"") + b"LATER = 1\n"}):
            yield
    finally:
        runtime.digest.cache_clear()


def leader(**settings):
    return goal.ranks(goal.plan(goal.sparks(), **settings))[0]


@pytest.mark.parametrize("module", ["_releases/fatbin.py", "_router/__init__.py", "_ops/deployment.py"])
def test_code_that_no_service_runs_is_no_part_of_a_set_ups_id(module):
    old = leader().setup
    with changed(module):
        new = leader().setup
    assert (new.id, new.runtime != old.runtime) == (old.id, True)


@pytest.mark.parametrize(
    "module", ["_runtime/guard.py", "_runtime/gdn_kernels.py", "_runtime/ray_nodes.py", "_runtime/probes/__init__.py"]
)
def test_code_that_a_service_runs_is(module):
    old = leader().setup
    with changed(module):
        assert leader().setup.id != old.id


def test_the_digest_covers_just_what_python_loads_for_the_services_and_for_vllm(tmp_path):
    (archive := tmp_path / "whole.pyz").write_bytes(runtime.archive())
    command = " ".join(leader(vllm_serve_env={gdn_kernels.VARIABLE: "1"}).vllm())
    by_name = re.findall(r"(spark_vllm[\w.]+)\.\w+", command)
    assert {"spark_vllm._runtime.guard", "spark_vllm._runtime.gdn_kernels"} <= set(by_name)
    names = [*by_name, *(f"spark_vllm.{name}" for name in runtime.SERVICES)]
    loaded = subprocess.run([sys.executable, "-I", "-c", IMPORT_ALL, archive, *names], capture_output=True, check=True)
    assert {"__main__.py", *json.loads(loaded.stdout)} == set(runtime.members(*runtime.SERVICES))


def test_it_also_covers_what_they_would_import_only_later():
    whole, covered = runtime.members(), runtime.members(*runtime.SERVICES)
    wanted, computed = set(), set()
    for path, source in covered.items():
        package = ".".join(path.split("/")[:-1])
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                wanted |= {module, *(f"{module}.{one.name}" for one in node.names)}
            elif isinstance(node, ast.Import):
                wanted |= {one.name for one in node.names}
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
                is_plain = isinstance(node.args[0], ast.Constant) and not node.args[0].value.startswith(".")
                computed |= set() if is_plain else {path}
    assert {f"{name.replace('.', '/')}.py" for name in wanted} & set(whole) <= set(covered)
    assert computed == {"__main__.py"}, "a name that is put together cannot be followed"


def test_a_module_that_is_only_named_counts_and_an_unknown_entry_is_refused():
    more = {"spark_vllm/a.py": b'PLUGIN = "spark_vllm.b.c.Plugin"', "spark_vllm/b/c.py": b"from .. import (\n d,\n)"}
    more |= dict.fromkeys(["spark_vllm/b/__init__.py", "spark_vllm/d.py"], b"")
    with patch.object(runtime, "_members", lambda: {**more, "spark_vllm/e.py": b""}):
        assert runtime.members("a") == more
        with pytest.raises(ValueError, match="no module f"):
            runtime.members("f")


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Has set-ups serve one after another, and returns the rollback's target."""
    monkeypatch.setattr(switch.releases, "make_current", lambda *_: None)
    own = Deployment(Layout(getpass.getuser(), *[str(tmp_path)] * 4))

    def in_turn(*setups):
        for setup in setups:
            own.save_setup(setup)
            switch.begin(own, setup, fallback=own.slots().good, ray_only=False, is_trial=False)
            switch.record(own, switch.StartReport(switch.Event.SERVED, setup.id))
        return own.setup(own.slots().previous)

    return in_turn


def upgraded(**settings):
    with changed("_runtime/leader.py"):
        return leader(**settings).setup


UPGRADES = {
    "the services' code": lambda old: upgraded(),
    "a derived flag and variable": lambda old: replace(upgraded(), arguments=["/m", "--new"], env={"NEW": "1"}),
    "the release that it picks": lambda old: replace(upgraded(), release="newer"),
    "the fingerprints": lambda old: replace(upgraded(), fingerprints={"taken": "otherwise"}),
    "the planner alone": lambda old: replace(old, id="new", planner_digest="later", arguments=["/m", "--new"]),
}
CHANGES = {
    "tuned flags": lambda old: replace(old, id="new", arguments=[*old.arguments, "--tuned"]),
    "an updated release": lambda old: replace(old, id="new", release="newer"),
    "an upgrade and a setting": lambda old: upgraded(spark_max_model_len=8192),
    "an upgrade and a variable": lambda old: upgraded(vllm_serve_env={"MINE": "1"}),
    "an upgrade and new files": lambda old: replace(upgraded(), model_folders=["/retrained"]),
}


@pytest.mark.parametrize("later", UPGRADES.values(), ids=UPGRADES)
def test_an_upgrade_keeps_the_rollbacks_target(serve, later):
    earlier, old = leader(spark_max_model_len=4096).setup, leader().setup
    assert serve(earlier, old, later(old)) == earlier


@pytest.mark.parametrize("later", CHANGES.values(), ids=CHANGES)
def test_what_the_owner_has_asked_for_can_be_rolled_back(serve, later):
    earlier, old = leader(spark_max_model_len=4096).setup, leader().setup
    assert serve(earlier, old, later(old)) == old


@pytest.mark.parametrize("had_a_target", [True, False])
def test_a_node_that_never_had_the_target_does_not_replace_it(tmp_path, monkeypatch, had_a_target):
    monkeypatch.setattr(switch.releases, "make_current", lambda *_: None)
    earlier, old, new = leader(spark_max_model_len=4096).setup, leader().setup, upgraded()
    nodes = {host: Deployment(Layout(getpass.getuser(), *[str(tmp_path / host)] * 4)) for host in "ab"}
    for setup, hosts in ((earlier, "a" * had_a_target), (old, "ab"), (new, "ab")):
        for own in map(nodes.get, hosts):
            own.save_setup(setup)
            switch.begin(own, setup, fallback=own.slots().good, ray_only=False, is_trial=False)
            switch.record(own, switch.StartReport(switch.Event.SERVED, setup.id))
    facts = {}
    for host, own in nodes.items():
        stored = {name: typed_setup(name, []) for name in own.setups()}
        facts[host] = NodeFacts(serve=ServingFacts({"default": DeploymentFacts(own.slots(), stored)}))
    cluster = Cluster(list(nodes), dict.fromkeys(nodes, parse({})), facts, frozenset())
    assert History(cluster, "default").previous.id == (earlier if had_a_target else old).id
