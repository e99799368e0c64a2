"""The states of a deployment on one node: stored, drained, started, stopped and removed."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from .._core import account, files, jobs, proc, systemd
from .._core.call import Call, Pending, Result
from .._core.errors import SparkError
from .._core.layout import Layout
from .._core.safe_text import secrets_in
from .._deploy import format_1, managed, presence, secrets, status, store, switch, trials, units
from .._deploy.managed import File, FileSet
from .._deploy.presence import DeploymentContents
from .._deploy.store import Deployment
from .._schema.deployment import Policy
from .._schema.gateway import PHASE_POLL_S
from .._schema.status import Drain, Phase, Service

State = Literal["present", "drained", "started", "stopped", "absent"]
_TRANSIENT_UNITS = Path("/run/systemd/transient")


@dataclass(frozen=True)
class DeploymentRequest:
    """The state that a deployment is to have.

    `present` takes `contents`, and compares `setup_id` with `fallback`. `started` takes all but `contents`. `stopped`
    also migrates what 0.1.0 has stored, and has those set-ups listen on `backend_port`.
    """

    name: str
    state: State
    contents: DeploymentContents = field(default_factory=DeploymentContents)
    setup_id: str = ""
    fallback: str = ""
    ray_only: bool = False
    keep_ray: bool = False
    is_rollback: bool = False
    displaced: dict[str, list[str]] = field(default_factory=dict)
    backend_port: int = 28000


@dataclass(frozen=True)
class DeploymentResult(Result):
    """What was done to a deployment. `since` is when the old services had ended, by this node's clock."""

    since: float = 0
    before: str = ""
    after: str = ""
    differences: list[str] = field(default_factory=list)


def apply(call: Call, wanted: DeploymentRequest) -> DeploymentResult:
    work = {"present": _store, "drained": _drain, "started": _start, "stopped": _stop, "absent": _remove}[wanted.state]
    applied = work(Deployment(call.layout, wanted.name), wanted, call.check_mode)
    return replace(applied, **vars(managed.result(call, applied.diff)))


def _store(deployment: Deployment, wanted: DeploymentRequest, check_mode: bool) -> DeploymentResult:
    if wanted.contents.setup and not check_mode:
        setups = (wanted.contents.setup, *deployment.setups().values())
        secrets.remember(deployment.layout, [secret for one in setups for secret in secrets_in(one.env)])
    diff = presence.ensure(deployment, wanted.contents, check_mode=check_mode)
    stored = deployment.setups()
    new, old = wanted.contents.setup or stored.get(wanted.setup_id), stored.get(wanted.fallback)
    return DeploymentResult(
        diff=diff,
        before=switch.describe(units.running_setup(deployment)) if new else "",
        after=switch.describe(new),
        differences=list(switch.differences(old, new)) if old and new else [],
    )


def _drain(deployment: Deployment, wanted: DeploymentRequest, check_mode: bool) -> DeploymentResult:
    if not check_mode:
        _wait_for_requests(deployment)
    return DeploymentResult()


def _start(deployment: Deployment, wanted: DeploymentRequest, check_mode: bool) -> DeploymentResult:
    """Begin a switch. From the moment that the slots are written, the nodes end it by themselves."""
    running = status.read(deployment, Service.VLLM) or status.read(deployment, Service.RAY)
    before = f"running the set-up {running.setup}" if running else "stopped"
    diff = managed.change(" and ".join(deployment.units), before, f"started anew on the set-up {wanted.setup_id}")
    if check_mode:
        return DeploymentResult(diff=diff)
    if not (setup := deployment.setup(wanted.setup_id)):
        raise SparkError(f"The set-up {wanted.setup_id} is not stored here. Run site.yml without tags.")
    for name in (deployment.name, *wanted.displaced):
        _end_tune(Deployment(deployment.layout, name))
    vllm, ray = deployment.units
    running_ray = status.read(deployment, Service.RAY)
    keep_ray = wanted.keep_ray and running_ray and running_ray.setup == setup.id
    if wanted.ray_only:
        units.stop(vllm)
    systemd.ctl("enable", ray, *([] if wanted.ray_only else [vllm]))
    switch.begin(
        deployment,
        setup,
        fallback=wanted.fallback,
        ray_only=wanted.ray_only,
        is_trial=False,
        is_rollback=wanted.is_rollback,
        displaced=wanted.displaced,
    )
    systemd.ctl("restart", *([] if keep_ray else [ray]), *([] if wanted.ray_only else [vllm]))
    since = time.time()
    _prune_runtimes(deployment.layout)
    return DeploymentResult(since, diff=diff)


