"""Every node's job: show that its toolkit compiles, and its driver loads, the kernels that a start will need."""

from __future__ import annotations

import json
from collections.abc import Sequence

from .._core import jobs, proc, records
from .._core.errors import SparkError
from .._core.layout import Layout
from . import fatbin, store, toolkit
from .recipe import Order, Outcome

_PATIENCE = 900
# By default the driver puts off a kernel's load, and so its refusal, until the first launch.
_AT_ONCE = {"CUDA_MODULE_LOADING": "EAGER", "CUDA_CACHE_DISABLE": "1"}


def main(argv: Sequence[str]) -> int:
    def work(job: jobs.Job, order: Order) -> Outcome:
        job.progress("loading vLLM's kernels")
        return check(job.layout, order)

    return jobs.work(argv, Order, work)


def check(layout: Layout, order: Order) -> Outcome:
    """Check the toolkit and the kernels. Only a pass is remembered."""
    toolkit.check(order.toolkit)
    release = store.Release(layout.releases / order.id)
    package = next(release.venv.glob("lib/python3*/site-packages/vllm"))
    # A trap loads like any other kernel.
    gemms = {fatbin.BLOCK_GEMM, fatbin.OTHER_GEMM}.intersection(order.families)
    trapped = (family for code in fatbin.in_release(package) for family in code.traps(order.capability))
    if gemms and (traps := sorted(gemms.intersection(trapped))):
        return Outcome(traps=traps)
    command = layout.command("_releases.load_kernels", str(package), *order.families)
    done = proc.run(command, check=False, timeout=_PATIENCE, env=_AT_ONCE)
    if "out of memory" in done.stdout + done.stderr:  # a running server must not block its own upgrade
        return Outcome(skipped_because="the GPU has no memory free")
    if done.returncode:
        raise SparkError(
            f"The driver could not be asked to load vLLM's kernels: {done.stderr.strip()[-600:] or done.returncode}\n"
            "Check the driver with --tags doctor. If spark_cuda_compat is set, try without it."
        )
    if not (refused := json.loads(done.stdout)):
        records.save(release.kernels, store.LoadedKernels(order.driver, order.families, order.toolkit), store.FORMAT)
    return Outcome(refused=refused)
