"""cuda_env, and what preflight says of a node."""

import json
import shlex

from lab import wait_for
from lab.host import ROOT

DRIVER = """#!/bin/sh
case $1 in
    *,3999) echo No such clock.; exit 2 ;;
    *-gpu-clocks*) echo "$@" >> /root/told ;;
    *) exit 9 ;;
esac
"""


def test_login_shells_find_cuda_and_the_account_is_a_system_one(lab):
    lab.play(tags="cuda_env")
    for node in lab.nodes:
        assert "release 13.0" in node.output("nvcc --version", user="owner")
        assert node.host.user("spark-vllm").uid < 1000
        assert node.host.file("/var/lib/spark-vllm/models").user == "spark-vllm"


def test_a_missing_gpu_and_toolkit_are_clear_stops(lab):
    result = lab.play(tags="cuda_env", variables={"spark_accelerator": "cuda", "spark_cuda_home": "/nowhere"}, ok=False)
    for node in lab.nodes:
        assert f"[gpu-missing] {node.name}" in result.stdout
        assert f"{node.name}: /nowhere/bin/nvcc is missing" in result.stdout
    assert "cuda_env_install_toolkit=true" in result.stdout


def test_a_missing_package_is_installed(lab):
    lab.leader.run("dpkg --remove --force-depends ninja-build && rm -f /etc/profile.d/spark-vllm-cuda.sh")
    assert len(lab.play(tags="cuda_env", args=["--check", "--diff"]).changed) == 2
    assert not lab.leader.host.package("ninja-build").is_installed
    lab.play(tags="cuda_env")
    assert lab.leader.host.package("ninja-build").is_installed


def test_the_cap_on_the_clock_outlasts_a_reboot_and_is_lifted_again(lab):
    def told():
        return lab.leader.output("touch /root/told; cat /root/told; rm /root/told").split()

    def play(mhz, tags="cuda_env", **more):
        return lab.play(tags=tags, variables={"spark_gpu_clock_mhz": mhz}, **more)

    for node in lab.nodes:
        node.run(f"printf %s {shlex.quote(DRIVER)} > /usr/bin/nvidia-smi && chmod +x /usr/bin/nvidia-smi")
    try:
        assert ("0,2200" in play(2200, args=["--check", "--diff"]).stdout, told()) == (True, [])
        play(2200)
        assert (play("2200").changed, told()) == ([], ["--lock-gpu-clocks=0,2200"])
        lab.restart(lab.leader.name, hard=True)
        assert wait_for(told, "the cap") == ["--lock-gpu-clocks=0,2200"]
        refused = play(3999, ok=False).stdout
        assert "could not be capped at 3999 MHz, and has no cap now: No such clock." in refused
        assert told() == ["--reset-gpu-clocks"]
        for lifting in ({"mhz": "auto"}, {"mhz": 2000, "tags": "uninstall"}):
            play(2000)
            play(**lifting)
            assert told() == ["--lock-gpu-clocks=0,2000", "--reset-gpu-clocks"]
            assert lab.leader.output("find /etc/systemd -name 'spark-gpu-clock*'") == ""
    finally:
        for node in lab.nodes:
            node.run("rm -f /usr/bin/nvidia-smi /root/told")


def test_another_program_on_a_port_is_named_with_its_unit(lab):
    lab.leader.run("systemd-run --unit=notes python3 -m http.server --bind 127.0.0.1 --directory /usr/share/doc 8000")
    try:
        wait_for(lambda: ":8000 " in lab.leader.output("ss -Hltn"), "the other program")
        system = lab.play(tags="status").results("Read the nodes")["spark-01"]["facts"]["system"]
    finally:
        lab.leader.run("systemctl stop notes")
    (listener,) = [listener for listener in system["listeners"] if listener["port"] == 8000]
    assert (listener["ours"], listener["stop"]) == (False, "sudo systemctl stop notes.service")


def test_roles_included_one_by_one_in_an_owners_play(lab, tmp_path):
    tasks = [
        {"ansible.builtin.include_role": {"name": f"dgx_spark.vllm.{role}"}} for role in ("cuda_env", "cx7_netplan")
    ]
    playbook = tmp_path / "mine.yml"
    playbook.write_text(json.dumps([{"hosts": "all", "become": True, "gather_facts": False, "tasks": tasks}]))
    lab.play(playbook, env={"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")})
    assert all(node.host.interface("enP2p1s0f0np0").addresses for node in lab.nodes)
    assert all("mtu 9000" in node.output("ip link show enp1s0f0np0") for node in lab.nodes)
