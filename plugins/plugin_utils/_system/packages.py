"""The apt packages that each role needs."""

from __future__ import annotations

from collections.abc import Collection

from .._settings.settings import Settings

TOOLKIT = "cuda-toolkit-13-0"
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


def wanted(settings: Settings, selected: Collection[str], leader: bool, alone: bool) -> list[str]:
    names = {name for role in selected for name in _BY_ROLE.get(role, ())}
    if "vllm_build" in selected:
        names.update(settings.vllm_build_apt_packages, ("ccache", "git") if leader else ())
    if not alone and settings.spark_transport == "roce" and {"vllm_build", "vllm_serve"} & set(selected):
        names.update(_RDMA)
    if leader and {"vllm_serve", "restart", "rollback", "tune"} & set(selected):
        names.update(_GATEWAY)
    if "doctor" in selected:
        names.add("python3-dev")
    return sorted(names)
