"""What is known against a version of NCCL."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from .._core import versions
from .._core.findings import Finding

NO_ARM_DEADLOCK = (2, 29, 3)
_SUBNET_AWARE = (2, 30, 0)
_UPGRADE = "Install nvidia-nccl-cu13 2.30.4 or later into the same environment, after torch."


def check_library(version: str, arch: str, env: Mapping[str, str]) -> Iterator[Finding]:
    if not (numbers := versions.numbers(version)):
        return
    if arch == "aarch64" and numbers < NO_ARM_DEADLOCK:
        yield Finding(
            "nccl-arm-deadlock", "warning", f"torch loads NCCL {version}, which can deadlock on Arm.", _UPGRADE
        )
    if env.get("NCCL_IB_SUBNET_AWARE_ROUTING") == "1" and numbers < _SUBNET_AWARE:
        yield Finding(
            "qp-peer-unreachable",
            "error",
            f"torch loads NCCL {version}, which ignores NCCL_IB_SUBNET_AWARE_ROUTING, "
            "and so pairs devices that no cable joins.",
            _UPGRADE,
        )
