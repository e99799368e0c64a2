"""Every node's job: show that its toolkit compiles, and its driver loads, the kernels that a start will need."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._core import jobs, proc, records
from .._core.errors import SparkError
from .._core.layout import Layout
from . import fatbin, store
from .recipe import ReleaseJobResult, ReleaseOrder

_LOAD_PATIENCE_S = 900
# By default the driver puts off a kernel's load, and so its refusal, until the first launch.
_AT_ONCE = {"CUDA_MODULE_LOADING": "EAGER", "CUDA_CACHE_DISABLE": "1"}

_COMPILE_PATIENCE_S = 300
# The headers and the libraries of that build.
_SOURCE = """\
#include <cuda.h>
#include <curand.h>
#include <curand_kernel.h>
__global__ void seed(curandStatePhilox4_32_10_t *state) { curand_init(0, 0, 0, state); }
CUresult begin() { return cuInit(0); }
"""


def main(argv: Sequence[str]) -> int:
    def work(job: jobs.Job, order: ReleaseOrder) -> ReleaseJobResult:
        job.progress("loading vLLM's kernels")
        return check(job.layout, order)

    return jobs.work(argv, ReleaseOrder, work)


def check(layout: Layout, order: ReleaseOrder) -> ReleaseJobResult:
    """Check the toolkit and the kernels. Only a pass is remembered."""
    check_toolkit(order.toolkit)
    release = store.Release(layout.releases / order.id)
    package = next(release.venv.glob("lib/python3*/site-packages/vllm"))
    # A trap loads like any other kernel.
    gemms = {fatbin.BLOCK_GEMM, fatbin.OTHER_GEMM}.intersection(order.families)
    trapped = (family for code in fatbin.in_release(package) for family in code.traps(order.capability))
    if gemms and (traps := sorted(gemms.intersection(trapped))):
        return ReleaseJobResult(traps=traps)
    command = layout.command("_releases.fatbin", str(package), *order.families)
    done = proc.run(command, check=False, timeout=_LOAD_PATIENCE_S, env=_AT_ONCE)
    if "out of memory" in done.stdout + done.stderr:  # a running server must not block its own upgrade
        return ReleaseJobResult(skipped_because="the GPU has no memory free")
    if done.returncode:
        raise SparkError(
            f"The driver could not be asked to load vLLM's kernels: {done.stderr.strip()[-600:] or done.returncode}\n"
            "Check the driver with --tags doctor. If spark_cuda_compat is set, try without it."
        )
    if not (refused := json.loads(done.stdout)):
        records.save(release.kernels, store.LoadedKernels(order.driver, order.families, order.toolkit), store.FORMAT)
    return ReleaseJobResult(refused=refused)


def check_toolkit(cuda_home: str) -> None:
    """Build a small library as FlashInfer builds its sampler at a first start, or raise the compiler's error."""
    folders = (f"-L{cuda_home}/lib64", f"-L{cuda_home}/lib64/stubs")
    commands = (
        [f"{cuda_home}/bin/nvcc", "-Xcompiler=-fPIC", "-c", "check.cu"],
        [os.environ.get("CXX", "c++"), "-shared", "check.o", *folders, "-lcudart", "-lcuda", "-o", "check.so"],
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "check.cu").write_text(_SOURCE, encoding="utf-8")
        for command in commands:
            if (done := proc.run(command, check=False, timeout=_COMPILE_PATIENCE_S, cwd=Path(folder))).returncode:
                said = " ".join(done.stderr.split())[:400] or f"exit {done.returncode}"
                raise SparkError(
                    f"[cuda-toolkit-incomplete] The CUDA toolkit in {cuda_home} cannot build the kernels that vLLM "
                    f"compiles at its first start: {said}\n"
                    "Run sudo apt install cuda-toolkit-13-0, or point spark_cuda_home at a whole toolkit."
                )
