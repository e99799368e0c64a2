"""The GPU code in a CUDA library, and a program that hands it to the driver and prints what that says of each family.

Each source file has one fat binary, with machine code for some GPUs, and PTX. The driver takes the machine code for
its GPU. Without any it compiles the PTX, unless that is newer than itself.
"""

from __future__ import annotations

import ctypes
import json
import re
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .._core.errors import SparkError

CORE = "core"  # the family of all that has no name below, which any model may need
FLASH_ATTENTION, MARLIN, HADAMARD = "flash-attention-2", "marlin", "hadamard"
# What the names of a family's kernels hold. CUTLASS 2.x serves only GPUs that are older than a GB10.
_FAMILIES = {
    b"flash_fwd": FLASH_ATTENTION,
    b"marlin": MARLIN,
    b"hadamard_transform": HADAMARD,
    b"DefaultGemmWithVisitor": "cutlass-2",
}
# CUTLASS's matrix products for a GB10, which a wrong architecture leaves without their bodies.
BLOCK_GEMM, OTHER_GEMM = "block-gemm", "other-gemm"
_GB10_GEMM = re.compile(rb"\.text\._ZN7cutlass13device_kernel\w*[sS]m120\w*")
_LEAST_GEMM = 2048  # bytes. A real one has over 10 kB, and a trap under 400
_HEADER = struct.Struct("<IHHQ")
_LIBRARIES = ("_C*.so", "_moe_C*.so", "vllm_flash_attn/_vllm_fa2_C*.so")
_START = struct.pack("<IHH", 0xBA55ED50, 1, _HEADER.size)
_IMAGE = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_ELF_SECTIONS, _ELF_SECTION = struct.Struct("<40xQ12xHH"), struct.Struct("<I20xQQ24x")
_PTX = 1
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}
_ZSTD = b"\x28\xb5\x2f\xfd"

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


@dataclass(frozen=True)
class Targets:
    """The GPUs that some code is for, as nvcc names them, such as 90a. `ptx` has the ISA version for each."""

    machine_code: Sequence[str]
    ptx: Mapping[str, str]

    def is_native(self, gpu: int) -> bool:
        return any(_suits(target, gpu, any_generation=False) for target in self.machine_code)

    def isa(self, gpu: int) -> str:
        """Return the version of the PTX that the driver has to compile for this GPU, or nothing."""
        suited = (isa for target, isa in self.ptx.items() if _suits(target, gpu, any_generation=target.isdigit()))
        return "" if self.is_native(gpu) else next(suited, "")


