"""The states of a release on one node. Root starts and follows the unprivileged jobs, and moves `current`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from .._core import jobs, records, systemd
from .._core.call import Call, Result
from .._core.layout import RUN_DIR
from .._deploy.store import setups_in_use
from .._releases import store
from .._releases.recipe import ReleaseJobResult, ReleaseOrder
from .._transfer import manifest

State = Literal["built", "installed", "checked", "imported", "current"]
_JOBS = {"installed": "_releases.install", "checked": "_releases.kernel_check", "imported": "_releases.model_check"}
_CHECKOUT = RUN_DIR / "checkout"


@dataclass(frozen=True)
class ReleaseStep:
    """The state that a release is to have. `env` and `memory`, a cap in bytes, are the job's."""

    state: State
    order: ReleaseOrder
    env: dict[str, str] = field(default_factory=dict)
    memory: int = 0
    keep: int = 1


@dataclass(frozen=True)
class Activated(Result):
    """What making a release current did. `left` has why each old one that is still there could not be removed."""

    pruned: list[str]
    left: list[str]


def apply(call: Call, wanted: ReleaseStep) -> ReleaseJobResult | Activated:
    if wanted.state == "built":
        return _build(call, wanted)
    if wanted.state == "current":
        return _activate(call, wanted)
    return _follow(call, wanted, _JOBS[wanted.state], {})


def _build(call: Call, wanted: ReleaseStep) -> ReleaseJobResult:
    order = wanted.order
    release = store.Release(call.layout.releases / order.id)
    origin = records.load(release.origin, store.Origin, store.FORMAT)
    if origin and manifest.is_whole(release.wheels):
        return ReleaseJobResult(contents=origin.contents)
    address, properties = order.recipe.repo if order.recipe else "", {}
    if address.startswith("/"):
        # A read-only view: it cannot change the checkout, and it passes a home that the account cannot enter.
        folder = str(Path(address).resolve()).replace("\\", "\\\\").replace('"', '\\"')
        address, properties = str(_CHECKOUT), {"BindReadOnlyPaths": f'"{folder}":{_CHECKOUT}'}
    return _follow(call, replace(wanted, order=replace(order, address=address)), "_releases.make", properties)


def _activate(call: Call, wanted: ReleaseStep) -> Activated:
    changed = store.make_current(call.layout, wanted.order.id)
    if systemd.is_running(jobs.unit_name(store.JOB)):  # left by an earlier run, and its files are not old ones
        return Activated([], [], changed=changed)
    served = {setup.release for setup in setups_in_use(call.layout)}
    return Activated(*store.prune(call.layout, wanted.keep, served), changed=changed)


def _follow(call: Call, wanted: ReleaseStep, program: str, properties: dict[str, str]) -> ReleaseJobResult:
    limits = {
        "MemoryMax": str(wanted.memory),
        "MemorySwapMax": "0",
        "OOMScoreAdjust": "1000",
        "OOMPolicy": "continue",  # so that the job outlives a killed compiler, and says what happened
        "Nice": "10",
    }
    return jobs.follow(
        call, store.JOB, program, wanted.order, ReleaseJobResult, env=wanted.env, properties=limits | properties
    )
