"""Every node's job: show that its driver loads the kernels which the model will need from a release."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .._core import files, jobs, proc
from .._core.errors import SparkError
from .._core.layout import Layout
from . import store

_PATIENCE = 900
# By default the driver puts off a kernel's load, and so its refusal, until the first launch.
_AT_ONCE = {"CUDA_MODULE_LOADING": "EAGER", "CUDA_CACHE_DISABLE": "1"}


def main(argv: Sequence[str]) -> int:
    def work(job: jobs.Job) -> dict[str, Any]:
        job.progress("loading vLLM's kernels")
        return check(job.layout, job.spec, {})

    return jobs.work(argv, work)


def check(layout: Layout, spec: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, Any]:
    """`refused` has the driver's words for each family that it does not load. Only a pass is remembered."""
    release = store.Release(layout.releases / spec["id"])
    package = next(release.venv.glob("lib/python3*/site-packages/vllm"))
    command = layout.command("_build.load_kernels", str(package), *spec["families"])
    done = proc.run(command, check=False, timeout=_PATIENCE, env={**env, **_AT_ONCE})
    if "out of memory" in done.stdout + done.stderr:  # a running server must not block its own upgrade
        return {"refused": {}, "skipped_because": "the GPU has no memory free"}
    if done.returncode:
        raise SparkError(
            f"The driver could not be asked to load vLLM's kernels: {done.stderr.strip()[-600:] or done.returncode}\n"
            "Check the driver with --tags doctor. If spark_cuda_compat is set, try without it."
        )
    if not (refused := json.loads(done.stdout)):
        files.save_record(release.kernels, {"driver": spec["driver"], "families": spec["families"]}, store.FORMAT)
    return {"refused": refused, "skipped_because": ""}
