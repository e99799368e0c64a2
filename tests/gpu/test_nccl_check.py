"""nccl_check with two real NCCL ranks on one NVIDIA GPU, over loopback. See docs/testing.md."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lab_gpu import machine

HERE = Path(__file__).resolve().parent
NO_SUCH_DEVICE = {"NCCL_IB_HCA": "=no_such_0,no_such_1"}


@pytest.fixture
def run_ranks(tmp_path, version):
    """Run a rank for each environment. With different host ids, NCCL takes them for two machines."""

    def run(*environments, transport="roce", time_limit=120):
        hosts = {
            f"rank-{rank}": {"rank_env": {"NCCL_HOSTID": f"rank-{rank}", "NCCL_SOCKET_IFNAME": "lo", **env}}
            for rank, env in enumerate(environments)
        }
        variables = {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "torch_python": str(machine.venv(version) / "bin/python"),
            "transport": transport,
            "time_limit": time_limit,
        }
        inventory = tmp_path / "hosts.json"
        inventory.write_text(json.dumps({"all": {"hosts": hosts, "vars": variables}}))
        # One fork: the ranks must meet although Ansible reaches them one after the other.
        subprocess.run(
            [sys.executable, "-m", "ansible", "playbook", "--forks=1", "-i", inventory, HERE / "ranks.yml"],
            env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(HERE.parents[1] / "collections")},
            stdin=subprocess.DEVNULL,
            check=True,
        )
        assert probes() == []
        results = [json.loads((tmp_path / f"{host}.json").read_text()) for host in hosts]
        for result in results:
            print(result["torch_version"], result["nccl_version"], result["all_reduce"], result["msg"], sep="\n")
        return results

    return run


def probes():
    commands = subprocess.run(["ps", "-eww", "-o", "args="], check=True, capture_output=True, text=True).stdout
    return [command for command in commands.splitlines() if "--master=127.0.0.1" in command]


def errors(result):
    return {finding["id"] for finding in result["findings"] if finding["severity"] == "error"}


def test_tcp_that_was_chosen_passes(run_ranks):
    prefix = {"NCCL_NET": "Socket", "NCCL_SOCKET_IFNAME": "no_such,l"}
    for result in run_ranks(prefix, prefix, transport="tcp"):
        assert errors(result) == set()
        assert result["all_reduce"].pop("bus_bandwidth_gbs") > 0
        assert result["all_reduce"] == {"backend": "nccl", "transport": "socket", "devices": ["lo"], "verified": True}
        assert f"NCCL version {result['nccl_version']}+" in result["log"]


def test_a_silent_fallback_is_an_error_although_the_sum_is_right(run_ranks):
    for result in run_ranks(NO_SUCH_DEVICE, NO_SUCH_DEVICE):
        assert errors(result) == {"nccl-socket-fallback"}
        assert "NCCL's log says that it used TCP over lo" in result["msg"]
        assert result["all_reduce"]["verified"]


def test_a_refusal(run_ranks):
    refusing = {**NO_SUCH_DEVICE, "NCCL_NET": "IB"}
    for result in run_ranks(refusing, refusing):
        assert errors(result) == {"nccl-no-rdma-device"}
        assert "The probe's log says" in result["msg"]
        assert (result["all_reduce"]["transport"], result["all_reduce"]["verified"]) == ("unknown", False)


@pytest.mark.parametrize(("culprit", "name"), [(0, "no_such"), (1, "=l")])
def test_a_bad_interface_is_laid_at_the_rank_that_has_it(run_ranks, culprit, name):
    environments = [{"NCCL_SOCKET_IFNAME": name} if rank == culprit else {} for rank in (0, 1)]
    results = run_ranks(*environments, transport="tcp")
    assert errors(results[culprit]) == {"socket-ifname-missing"}
    assert f"NCCL_SOCKET_IFNAME={name} selects no interface" in results[culprit]["msg"]
    assert "The probe's log says" in results[culprit]["msg"]
    assert errors(results[1 - culprit]) == {"nccl-peer-failed"}


def test_a_rank_whose_peer_never_comes_ends_at_its_time_limit(run_ranks):
    [result] = run_ranks({}, transport="tcp", time_limit=20)
    assert errors(result) == {"nccl-probe-timeout"}
    assert "did not meet at 127.0.0.1:29511 within 20 s" in result["msg"]