def _end_tune(deployment: Deployment) -> None:
    """End a tune that runs. What it has measured stays, for the next one to go on from."""
    if trials.is_tuning(deployment):
        systemd.ctl("stop", jobs.unit_name(trials.job_name(deployment)))
        switch.end_trial(deployment)
    trials.remove(deployment)


def _prune_runtimes(layout: Layout) -> None:
    """Keep those that a set-up, a unit or a job names. A job that waits for its timer is only a transient unit."""
    users = [path for folder in (units.FOLDER, _TRANSIENT_UNITS) for path in folder.glob("spark-*.service")]
    users += Path("/proc").glob("[0-9]*/cmdline")
    stored = (setup.runtime for deployment in store.deployments(layout) for setup in deployment.setups().values())
    named = "\n".join([str(layout.runtime), *stored, *map(files.read, users)])
    for path in layout.runtimes.glob("*.pyz"):
        if str(path) not in named:
            path.unlink()


def _stop(deployment: Deployment, wanted: DeploymentRequest, check_mode: bool) -> DeploymentResult:
    if not check_mode:
        _end_tune(deployment)
    diff = managed.stop(*deployment.units, check_mode=check_mode)
    if not check_mode:
        with suppress(SparkError, OSError):  # damaged slots or a full disk must not fail a stop
            if (last := deployment.slots().switch).displaced:
                switch.forget_displaced(deployment, last.began)
        status.clear_restarts(deployment)
        units.load_firewall(deployment.layout, {})
    return DeploymentResult(diff=diff + format_1.migrate(deployment, wanted.backend_port, check_mode=check_mode))


def _remove(deployment: Deployment, wanted: DeploymentRequest, check_mode: bool) -> DeploymentResult:
    """Stop the deployment, and remove its units and its folder. Its model and its logs stay."""
    diff = _stop(deployment, wanted, check_mode).diff
    stored = [*sorted(deployment.folder.rglob("*.json")), deployment.folder]
    diff += FileSet(list(map(File.absent, stored)), dict.fromkeys(deployment.units, "")).write(check_mode=check_mode)
    if not check_mode:
        account.remove_folder(deployment.status_folder)
    return DeploymentResult(diff=diff)


_HOLDS_S = 60  # until the run has stopped it
_GATEWAY_NOTICES_S = PHASE_POLL_S + 1.5
_FOLLOW_S = 10


def _wait_for_requests(deployment: Deployment) -> None:
    """Have the gateway send no more requests, and return once none is open, or the time is up."""
    running, setup = status.read(deployment, Service.VLLM), units.running_setup(deployment)
    if not (running and setup and running.phase is Phase.SERVING and setup.rank == 0):
        return
    now, earlier = time.time(), status.drain(deployment)
    began = earlier.began if earlier and earlier.holds_for(running.pid, now) else now
    limit = (deployment.policy() or Policy()).drain_seconds
    status.save_drain(deployment, Drain(running.pid, began, now + _HOLDS_S))
    time.sleep(_GATEWAY_NOTICES_S)
    while (requests := _connections(setup.api_port)) and time.time() - began < limit:
        if time.time() - now > _FOLLOW_S:
            raise Pending(f"{deployment.name} finishes {requests} open requests")
        time.sleep(0.25)


def _connections(port: int) -> int:
    """Return how many connections the port has. The gateway opens one for each request."""
    return len(proc.run(["ss", "-Htn", "state", "established", f"sport = :{port}"]).stdout.splitlines())
