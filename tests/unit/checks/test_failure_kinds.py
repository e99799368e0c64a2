"""What is detected or prevented of the failure kinds that no lab node can have."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._nccl import environment, results
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import examine
from ansible_collections.dgx_spark.vllm.plugins.module_utils._rdma import health, measure
from ansible_collections.dgx_spark.vllm.plugins.module_utils._rdma.health import Gid, Port
from ansible_collections.dgx_spark.vllm.plugins.module_utils._rdma.links import Interface
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import install
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import proof, system
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from lab import goal

FIRST = Port(
    "rocep1s0f0",
    1,
    "enp1s0f0np0",
    "ACTIVE",
    "LinkUp",
    "Ethernet",
    200,
    4,
    9000,
    ("10.1.0.1/24",),
    (Gid(3, "10.1.0.1"),),
    "0",
)
SECOND = replace(
    FIRST, device="roceP2p1s0f0", netdev="enP2p1s0f0np0", addresses=("10.2.0.1/24",), gids=(Gid(5, "10.2.0.1"),)
)


def ids(findings):
    return [finding.id for finding in findings]


@pytest.fixture(scope="module")
def leader():
    return goal.ranks(goal.plan(goal.sparks()))[0]


@pytest.mark.parametrize(
    ("second", "kinds"),
    [
        ({}, []),
        ({"pcie_width": 2}, ["cx7-degraded-13g"]),
        ({"addresses": (), "gids": ()}, ["rail-misaddressed"]),
        ({"addresses": ("10.1.0.3/24",)}, ["rail-misaddressed"]),
        ({"gids": ()}, ["fabric-ip-lost"]),
    ],
)
def test_ports(second, kinds):
    assert ids(health.check_ports([FIRST, replace(SECOND, **second)], health.Expectations())) == kinds


@pytest.mark.parametrize(("gbps", "kinds"), [(109, []), (60, ["rail-slow"]), (13, ["cx7-degraded-13g"])])
def test_a_measured_rail(gbps, kinds):
    assert ids(measure.judge(measure.Measurement("d", "p", gbps, 1.5), FIRST, measure.Limits(85, 5))) == kinds


def test_the_kernel_and_the_library():
    assert ids(health.check_ports([], health.Expectations())) == ["cx7-absent"]
    assert ids(health.check_kho("CmaTotal: 0 kB\nCmaFree: 9000 kB\n", "7.0")) == ["kernel-kho-enomem"]
    assert ids(health.check_kho("CmaTotal: 9000 kB\nCmaFree: 9000 kB\n", "7.0")) == []
    assert [ids(health.check_memlock(limit)) for limit in (8 << 20, -1)] == [["memlock-low"], []]
    assert [ids(results.check_library(version, "aarch64", {})) for version in ("2.28.9", "2.30.7")] == [
        ["nccl-arm-deadlock"],
        [],
    ]
    assert ids(results.check_library("2.29.7", "aarch64", {"NCCL_IB_SUBNET_AWARE_ROUTING": "1"})) == [
        "qp-peer-unreachable"
    ]


@pytest.mark.parametrize(
    ("changes", "kinds"),
    [
        ({}, []),
        ({"NCCL_IB_HCA": "mlx5_0", "NCCL_NET": ""}, ["nccl-socket-fallback"]),
        ({"NCCL_IB_HCA": "mlx5_0"}, ["nccl-no-rdma-device"]),
        ({"NCCL_IB_GID_INDEX": "3"}, ["gid-index-stale"]),
        ({"NCCL_SOCKET_IFNAME": "enp1s0f1np1"}, ["socket-ifname-missing"]),
        ({"GLOO_SOCKET_IFNAME": "=enp1s0f0np0"}, ["socket-ifname-missing"]),
    ],
)
def test_the_planned_environment_passes_our_own_checks_and_a_guides_does_not(leader, changes, kinds):
    env, interfaces = {**leader.environment, **changes}, [Interface(FIRST.netdev, True, 9000, FIRST.addresses)]
    found = [
        *environment.check_rdma(env, [FIRST, SECOND]),
        *environment.check_bootstrap(env, interfaces),
        *environment.check_gloo(env, interfaces),
    ]
    assert ids(found) == kinds


def test_a_ray_started_by_hand_and_ours(leader):
    def raylet(env, memlock):
        process = SimpleNamespace(pid=1, command="raylet --node_ip_address=192.168.100.1")
        return ids(examine.check_server(examine.Server("raylet", process, env, 999, memlock, True, None), rdma=True))

    assert raylet({"VLLM_HOST_IP": "192.0.2.1"}, 8 << 20) == [
        "memlock-low",
        "ray-node-ip-mismatch",
        "ray-oom-kill",
        "gloo-loopback",
    ]
    assert raylet(leader.environment, None) == []


@pytest.mark.parametrize(
    ("system", "kind"),
    [
        ({"python": "3.12.4"}, "ray-version-mismatch"),
        ({"account": {"user": "me", "home": "/home/me", "uid": 1000}}, "logind-removeipc"),
    ],
)
def test_a_follower_that_would_fail(system, kind):
    nodes = goal.sparks()
    nodes["spark-02"]["system"].update(system)
    assert [(each["id"], each["host"]) for each in goal.plan(nodes)["findings"]] == [(kind, "spark-02")]


@pytest.mark.parametrize(
    ("report", "kinds"),
    [
        ({}, []),
        ({"cuda": ""}, ["wrong-cuda-wheel"]),
        ({"errors": {"vllm._C": "_C.abi3.so: undefined symbol: _ZN3c10"}}, ["build-undefined-symbol"]),
        ({"errors": {"ray": "No module named 'ray'"}}, ["ray-missing"]),
    ],
)
def test_a_release_that_would_fail(report, kinds):
    report = install.ImportReport(**{"packages": {}, "errors": {}, "cuda": "13.0", "nccl": "", **report})
    assert ids(install.judge(report, {}, "cuda")) == kinds


def test_what_the_services_are_given(leader):
    env = leader.environment
    assert int(env["MAX_JOBS"]) <= 4
    assert env["TRITON_PTXAS_PATH"] == env["TRITON_PTXAS_BLACKWELL_PATH"] == "/usr/local/cuda-13.0/bin/ptxas"
    assert (env["RAY_AUTH_MODE"], env["RAY_AUTH_TOKEN_PATH"]) == ("token", "/etc/spark-vllm/ray-token")
    assert {"python3-dev", "libibverbs1"} <= set(system.packages(parse({}), ROLES, leader=False, alone=False))


@pytest.mark.parametrize(("transport", "severity"), [("socket", "error"), ("ib", "warning")])
def test_the_all_reduce_has_the_last_word(transport, severity):
    finding = {"id": "nccl-socket-fallback", "severity": "error", "evidence": "", "fix": ""}
    rank = {"findings": [finding], "all_reduce": {"verified": True, "bus_bandwidth_gbs": 20, "transport": transport}}
    assert [each.severity for each in proof.weigh({}, {"a": codec.decode(proof.RankResult, rank)})] == [severity]


@pytest.mark.parametrize(("profile", "given"), [("release", False), ("modern", True)])
def test_only_old_releases_get_the_timeout_of_rays_compiled_graphs(profile, given):
    rank = goal.ranks(goal.plan(goal.sparks(), vllm_build_profile=profile))[0]
    assert ("RAY_CGRAPH_get_timeout" in rank.environment) == given
