"""What tools/lock_release.py has read from each vLLM's aarch64 wheel, and the locks beside it."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from ...module_utils._core import versions
from ...module_utils._releases.fatbin import Targets

FOLDER = Path(__file__).with_name("locks")
LOCK_PLATFORM = "aarch64-cp312"
LOCK_TARGET = ("--python-platform", "aarch64-manylinux_2_39", "--python-version", "3.12")  # DGX OS 7, as uv names it
_OPPOSITE = {"enable": "disable", "disable": "enable"}


@dataclass(frozen=True)
class Driver:
    """An NVIDIA driver.

    `cuda` is the newest CUDA that it runs, and `gpu` its card's compute capability, as in sm_121.
    """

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
class Choices:
    """The values that a flag or key takes.

    `others` says which names pass besides: none, those that a plugin adds, or any.
    """

    names: list[str]
    any_case: bool = False
    any_dashes: bool = False  # for underscores
    others: Literal["none", "plugin", "any"] = "none"

    def folded(self, name: str) -> str:
        name = name.lower() if self.any_case else name
        return name.replace("-", "_") if self.any_dashes else name


Takes = Literal["nothing", "one", "one-or-none", "several"]
# A size may end in k or M. A config is a JSON object that may hold sizes.
ValueType = Literal["text", "int", "float", "size", "size-or-auto", "json", "json-or-text", "config"]


@dataclass(frozen=True)
class Option:
    """A flag of `vllm serve`. `keys` are all that its JSON object may have, where vLLM limits them."""

    takes: Takes = "one"
    type: ValueType = "text"
    aliases: list[str] = field(default_factory=list)
    negatable: bool = False
    optional: bool = False  # "None" and "" unset it
    choices: Choices | None = None
    keys: list[str] = field(default_factory=list)
    key_choices: dict[str, Choices] = field(default_factory=dict)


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
    options: dict[str, Option]  # by flag
    variables: list[str]  # the VLLM_* names that it reads from the environment
    guarded: list[str]  # each --flag, --flag.key and variable that a recipe may set only if it is known to be harmless

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Return each word that names a flag in full, with that flag.

        The opposite of --enable-x is also --disable-x.
        """
        found = {}
        for name, option in self.options.items():
            words = [f"--{name}", *option.aliases]
            if option.negatable:
                words += [f"--no-{word[2:]}" for word in words if word.startswith("--")]
                verb, _, rest = name.partition("-")
                words += [f"--{_OPPOSITE[verb]}-{rest}"] if verb in _OPPOSITE else []
            found.update(dict.fromkeys(words, name))
        return found

    def compiled(self, gpu: int) -> dict[str, str]:
        """Return the families that a driver must compile for this GPU, each with the CUDA version that this takes."""
        found = ((code.family, Targets(code.machine_code, code.ptx).isa(gpu)) for code in self.gpu_code)
        ordered = sorted((versions.numbers(isa), family) for family, isa in found if isa)
        return {family: f"{isa[0] + 4}.{isa[1]}" for isa, family in ordered}  # PTX 9.2 came with CUDA 13.2

    def refused(self, driver: Driver) -> dict[str, str]:
        """Return the compiled families that are too new for this driver."""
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
    """Return the known wheels by version, newest first."""
    records = [json.loads(path.read_bytes()) for path in FOLDER.glob("vllm-*.json")]
    records.sort(key=lambda record: versions.numbers(record["version"]), reverse=True)
    return {record["version"]: _wheel(record) for record in records}


def _wheel(record: dict[str, Any]) -> Wheel:
    gpu_code = [GpuCode(**code) for code in record["gpu_code"]]
    options = {name: _option(option) for name, option in record["options"].items()}
    return Wheel(**{**record, "gpu_code": gpu_code, "options": options})


def _option(record: dict[str, Any]) -> Option:
    choices = Choices(**record["choices"]) if "choices" in record else None
    key_choices = {key: Choices(**each) for key, each in record.get("key_choices", {}).items()}
    return Option(**{**record, "choices": choices, "key_choices": key_choices})


def locked() -> list[Wheel]:
    """Return the wheels that the profile `release` chooses among, newest first."""
    return [wheel for wheel in wheels().values() if lock_path(wheel.version).exists()]


def default() -> Wheel:
    """Return what a Spark gets, unless a model needs another."""
    return locked()[0]


def nearest(version: str) -> Wheel | None:
    """Return the newest wheel that is no newer than a version. A build of unknown version is taken for a recent one."""
    have = versions.numbers(version)
    return next((wheel for wheel in wheels().values() if not have or versions.numbers(wheel.version) <= have), None)


def lock(version: str) -> str:
    """Return the pins of a release's lock, or nothing where it has none. Comments stay out of a release's name."""
    path = lock_path(version)
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
    return "".join(line for line in lines if not line.startswith("#"))
