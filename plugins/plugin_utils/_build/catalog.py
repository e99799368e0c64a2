"""What tools/lock_release.py has read from each vLLM's aarch64 wheel, and the locks beside it."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...module_utils._core import versions
from ...module_utils._releases.fatbin import Targets

FOLDER = Path(__file__).with_name("locks")
LOCK_PLATFORM = "aarch64-cp312"
LOCK_TARGET = ("--python-platform", "aarch64-manylinux_2_39", "--python-version", "3.12")  # DGX OS 7, as uv names it


@dataclass(frozen=True)
class Driver:
    """`cuda` is the newest CUDA that it runs, and `gpu` its card's compute capability, as in sm_121."""

    version: str
    cuda: str
    gpu: int


SPARK_DRIVER = Driver("580", "13.0", 121)  # DGX OS 7's


@dataclass(frozen=True)
class GpuCode:
    """The source files of one library and family that were compiled alike."""

    library: str
    family: str
    files: int
    machine_code: list[str]
    ptx: dict[str, str]


@dataclass(frozen=True)
class Wheel:
    version: str
    sha256: str
    gpu_code: list[GpuCode]
    block_size: int
    architectures: list[str]  # those that generate text
    other_architectures: list[str]
    flags: list[str]
    choices: dict[str, list[str]]  # by flag

    def compiled(self, gpu: int) -> dict[str, str]:
        """The families that a driver must compile for this GPU, each with the CUDA version that this takes."""
        found = ((code.family, Targets(code.machine_code, code.ptx).isa(gpu)) for code in self.gpu_code)
        ordered = sorted((versions.numbers(isa), family) for family, isa in found if isa)
        return {family: f"{isa[0] + 4}.{isa[1]}" for isa, family in ordered}  # PTX 9.2 came with CUDA 13.2

    def refused(self, driver: Driver) -> dict[str, str]:
        """Those of them that are too new for this driver."""
        runs = versions.numbers(driver.cuda)
        return {family: cuda for family, cuda in self.compiled(driver.gpu).items() if versions.numbers(cuda) > runs}

    def loads(self, architecture: str) -> bool:
        return architecture in self.architectures or architecture in self.other_architectures


def facts_path(version: str) -> Path:
    return FOLDER / f"vllm-{version}.json"


def lock_path(version: str) -> Path:
    return FOLDER / f"vllm-{version}-{LOCK_PLATFORM}.txt"


@cache
def wheels() -> dict[str, Wheel]:
    """By version, newest first."""
    records = [json.loads(path.read_bytes()) for path in FOLDER.glob("vllm-*.json")]
    records.sort(key=lambda record: versions.numbers(record["version"]), reverse=True)
    return {
        record["version"]: Wheel(**{**record, "gpu_code": [GpuCode(**code) for code in record["gpu_code"]]})
        for record in records
    }


def locked() -> list[Wheel]:
    """Those that the profile `release` chooses among, newest first."""
    return [wheel for wheel in wheels().values() if lock_path(wheel.version).exists()]


def default() -> Wheel:
    """What a Spark with its own driver gets, unless the model needs another."""
    return next((wheel for wheel in locked() if not wheel.refused(SPARK_DRIVER)), locked()[0])


def nearest(version: str) -> Wheel | None:
    """The newest wheel that is no newer than a version. A build of unknown version is taken for a recent one."""
    have = versions.numbers(version)
    return next((wheel for wheel in wheels().values() if not have or versions.numbers(wheel.version) <= have), None)


def lock(version: str) -> str:
    """The pins of a release's lock, or nothing where it has none. Comments stay out of a release's name."""
    path = lock_path(version)
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
    return "".join(line for line in lines if not line.startswith("#"))
