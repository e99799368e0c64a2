"""Shows that a node's CUDA toolkit builds what a first start will: FlashInfer compiles its sampler then."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from .._core import proc
from .._core.errors import SparkError

_PATIENCE_S = 300
# The headers and the libraries of that build.
_SOURCE = """\
#include <cuda.h>
#include <curand.h>
#include <curand_kernel.h>
__global__ void seed(curandStatePhilox4_32_10_t *state) { curand_init(0, 0, 0, state); }
CUresult begin() { return cuInit(0); }
"""


def check(cuda_home: str) -> None:
    """Compile and link a small library, or raise the compiler's error."""
    folders = (f"-L{cuda_home}/lib64", f"-L{cuda_home}/lib64/stubs")
    commands = (
        [f"{cuda_home}/bin/nvcc", "-Xcompiler=-fPIC", "-c", "check.cu"],
        [os.environ.get("CXX", "c++"), "-shared", "check.o", *folders, "-lcudart", "-lcuda", "-o", "check.so"],
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "check.cu").write_text(_SOURCE, encoding="utf-8")
        for command in commands:
            if (done := proc.run(command, check=False, timeout=_PATIENCE_S, cwd=Path(folder))).returncode:
                said = " ".join(done.stderr.split())[:400] or f"exit {done.returncode}"
                raise SparkError(
                    f"[cuda-toolkit-incomplete] The CUDA toolkit in {cuda_home} cannot build the kernels that vLLM "
                    f"compiles at its first start: {said}\n"
                    "Run sudo apt install cuda-toolkit-13-0, or point spark_cuda_home at a whole toolkit."
                )
