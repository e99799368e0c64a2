"""SSH, sudo and the lease."""

import json
import os

import pytest

from lab.host import ROOT, run, wait_for

# A connection that is still open would hide a changed key or login.
FRESH = {"ANSIBLE_SSH_ARGS": "-o ControlMaster=no -o ControlPath=none"}
COLLECTIONS = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}
LEASE = "/run/spark-vllm/run.json"


@pytest.fixture(autouse=True)
def first_inventory(lab):
    lab.write_inventory()


def test_one_run_reports_every_problem_and_changes_nothing(lab):
    lab.leader.sudo_password(True)
    lab.write_inventory(
        {"spark_modle": "x", "spark_ignore_fit": "maybe"}, host_variables={"spark-02": {"ansible_user": "nobody"}}
    )
    try:
        result = lab.play(env=FRESH, ok=False)
    finally:
        lab.leader.sudo_password(False)
    for said in ("Add -K", f"ssh-copy-id nobody@{lab['spark-02'].address}", "Did you mean spark_model?", "'maybe'"):
        assert said in result.stdout
    assert "Nothing was changed" in result.failures[0]
    assert result.changed == []


def test_a_new_host_key_is_accepted_and_a_changed_one_never(lab, tmp_path):
    lab.known_hosts.write_text("")
    lab.play(tags="status", env=FRESH)
    learnt = lab.known_hosts.read_text()
    assert len({line.split()[-1] for line in learnt.splitlines()}) >= 2

    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(tmp_path / "other"))
    other = f"{lab['spark-02'].address} {(tmp_path / 'other.pub').read_text()}"
    lab.known_hosts.write_text(other)
    try:
        result = lab.play(tags="cuda_env", env=FRESH, ok=False)
        assert f"ssh-keygen -R {lab['spark-02'].address}" in result.stdout
        assert other in lab.known_hosts.read_text()
    finally:
        lab.known_hosts.write_text(learnt)


def test_different_logins_and_a_sudo_password(lab):
    follower = lab["spark-02"]
    follower.run(
        "id second || useradd -m second; cp -r ~owner/.ssh ~second/; chown -R second: ~second/.ssh; "
        "echo second:other-word | chpasswd; echo 'second ALL=(ALL) ALL' > /etc/sudoers.d/second"
    )
    lab.write_inventory(
        host_variables={"spark-02": {"ansible_user": "second", "ansible_become_password": "other-word"}}
    )
    looks = lab.play(tags="status").results("Read the nodes")
    homes = {host: look["facts"]["system"]["login"]["home"] for host, look in looks.items()}
    assert homes == {"spark-01": "/home/owner", "spark-02": "/home/second"}


def test_one_machine_under_two_names(lab):
    lab.write_inventory(host_variables={"spark-02": {"ansible_host": lab.leader.address}})
    assert "spark-02: This is the same machine as spark-01" in lab.play(tags="cuda_env", ok=False).stdout


def leases(lab):
    return [path for node in lab.nodes for path in node.path(LEASE).parent.glob("run*.json")]


def linger(lab, tmp_path):
    playbook = tmp_path / "slow.yml"
    tasks = [{"name": "Linger", "ansible.builtin.wait_for": {"timeout": 300}}]
    play = {"hosts": "all", "become": True, "gather_facts": False, "roles": ["dgx_spark.vllm.cuda_env"], "tasks": tasks}
    playbook.write_text(json.dumps([play]))
    return lab.launch(playbook, env=COLLECTIONS)


def test_a_second_run_waits_its_turn_and_a_killed_one_holds_nobody_up(lab, tmp_path):
    first = linger(lab, tmp_path)
    try:
        first.until("Linger")
        assert (
            f"Another run is changing this cluster: process {first.pid}"
            in lab.play(tags="cuda_env", ok=False).failures[0]
        )
        assert "Another run is changing" in lab.play(tags="stop", args=["--limit", "spark-02"], ok=False).failures[0]
        lab.play(tags="status")
    finally:
        first.kill()
    assert lab.leader.path(LEASE).exists()
    lab.play(tags="cuda_env")
    assert leases(lab) == []


def test_a_failed_run_gives_the_lease_back(lab):
    lab.play(tags="cuda_env", variables={"spark_cuda_home": "/nowhere"}, ok=False)
    assert leases(lab) == []


@pytest.mark.release
def test_a_run_keeps_its_leases_while_no_task_comes_and_a_check_tells_of_it(lab, tmp_path):
    first = linger(lab, tmp_path)
    try:
        first.until("Linger")
        assert "Another run is changing" in lab.play(tags="uninstall", args=["--limit", "spark-02"], ok=False).stdout
        assert f"[run-in-progress] Another run is changing this cluster: process {first.pid}" in (
            lab.play(tags="cuda_env", args=["--check"]).stdout
        )
        held = leases(lab)
        assert len(held) == 2
        for path in held:
            os.utime(path, (1, 1))
        wait_for(lambda: all(path.stat().st_mtime > 1 for path in held), "the renewals", 90)
        assert "Another run is changing" in lab.play(tags="cuda_env", ok=False).failures[0]
        assert leases(lab) == held
    finally:
        first.kill()
    lab.play(tags="cuda_env")


@pytest.mark.release
def test_a_node_that_freezes_behind_an_open_connection_is_not_blamed_on_sudo(lab):
    follower = lab["spark-02"]
    lab.play(tags="status")
    follower.run("nft 'table inet frozen { chain in { type filter hook input priority -50; tcp dport 22 drop; }; }'")
    try:
        said = lab.play(tags="status").stdout
    finally:
        follower.run("nft delete table inet frozen")
    assert "[node-unreachable] spark-02: It gave no answer in time" in said
    assert "password" not in said
