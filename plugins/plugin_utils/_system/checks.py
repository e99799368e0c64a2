"""Findings about a node's system, driver, toolkit and memory."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._core import versions
from ...module_utils._core.findings import Finding
from ...module_utils._host.facts import SystemFacts
from ...module_utils._host.gpu import is_stuck
from ...module_utils._host.host import FIRST_ORDINARY_UID
from .._core.selection import ROLES
from .._core.wording import gib
from .._settings.settings import Settings
from .packages import TOOLKIT

_CUDA = (13, 0)
_NEED_CUDA = ("cuda_env", "vllm_build", "ray_cluster", "vllm_serve")


def _release(version: str) -> tuple[int, ...]:
    return versions.numbers(version)[:2]


def platform(system: SystemFacts, settings: Settings) -> Iterator[Finding]:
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


def driver(system: SystemFacts, settings: Settings) -> Iterator[Finding]:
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


def toolkit(system: SystemFacts, settings: Settings, will_install: bool) -> Iterator[Finding]:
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


def headers(system: SystemFacts) -> Iterator[Finding]:
    if "python3-dev" in system.missing_packages:
        evidence = "python3-dev is not installed, and Triton compiles against Python.h at the first request."
        yield Finding("python-h-missing", "error", evidence, "Run site.yml, or: sudo apt install python3-dev")


def likeness(system: SystemFacts, leader: SystemFacts) -> Iterator[Finding]:
    if system.arch != leader.arch:
        evidence = f"It is {system.arch} and the leader is {leader.arch}, so they cannot share a release."
        yield Finding("node-mismatch", "error", evidence, "Use machines of one kind.", blocks=_NEED_CUDA[1:])
    if system.python != leader.python:
        evidence = f"It has Python {system.python} and the leader {leader.python}. Ray refuses such a mix."
        fix = "Bring all nodes to the same DGX OS release."
        yield Finding("ray-version-mismatch", "error", evidence, fix, blocks=_NEED_CUDA[1:])


def memory(system: SystemFacts, needed: int) -> Iterator[Finding]:
    """Other servers are always named, and hold up the start only where the model's memory is short."""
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
