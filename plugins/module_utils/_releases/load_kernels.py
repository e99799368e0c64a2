"""A program that hands a release's own kernels to the driver, and prints what the driver says of each family."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Collection, Sequence
from pathlib import Path

from .._core.errors import SparkError
from . import fatbin

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


def samples(package: Path, families: Collection[str], gpu: int) -> list[fatbin.Fatbin]:
    """Return each family's smallest file with machine code, and its smallest to compile, which can take a minute."""
    found = [each for each in fatbin.in_release(package) if each.family in families]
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

    def load(self, code: fatbin.Fatbin) -> None:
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
