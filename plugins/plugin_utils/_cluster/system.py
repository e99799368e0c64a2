"""What each node lacks of the packages, account, driver and toolkit that the roles need, and where nodes differ."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ...module_utils._core import versions
from ...module_utils._core.errors import Finding
from ...module_utils._host.gpu import CLOCK_UNIT, is_stuck
from ...module_utils._host.host import FIRST_ORDINARY_UID, PROFILE, SystemFacts
from ...module_utils._schema.deployment import Setup
from .._config.settings import ClusterSettings, HostSettings, Settings, variables_of
from .._core.selection import ROLES
from .._core.wording import gib
from . import environment
from .cluster import Cluster

TOOLKIT = "cuda-toolkit-13-0"


@dataclass
class SystemNode:
    packages: list[str]
    needs_account: bool
    needs_runtime: bool
    needs_toolkit: bool
    cuda_home: str
    download_env: dict[str, str]
    profile: str  # empty where the node has it already
    clock_mhz: int  # 0 for no cap
    changes_clock: bool


@dataclass
class SystemPlan:
    nodes: dict[str, SystemNode]
    toolkit: str = TOOLKIT
    profile_path: str = PROFILE
    clock_unit: str = CLOCK_UNIT


def plan(cluster: Cluster) -> tuple[SystemPlan, list[Finding]]:
    nodes: dict[str, SystemNode] = {}
    findings: list[Finding] = []
    for host, facts in cluster.facts.items():
        system, own = facts.system, cluster.host_settings(host)
        node = nodes[host] = _node(system, own, cluster.selected)
        found = [
            *_platform_findings(system, cluster.settings),
            *_driver_findings(system, cluster.settings),
            *_toolkit_findings(system, own, node.needs_toolkit),
            *_mismatches(system, cluster.facts.get(cluster.leader, facts).system),
            *(_header_findings(system) if cluster.selected == {"doctor"} else ()),  # a role would install them
        ]
        findings += (replace(finding, host=host) for finding in found)
    return SystemPlan(nodes), findings


def _node(system: SystemFacts, settings: HostSettings, selected: Collection[str]) -> SystemNode:
    profile, clock = environment.profile(settings.spark_cuda_home), settings.spark_gpu_clock_mhz or 0
    return SystemNode(
        packages=system.missing_packages,
        needs_account=not system.account,
        needs_runtime=not system.is_prepared,
        needs_toolkit=settings.cuda_env_install_toolkit and "cuda_env" in selected and not system.nvcc,
        cuda_home=settings.spark_cuda_home,
        download_env=settings.spark_download_env,
        profile="" if system.profile == profile else profile,
        clock_mhz=clock,
        changes_clock=changes_clock(system, settings),
    )


def changes_clock(system: SystemFacts, settings: HostSettings) -> bool:
    clock = settings.spark_gpu_clock_mhz
    return clock != system.clock_cap_mhz if clock else system.has_clock_unit


def memory_findings(cluster: Cluster, setups: Sequence[Setup], overfull: Collection[str]) -> Iterator[Finding]:
    """Yield what keeps these set-ups from their memory. On an `overfull` host no closed program would make room."""
    for host, facts in cluster.facts.items():
        needed = 0 if host in overfull else sum(one.needed_bytes for one in setups if one.host == host)
        for finding in _memory_findings(facts.system, needed and needed + cluster.monitoring_memory(host)):
            yield replace(finding, host=host)


# Triton and FlashInfer compile while serving, so every node needs a compiler and Python's headers.
_COMPILER = ("build-essential", "cmake", "ninja-build", "pkg-config", "python3-dev", "python3-pip", "python3-venv")
_RDMA = ("ibverbs-providers", "libibverbs1", "perftest")
_GATEWAY = ("haproxy", "python3-aiohttp")
_BY_ROLE = {
    "cuda_env": _COMPILER,
    "cx7_netplan": ("iproute2", "iputils-ping", "netplan.io"),
    "vllm_build": (*_COMPILER, "ca-certificates"),
    "model_sync": ("ca-certificates",),
    "ray_cluster": ("nftables",),
    "vllm_serve": (*_COMPILER, "nftables"),
}


def packages(settings: Settings, selected: Collection[str], leader: bool, alone: bool) -> list[str]:
    names = {name for role in selected for name in _BY_ROLE.get(role, ())}
    if "vllm_build" in selected:
        names.update(settings.host.vllm_build_apt_packages, ("ccache", "git") if leader else ())
    if not alone and settings.cluster.spark_transport == "roce" and {"vllm_build", "vllm_serve"} & set(selected):
        names.update(_RDMA)
    if leader and {"vllm_serve", "restart", "rollback", "tune"} & set(selected):
        names.update(_GATEWAY)
    if "doctor" in selected:
        names.add("python3-dev")
    return sorted(names)


_CUDA = (13, 0)
_NEED_CUDA = ("cuda_env", "vllm_build", "ray_cluster", "vllm_serve")


def _release(version: str) -> tuple[int, ...]:
    return versions.numbers(version)[:2]


def _platform_findings(system: SystemFacts, settings: ClusterSettings) -> Iterator[Finding]:
    if not (system.has_systemd and system.has_apt):
        evidence = f"It runs {system.os}, and the roles need systemd and apt."
        yield Finding("os-unsupported", "error", evidence, "Use DGX OS, Ubuntu or Debian.", blocks=ROLES)
    if system.account and system.account.uid >= FIRST_ORDINARY_UID:
        yield Finding(
            "logind-removeipc",
            "error",
            f"spark_user is {settings.spark_user}, an ordinary account. "
            "Its last logout would delete the server's shared memory.",
            "Leave spark_user at its default, or name a system account.",
            blocks=ROLES,
        )


def _driver_findings(system: SystemFacts, settings: ClusterSettings) -> Iterator[Finding]:
    gpu = system.gpu
    if settings.spark_accelerator != "cuda":
        return
    if gpu.error:
        stale = "mismatch" in gpu.error or "communicate" in gpu.error
        kind, fix = (
            ("driver-mismatch", "Reboot, so that the upgraded driver is loaded.")
            if stale
            else ("gpu-missing", "Check that this host is a Spark, and that nvidia-smi works on it.")
        )
        yield Finding(kind, "error", f"No GPU can be used: {gpu.error}", fix, blocks=_NEED_CUDA)
    elif gpu.cuda and _release(gpu.cuda) < _CUDA:
        evidence = f"Driver {gpu.driver} runs CUDA {gpu.cuda}, and the releases need 13.0."
        yield Finding("driver-too-old", "error", evidence, "Update DGX OS to driver 580 or later.", blocks=_NEED_CUDA)
    elif gpu.cuda and system.nvcc and _release(system.nvcc) > _release(gpu.cuda):
        evidence = f"nvcc {system.nvcc} is newer than the driver's CUDA {gpu.cuda}, which could not load its kernels."
        fix = "Point spark_cuda_home at CUDA 13.0, or update the driver."
        yield Finding("ptx-toolchain-newer", "error", evidence, fix, blocks=_NEED_CUDA)
    if is_stuck(gpu):
        evidence = f"The GPU is busy, yet runs at {gpu.clock_mhz:.0f} MHz, which is a stuck power state."
        yield Finding(
            "gpu-low-power", "warning", evidence, "Shut down, unplug the power supply for a minute, and start."
        )


def _toolkit_findings(system: SystemFacts, settings: HostSettings, will_install: bool) -> Iterator[Finding]:
    nvcc = f"{settings.spark_cuda_home}/bin/nvcc"
    if not system.nvcc and not will_install:
        yield Finding(
            "cuda-toolkit-missing",
            "error",
            f"{nvcc} is missing or does not run, and vLLM compiles kernels with it.",
            f"Set cuda_env_install_toolkit=true to have cuda_env install {TOOLKIT}, or correct spark_cuda_home.",
            blocks=_NEED_CUDA,
        )
    elif system.nvcc and _release(system.nvcc)[0] != _CUDA[0]:
        evidence = f"{nvcc} is version {system.nvcc}, and torch is built for CUDA 13."
        yield Finding(
            "cuda-toolkit-version", "error", evidence, "Point spark_cuda_home at CUDA 13.0.", blocks=_NEED_CUDA
        )


def _header_findings(system: SystemFacts) -> Iterator[Finding]:
    if "python3-dev" in system.missing_packages:
        evidence = "python3-dev is not installed, and Triton compiles against Python.h at the first request."
        yield Finding("python-h-missing", "error", evidence, "Run site.yml, or: sudo apt install python3-dev")


def _mismatches(system: SystemFacts, leader: SystemFacts) -> Iterator[Finding]:
    if system.arch != leader.arch:
        evidence = f"It is {system.arch} and the leader is {leader.arch}, so they cannot share a release."
        yield Finding("node-mismatch", "error", evidence, "Use machines of one kind.", blocks=_NEED_CUDA[1:])
    if system.python != leader.python:
        evidence = f"It has Python {system.python} and the leader {leader.python}. Ray refuses such a mix."
        fix = "Bring all nodes to the same DGX OS release."
        yield Finding("ray-version-mismatch", "error", evidence, fix, blocks=_NEED_CUDA[1:])


def _memory_findings(system: SystemFacts, needed: int) -> Iterator[Finding]:
    """Yield a finding that names other servers. They hold up the start only where the model's memory is short."""
    free = system.memory.available + system.memory.ours
    rivals = system.rivals
    named = [f"{rival.kind} ({rival.name}, pid {rival.pid}) holds {gib(rival.memory)}" for rival in rivals]
    stops = list(dict.fromkeys(rival.stop for rival in rivals))
    if free < needed:
        evidence = f"The server needs {gib(needed)} of free memory, and {gib(free)} is free. {'; '.join(named)}"
        fix = f"Stop it with: {'; '.join(stops)}" if stops else "Close other programs, or reboot."
        fix += "\nOr lower spark_gpu_memory_utilization."
        yield Finding("free-memory-startup", "error", evidence.rstrip(), fix, blocks=("start",))
    elif rivals:
        evidence = f"{'; '.join(named)}. It is not ours, and we leave it alone."
        yield Finding("other-server", "warning", evidence, f"To stop it: {'; '.join(stops)}")


def differing_settings(cluster: Cluster) -> Iterator[Finding]:
    """Yield an error for what a follower has of its own, where only the leader's value counts."""
    for host in cluster.followers:
        own = cluster.node_settings[host]
        for name, digest in own.digests.items():
            if name not in variables_of(HostSettings) and digest != cluster.node_settings[cluster.leader].digests.get(
                name
            ):
                evidence = f"{name} has another value here than on the leader, and only the leader's counts."
                yield Finding("setting-differs", "error", evidence, "Set it once, under [all:vars].", host)
        if host in cluster.facts and own.cluster.layout != cluster.layout:
            evidence = "The account or the folders differ from the leader's, and every rank needs the same paths."
            yield Finding("setting-differs", "error", evidence, "Set them once, under [all:vars].", host)


def duplicate_machines(cluster: Cluster) -> Iterator[Finding]:
    first_name: dict[str, str] = {}
    for host, facts in cluster.facts.items():
        twin = first_name.setdefault(facts.system.identity, host)
        if twin != host:
            evidence = f"This is the same machine as {twin}."
            yield Finding("node-duplicate", "error", evidence, "Name each Spark once, and check ansible_host.", host)
