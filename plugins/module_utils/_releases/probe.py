"""A script for a release's own Python: import what serving needs, and write down what happened."""

from __future__ import annotations

import ctypes
import importlib
import importlib.metadata
import json
import platform
import sys
import sysconfig
from pathlib import Path
from typing import Any


def extensions(package: Path) -> list[str]:
    """Return vLLM's main compiled modules, whose names have changed over its releases."""
    present = {path.name.partition(".")[0] for path in package.glob("_*.so")}
    if "_C_AVX2" in present:  # a CPU build: its variants clash with each other, and any processor runs this one
        return ["_C_AVX2"]
    main = [name for name in ("_C", "_C_stable_libtorch") if name in present] or ["_C"]
    return main + [name for name in ("_moe_C", "_moe_C_stable_libtorch") if name in present]


def import_error(module: str) -> str:
    try:
        importlib.import_module(module)
    except Exception as error:
        # A CPU variant has loaded by the time Python complains that its name differs from its file's.
        return "" if "does not define module export function" in str(error) else f"{type(error).__name__}: {error}"
    return ""


def loaded_nccl() -> tuple[str, str]:
    maps = Path("/proc/self/maps").read_text(encoding="utf-8", errors="replace").splitlines()
    path = next((line.split(maxsplit=5)[5] for line in maps if "/libnccl.so" in line), "")
    if not path:
        return "", ""
    code = ctypes.c_int()
    ctypes.CDLL(path).ncclGetVersion(ctypes.byref(code))
    return f"{code.value // 10000}.{code.value // 100 % 100}.{code.value % 100}", path


def probe() -> dict[str, Any]:
    packages = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
    compiled = [f"vllm.{name}" for name in extensions(Path(sysconfig.get_path("platlib"), "vllm"))]
    errors = {}
    for module in (
        "torch",
        *(name for name in ("torchvision", "torchaudio", "triton") if name in packages),
        "ray",
        *compiled,
    ):
        if error := import_error(module):
            errors[module] = error
            if module == "torch":
                break
    nccl, nccl_path = loaded_nccl()
    cuda = "" if "torch" in errors else importlib.import_module("torch").version.cuda or ""
    found = {"cuda": cuda, "nccl": nccl, "nccl_path": nccl_path, "python": platform.python_version()}
    return {"packages": packages, "errors": errors, **found}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(probe()), encoding="utf-8")