def _suits(target: str, gpu: int, any_generation: bool) -> bool:
    number = int(target.rstrip("af"))
    if target.endswith("a"):
        return number == gpu
    return number <= gpu and (any_generation or number // 10 == gpu // 10)


@dataclass(frozen=True)
class _Image:
    """The code of one source file for one target. Only PTX has an `isa`."""

    target: str
    isa: str
    packed: memoryview
    size: int

    def unpack(self) -> bytes:
        packed = bytes(self.packed)
        if not packed.startswith(_ZSTD):
            return packed
        # Python has no zstd before 3.14, and apt itself needs this library.
        code, zstd = ctypes.create_string_buffer(self.size), ctypes.CDLL("libzstd.so.1")
        zstd.ZSTD_decompress(code, ctypes.c_size_t(self.size), packed, ctypes.c_size_t(len(packed)))
        return code.raw


@dataclass(frozen=True)
class Fatbin:
    content: memoryview

    @cached_property
    def targets(self) -> Targets:
        machine_code = sorted({image.target for image in self._images if not image.isa}, key=_rank)
        return Targets(machine_code, {image.target: image.isa for image in self._images if image.isa})

    @cached_property
    def family(self) -> str:
        ptx = next((image.unpack() for image in reversed(self._images) if image.isa), b"")
        names = b" ".join(re.findall(rb"\.entry (\w+)", ptx))
        return next((family for sign, family in _FAMILIES.items() if sign in names), CORE)

    def traps(self, gpu: int) -> set[str]:
        """Return the kinds of matrix product that have no body in the machine code that this GPU would take."""
        suited = [each for each in self._images if not each.isa and _suits(each.target, gpu, any_generation=False)]
        cubin = max(suited, key=lambda image: _rank(image.target)).unpack() if suited else b""
        empty = (name for name, size in _sections(cubin) if size < _LEAST_GEMM and _GB10_GEMM.fullmatch(name))
        return {BLOCK_GEMM if b"blockwise" in name.lower() else OTHER_GEMM for name in empty}

    @cached_property
    def _images(self) -> list[_Image]:
        images, at = [], _HEADER.size
        while at < len(self.content):
            kind, header, length, packed, minor, major, gpu, flags, size = _IMAGE.unpack_from(self.content, at)
            target = str(gpu) + "".join(suffix for bit, suffix in _SUFFIXES.items() if flags & bit)
            isa = f"{major}.{minor}" if kind == _PTX else ""
            images.append(_Image(target, isa, self.content[at + header :][: packed or length], size))
            at += header + length
        return images


def _rank(target: str) -> tuple[int, str]:
    return int(target.rstrip("af")), target


def _sections(elf: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield the name and the size of each section. Each kernel has one of its own."""
    if elf.startswith(b"\x7fELF"):
        start, count, of_names = _ELF_SECTIONS.unpack_from(elf)
        headers = list(_ELF_SECTION.iter_unpack(elf[start : start + count * _ELF_SECTION.size]))
        for name, _, size in headers:
            at = headers[of_names][1] + name
            yield elf[at : elf.index(0, at)], size


def in_release(package: Path) -> Iterator[Fatbin]:
    """Yield those of vLLM's folder that a GB10 may run."""
    for pattern in _LIBRARIES:
        for path in package.glob(pattern):
            yield from read(path.read_bytes())


def read(library: bytes) -> Iterator[Fatbin]:
    end = 0
    while (start := library.find(_START, end)) >= 0:
        end = start + _HEADER.size + _HEADER.unpack_from(library, start)[-1]
        if end > len(library):  # the same bytes, by chance
            end = start + 1
        else:
            yield Fatbin(memoryview(library)[start:end])


def samples(package: Path, families: Collection[str], gpu: int) -> list[Fatbin]:
    """Return each family's smallest file with machine code, and its smallest to compile, which can take a minute."""
    found = [each for each in in_release(package) if each.family in families]
    found.sort(key=lambda each: len(each.content), reverse=True)
    usable = {
        (each.family, each.targets.isa(gpu)): each
        for each in found
        if each.targets.is_native(gpu) or each.targets.isa(gpu)
    }
    # A family with nothing for this GPU is tried too, so that the refusal is in the driver's words.
    unusable = {each.family: each for each in found if each.family not in {family for family, _ in usable}}
    return [*usable.values(), *unusable.values()]


class Driver:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")
        context, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self._call("cuCtxSetCurrent", context)
        self._call("cuDeviceGetAttribute", ctypes.byref(major), _MAJOR, 0)
        self._call("cuDeviceGetAttribute", ctypes.byref(minor), _MINOR, 0)
        self.gpu = major.value * 10 + minor.value

    def load(self, code: Fatbin) -> None:
        self._call("cuModuleLoadData", ctypes.byref(ctypes.c_void_p()), bytes(code.content))

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, function)(*arguments):
            text = ctypes.c_char_p()
            self._library.cuGetErrorString(status, ctypes.byref(text))
            raise SparkError(f"CUDA error {status}, {(text.value or b'unknown').decode().rstrip('.')}")


def main(argv: Sequence[str]) -> int | str:
    """Load the samples, and print the refusals. The arguments are vLLM's folder and the families."""
    try:
        driver = Driver()
    except (SparkError, OSError) as error:
        return str(error)
    refused = {}
    for code in samples(Path(argv[0]), argv[1:], driver.gpu):
        try:
            driver.load(code)
        except SparkError as error:
            refused[code.family] = error.message
    print(json.dumps(refused))
    return 0
