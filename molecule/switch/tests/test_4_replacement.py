"""A deployment that is replaced by another, and a later version of the collection. The tests build on each other."""

import json
import shutil

import pytest

from lab import ROOT, client, demo, observe, states, vllm_cpu, wait_for

pytestmark = pytest.mark.release
STORED = "/etc/spark-vllm/deployments"
GOOD = states.entry(vllm_cpu.MODEL, max_model_len=32, hosts=["spark-01"])
BAD = {**GOOD, "args": {**GOOD["args"], "tokenizer": "/no/such/tokenizer"}}


def moved(entry):
    """With another port, the old one must make room however much memory the lab has."""
    return {
        "spark_model": None,
        "vllm_serve_args": None,
        "spark_models": {"new": entry},
        "vllm_serve_cluster_port": 29600,
    }


def slots(node, name):
    return json.loads(node.output(f"cat {STORED}/{name}/slots.json"))


def served_setups(node):
    ids = filter(None, map(slots(node, "default").get, ("good", "previous")))
    return [node.output(f"cat {STORED}/default/setups/{one}.json") for one in ids]


def is_on(node, unit):
    return node.run(f"systemctl is-enabled {unit} || systemctl is-active {unit}", check=False).returncode == 0


@pytest.fixture(scope="module")
def text(lab):
    """The default deployment serves on both nodes. Gives its answer."""
    lab.write_inventory(states.NATIVE)
    lab.play()
    return client.complete(lab, demo.PROMPT, 8)


def test_a_replacement_that_fails_gives_the_room_back(lab, text):
    before = served_setups(lab.leader)
    lab.write_inventory(moved(BAD))
    (failure,) = lab.play(ok=False).failures
    assert "default, which had made room for it, serves again." in failure
    assert "the nodes keep default" in failure
    assert (client.complete(lab, demo.PROMPT, 8), client.served(lab)["id"] != "new") == (text, True)
    assert served_setups(lab.leader) == before
    assert not is_on(lab.leader, "spark-vllm@new")


def test_it_does_so_on_every_node_with_no_controller(lab, text):
    lab.write_inventory(
        {**moved({**BAD, "hosts": lab.spec.sparks, "executor": "native"}), "vllm_serve_peer_seconds": 10}
    )
    run = lab.launch()
    run.until("Wait for the proof")
    run.kill()
    wait_for(lambda: not any(is_on(node, "spark-vllm") for node in lab.nodes), "the old one to stop", 60)
    assert wait_for(lambda: client.try_to_complete(lab, demo.PROMPT, 8), "the old one's answer", 300, 2) == text
    for node in lab.nodes:
        assert (is_on(node, "spark-vllm"), is_on(node, "spark-vllm@new")) == (True, False)
        assert "spark_vllm" in node.output("nft list tables")


def test_the_old_one_goes_once_the_new_one_is_proved(lab):
    lab.write_inventory(moved(GOOD))
    lab.play()
    assert (client.served(lab)["id"], bool(client.complete(lab, demo.PROMPT, 8))) == ("new", True)
    for node in lab.nodes:
        assert not observe.files(node, f"{STORED}/default", "/etc/systemd/system/spark-vllm.service")


def test_a_later_version_restarts_only_for_code_that_runs_and_keeps_the_rollbacks_target(lab, tmp_path):
    def play_with_a_change_to(module):
        with open(later / "plugins/module_utils" / module, "a") as source:
            source.write("CHANGED = True\n")
        lab.play(later / "site.yml", cwd=later)
        return slots(lab.leader, "new"), observe.members(lab, "new")

    later = shutil.copytree(ROOT, tmp_path / "later", symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    lab.write_inventory(moved({**GOOD, "max_model_len": 40}))
    lab.play()
    before = slots(lab.leader, "new"), observe.members(lab, "new")
    assert play_with_a_change_to("_releases/fatbin.py") == before

    after, _ = play_with_a_change_to("_runtime/guard.py")
    assert (after["good"] != before[0]["good"], after["previous"]) == (True, before[0]["previous"])
    lab.play(later / "site.yml", cwd=later, tags="rollback")
    assert client.served(lab)["max_model_len"] == 32
