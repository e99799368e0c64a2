"""What the module does, as root: start and follow the unprivileged jobs, and move `current`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._core import files, jobs, systemd
from .._core.layout import RUN_DIR
from .._core.step import Step
from .._transfer import manifest
from . import store

_CHECKOUT = RUN_DIR / "checkout"


def make(step: Step) -> dict[str, Any]:
    spec = step.params["spec"]
    release = store.Release(step.layout.releases / spec["id"])
    origin = files.load_record(release.origin, store.FORMAT)
    if origin and manifest.is_whole(release.wheels):
        return {"changed": False, "contents": origin["contents"]}
    address, properties = spec["recipe"]["repo"], {}
    if address.startswith("/"):
        # A read-only view: it cannot change the checkout, and it passes a home that the account cannot enter.
        folder = str(Path(address).resolve()).replace("\\", "\\\\").replace('"', '\\"')
        address, properties = str(_CHECKOUT), {"BindReadOnlyPaths": f'"{folder}":{_CHECKOUT}'}
    return _follow(step, "_build.make", {**spec, "address": address}, properties)


def install(step: Step) -> dict[str, Any]:
    return _follow(step, "_build.install", step.params["spec"], {})


def check_kernels(step: Step) -> dict[str, Any]:
    return _follow(step, "_build.kernel_check", step.params["spec"], {})


def activate(step: Step) -> dict[str, Any]:
    spec = step.params["spec"]
    changed = store.switch(step.layout, spec["id"])
    building = systemd.is_running(jobs.unit_name(store.JOB))  # left by an earlier run, and its files are not old ones
    return {"changed": changed, "pruned": [] if building else store.prune(step.layout, spec["keep"])}


def _follow(step: Step, program: str, spec: dict[str, Any], properties: dict[str, str]) -> dict[str, Any]:
    limits = {
        "MemoryMax": str(step.params["memory"]),
        "MemorySwapMax": "0",
        "OOMScoreAdjust": "1000",
        "OOMPolicy": "continue",  # so that the job outlives a killed compiler, and says what happened
        "Nice": "10",
    }
    return jobs.follow(step, store.JOB, program, spec, env=step.params["env"], properties={**limits, **properties})


STEPS = {"make": make, "install": install, "check_kernels": check_kernels, "activate": activate}
