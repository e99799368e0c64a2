"""The stored proof that the fabric carries an all-reduce."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .._core import files, records
from .._core.call import Call, Result
from .._core.layout import Layout
from .._rdma.measure import Measurement

FORMAT = 1


@dataclass(frozen=True)
class AllReduce:
    """An all-reduce's result, as nccl_check returns it."""

    backend: str = ""
    transport: str = ""
    devices: list[str] = field(default_factory=list)
    verified: bool = False
    bus_bandwidth_gbs: float | None = None


@dataclass(frozen=True)
class StoredProof:
    """A proof of the fabric. `key` stands for all that it depends on."""

    key: str
    time: int
    release: str
    rails: list[Measurement]
    all_reduce: AllReduce
    nccl_version: str
    warnings: list[str]


@dataclass(frozen=True)
class StoredProofRequest:
    state: Literal["present", "absent"]
    proof: StoredProof | None = None


def path(layout: Layout) -> Path:
    return layout.state / "proof.json"


def load(layout: Layout) -> StoredProof | None:
    return records.load(path(layout), StoredProof, FORMAT)


def apply(call: Call, wanted: StoredProofRequest) -> Result:
    if wanted.state == "present":
        return Result(changed=records.save(path(call.layout), wanted.proof, FORMAT, check_mode=call.check_mode))
    present = path(call.layout).exists()
    if not call.check_mode:
        files.remove(path(call.layout))
    return Result(changed=present)
