"""Variables that an owner's play gives to one role, under the real ansible-playbook."""

import json
import shutil
import sys

import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from lab import goal
from lab.host import ROOT, TOOLS, run

MODEL = "qwen2.5-7b"
NET, BUILD, SYNC, SERVE = (
    f"dgx_spark.vllm.{role}" for role in ("cx7_netplan", "vllm_build", "model_sync", "vllm_serve")
)
DESCRIBED = '#!/bin/sh\n# WANT_JSON\ncat "$ANSWER"\n'
# A play on `all` begins with a host that is no node, and has the follower before the leader.
INVENTORY = f"""\
printer
[followers]
spark-02 spark_cuda_home=/usr/local/cuda-13.0/ model_sync_search_dirs=/srv/two
[leader]
spark-01 vllm_serve_port=8100 model_sync_search_dirs=/srv/one
[all:vars]
ansible_connection=local
ansible_python_interpreter={sys.executable}
spark_model={goal.MODELS[MODEL]["id"]}
model_sync_hf_token=hf_of_the_inventory
spark_report_dir=/tmp/{{{{ ansible_user | default('nobody') }}}}
"""


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """Run a play on two described Sparks. Past its first task, a role only says where the plan has the API."""
    folder = tmp_path_factory.mktemp("play")
    collection = folder / "ansible_collections/dgx_spark/vllm"
    for part in ("meta", "plugins", "roles"):
        shutil.copytree(ROOT / part, collection / part)
    (collection / "plugins/modules/_look.py").write_text(DESCRIBED)
    for host, facts in goal.sparks(model=MODEL).items():
        (folder / f"{host}.json").write_text(json.dumps({"result": {"facts": facts, "survey": facts["survey"]}}))
    (collection / "roles/_base/tasks/main.yml").write_text("[]")
    address = "{{ _spark.rollouts.vllm_serve.gateway.final.host }}:{{ _spark.rollouts.vllm_serve.gateway.final.port }}"
    for role in ROLES:
        tasks = collection / f"roles/{role}/tasks/main.yml"
        said = {"debug": {"msg": f"{role} goes on with {address}"}, "run_once": True}
        tasks.write_text(json.dumps([yaml.safe_load(tasks.read_text())[0], said]))
    (folder / "sparks.ini").write_text(INVENTORY)

    def run_play(**parts):
        common = {"hosts": "leader:followers", "gather_facts": False, "any_errors_fatal": True, "remote_user": "me"}
        common["environment"] = {"ANSWER": f"{folder}/{{{{ inventory_hostname }}}}.json"}
        (folder / "play.yml").write_text(json.dumps([{**common, **parts}]))
        env = "env", "-u", "PYTHONPATH", f"ANSIBLE_COLLECTIONS_PATH={folder}"
        return run(*env, TOOLS / "ansible-playbook", "-v", "-i", "sparks.ini", "play.yml", cwd=folder, check=False)

    return run_play


def brought_in(how, *roles):
    """Return a play's keyword for pairs of a role and its variables."""
    if how == "vars":
        return {"roles": [{"role": role, "vars": own} for role, own in roles]}
    if how == "parameters":
        return {"roles": [{"role": role, **own} for role, own in roles]}
    return {"tasks": [{how: {"name": role}, "vars": own} for role, own in roles]}


@pytest.mark.parametrize("how", ["vars", "parameters", "import_role", "include_role"])
def test_a_later_roles_own_variables_are_refused_by_name(play, how):
    own = {
        "vllm_serve_host": "127.0.0.1",
        "vllm_serve_api_key": "open-sesame",
        "vllm_serve_tls": {"cert": "a.crt", "key": "private-sesame"},
        "vllm_serve_drain_seconds": -1,
    }
    done = play(**brought_in(how, (NET, {}), (BUILD, {}), (SYNC, {}), (SERVE, own)))
    assert (done.returncode, "model_sync goes on" in done.stdout, "vllm_serve goes on" in done.stdout) == (
        2,
        True,
        False,
    )
    assert f"{', '.join(sorted(own))} differently" in done.stdout
    assert "in the inventory or in the play's vars" in done.stdout
    assert "sesame" not in done.stdout + done.stderr


@pytest.mark.parametrize("how", ["vars", "include_role"])
def test_defaults_host_variables_and_the_first_roles_own_pass(play, how):
    repeated = {"vllm_serve_host": "127.0.0.1", "vllm_serve_firewall": "yes", "spark_max_model_len": 4096}
    done = play(
        vars={"vllm_serve_host": "{{ mine }}", "mine": "127.0.0.1", "spark_max_model_len": "4K"},
        **brought_in(how, (NET, {"cx7_netplan_mtu": 4000}), (BUILD, {}), (SYNC, {}), (SERVE, repeated)),
    )
    assert (done.returncode, "vllm_serve goes on with 127.0.0.1:8100" in done.stdout) == (0, True), done.stdout[-2000:]


def test_each_node_is_checked_and_so_is_the_spelling(play):
    def refused(role, own):
        return {"block": brought_in("include_role", (role, own))["tasks"], "rescue": [{"debug": {"msg": "refused"}}]}

    first = brought_in("include_role", (NET, {"spark_data_dir": "/srv/spark"}))["tasks"]
    same = {"spark_data_dir": "/srv/spark"}
    later = [
        refused(SYNC, {**same, "model_sync_search_dirs": "/srv/two"}),
        refused(SERVE, {**same, "vllm_serve_hots": "127.0.0.1"}),
        refused(SERVE, {}),
    ]
    printed = play(hosts="all", tasks=first + later).stdout
    assert "spark-01: The role model_sync sees model_sync_search_dirs differently" in printed
    assert "Did you mean vllm_serve_host?" in printed
    assert "The role vllm_serve sees spark_data_dir differently" in printed
    assert ("netplan goes on" in printed, "sync goes on" in printed, "serve goes on" in printed) == (True, False, False)
