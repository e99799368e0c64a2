"""Nodes as the first release left them, which stored format 1. The tests build on each other."""

import re

import pytest

from lab import client, demo, observe, releases, states

pytestmark = pytest.mark.release
KEPT = "/opt/spark-vllm/releases/*/release.json", "/var/lib/spark-vllm/models", "/var/lib/spark-vllm/jobs"
CACHE = "/var/lib/spark-vllm/cache"
EARLIER = {"spark_max_model_len": 48}


@pytest.fixture(scope="module")
def before(lab, tmp_path_factory):
    """It has served on the leader alone, and then on both nodes. Gives the text, the key and the stored files."""
    old = releases.go_back_to(lab, "0.1.0", tmp_path_factory.mktemp("release"))
    lab.write_inventory(EARLIER, hosts=["spark-01"])
    lab.play(old / "site.yml", cwd=old)
    lab.write_inventory(states.SHORT)
    lab.play(old / "site.yml", cwd=old)
    assert lab.leader.host.file("/etc/spark-vllm/choice.json").contains('"format": 1')
    return client.complete(lab, demo.PROMPT), client.settings(lab), [observe.files(node, *KEPT) for node in lab.nodes]


@pytest.fixture(scope="module")
def compiled(lab, before):
    """The first release's caches and their files, by node. The CPU fills few of them, so each gets one more file."""
    found = {}
    for node in lab.nodes:
        caches = caches_of(node)
        folders = dict(caches).values()
        node.run(" && ".join(f"install -D /dev/null {folder}/kernel.so" for folder in folders), user="spark-vllm")
        found[node.name] = caches, observe.files(node, *folders)
    return found


def caches_of(node):
    """Each variable and folder that a stored set-up names. Python's bytecode is slow to list, and is left out."""
    setups = node.output("find /etc/spark-vllm -path '*/setups/*.json' -exec cat {} +")
    return set(re.findall(rf'"(\w+)": ?"({CACHE}/(?!python")[^"]+)"', setups))


def assert_the_caches_are_kept(lab, compiled):
    for node in lab.nodes:
        caches, stored = compiled[node.name]
        assert "VLLM_CACHE_ROOT" in dict(caches)
        assert {(name, folder) for name, folder in caches_of(node) if name in dict(caches)} == caches
        now = observe.files(node, *dict(caches).values())
        assert {line for line in stored if ".so " in line} <= set(now)


def arguments(lab):
    """Without where it listens, which is now behind the gateway."""
    (command,) = observe.processes(lab.leader, "bin/vllm serve").values()
    return re.sub(r" --(host|port) \S+", "", command.partition("bin/vllm serve")[2].partition(" --middleware")[0])


@pytest.mark.parametrize("tags", ["status", "all"])
def test_until_it_is_migrated_a_run_says_what_to_do_and_it_goes_on_serving(lab, before, tags):
    run = lab.play(tags=tags, ok=False)
    assert "migration-needed" in run.stdout
    assert "--tags stop" in run.stdout
    assert client.complete(lab, demo.PROMPT) == before[0]


def test_the_upgrade_builds_and_copies_nothing_and_keeps_the_command_line_the_key_and_the_text(lab, before, compiled):
    command = arguments(lab)
    lab.play(tags="stop")
    for node in lab.nodes:
        assert not observe.processes(node, "bin/vllm serve|raylet")
        assert not node.host.file("/etc/systemd/system/multi-user.target.wants/spark-vllm.service").is_symlink
        assert not node.host.file("/etc/spark-vllm/choice.json").exists
    assert observe.status(lab)["health"] == "stopped"
    lab.play()
    assert arguments(lab) == command
    stored = [observe.files(node, *KEPT) for node in lab.nodes]
    settings = {name: client.settings(lab)[name] for name in before[1]}
    assert (client.complete(lab, demo.PROMPT), settings, stored) == before
    assert "haproxy" in lab.leader.output("ss -Hltnp sport = 8000")
    assert_the_caches_are_kept(lab, compiled)


def test_rollback_goes_where_the_first_release_would_have_gone(lab, before, compiled):
    lab.play(tags="rollback")
    assert (client.served(lab)["max_model_len"], client.complete(lab, demo.PROMPT)) == (48, before[0])
    assert not lab["spark-02"].host.service("spark-vllm").is_running
    assert_the_caches_are_kept(lab, compiled)
