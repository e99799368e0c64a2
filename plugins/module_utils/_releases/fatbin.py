"""The GPU code in a CUDA library: one fat binary for each source file, with machine code for some GPUs, and PTX.

The driver takes the machine code for its GPU. Without any it compiles the PTX, unless that is newer than itself.
"""

from __future__ import annotations

import ctypes
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

CORE = "core"  # the family of all that has no name below, which any model may need
FLASH_ATTENTION, MARLIN, HADAMARD = "flash-attention-2", "marlin", "hadamard"
# What the names of a family's kernels hold. CUTLASS 2.x serves only GPUs that are older than a GB10.
_FAMILIES = {
    b"flash_fwd": FLASH_ATTENTION,
    b"marlin": MARLIN,
    b"hadamard_transform": HADAMARD,
    b"DefaultGemmWithVisitor": "cutlass-2",
}
_HEADER = struct.Struct("<IHHQ")
_START = struct.pack("<IHH", 0xBA55ED50, 1, _HEADER.size)
_IMAGE = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_PTX = 1
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}
_ZSTD = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class Targets:
    """GPUs as nvcc names them, such as 90a. `ptx` has the ISA version for each."""

    machine_code: Sequence[str]
    ptx: Mapping[str, str]

    def is_native(self, gpu: int) -> bool:
        return any(_suits(target, gpu, any_generation=False) for target in self.machine_code)

    def isa(self, gpu: int) -> str:
        """The version of the PTX that the driver has to compile for this GPU, or nothing."""
        suited = (isa for target, isa in self.ptx.items() if _suits(target, gpu, any_generation=target.isdigit()))
        return "" if self.is_native(gpu) else next(suited, "")


def _suits(target: str, gpu: int, any_generation: bool) -> bool:
    number = int(target.rstrip("af"))
    if target.endswith("a"):
        return number == gpu
    return number <= gpu and (any_generation or number // 10 == gpu // 10)


@dataclass(frozen=True)
class Fatbin:
    family: str
    targets: Targets
    content: memoryview


def read(library: bytes) -> Iterator[Fatbin]:
    end = 0
    while (start := library.find(_START, end)) >= 0:
        end = start + _HEADER.size + _HEADER.unpack_from(library, start)[-1]
        if end > len(library):  # the same bytes, by chance
            end = start + 1
        else:
            yield _parse(memoryview(library)[start:end])


def _parse(content: memoryview) -> Fatbin:
    machine_code, ptx, family, at = set(), {}, CORE, _HEADER.size
    while at < len(content):
        kind, header, length, packed, minor, major, gpu, flags, unpacked = _IMAGE.unpack_from(content, at)
        target = str(gpu) + "".join(suffix for bit, suffix in _SUFFIXES.items() if flags & bit)
        if kind == _PTX:
            ptx[target] = f"{major}.{minor}"
            family = _family(bytes(content[at + header :][: packed or length]), unpacked)
        else:
            machine_code.add(target)
        at += header + length
    return Fatbin(family, Targets(sorted(machine_code, key=lambda name: (int(name.rstrip("af")), name)), ptx), content)


def _family(ptx: bytes, size: int) -> str:
    if ptx.startswith(_ZSTD):
        # Python has no zstd before 3.14, and apt itself needs this library.
        text = ctypes.create_string_buffer(size)
        ctypes.CDLL("libzstd.so.1").ZSTD_decompress(text, ctypes.c_size_t(size), ptx, ctypes.c_size_t(len(ptx)))
        ptx = text.raw
    names = b" ".join(re.findall(rb"\.entry (\w+)", ptx))
    return next((family for sign, family in _FAMILIES.items() if sign in names), CORE)
