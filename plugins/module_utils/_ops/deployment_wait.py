"""Follows a start on its leader, until it serves or has failed."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

from .._core import codec, systemd
from .._core.call import Call, Pending, Result
from .._core.redact import redact_all, secrets_in
from .._deploy import activity, secrets, status
from .._deploy.store import Deployment
from .._schema.deployment import Failure, Policy
from .._schema.status import Phase, Service, Status
from .._transfer.progress import duration

_FOLLOW_S = 10
_POLL_S = 0.2


@dataclass(frozen=True)
class Awaited:
    """The start to wait for.

    `restarts` is how many there had been when the run looked, and `retries` how many safer choices it knows of.
    """

    name: str
    setup_id: str
    ray_only: bool = False
    restarts: int = 0
    retries: int = 0


@dataclass(frozen=True)
class Outcome(Result):
    """How a start stands: it has `shown` that it works, has a `failure`, or goes on with `notes` of safer choices."""

    shown: str = ""
    warning: str = ""
    failure: Failure | None = None
    notes: list[str] = field(default_factory=list)


def wait(call: Call, awaited: Awaited) -> Outcome:
    deployment = Deployment(call.layout, awaited.name)
    service = Service.RAY if awaited.ray_only else Service.VLLM
    deadline = time.monotonic() + _FOLLOW_S
    while True:
        running = status.read(deployment, service)
        running = running if running and running.setup in ("", awaited.setup_id) else None
        if outcome := _outcome(deployment, awaited, running):
            held, setup = secrets.load(call.layout), deployment.setup(awaited.setup_id)
            known = [held.key, held.token, *secrets_in(setup.env if setup else {})]
            return codec.decode(Outcome, redact_all(codec.encode(outcome), known))
        if time.monotonic() > deadline:
            unit = deployment.unit(service)
            if not running and not systemd.is_running(unit):
                return Outcome(failure=Failure(f"{unit} does not run ({systemd.show(unit)[unit]['Result']})."))
            raise Pending(_progress(deployment, running) if running else "starting the services")
        time.sleep(_POLL_S)


def _progress(deployment: Deployment, running: Status) -> str:
    if running.phase is Phase.PROVING:
        return f"proving that it answers{': ' if running.detail else ''}{running.detail}"
    if running.phase is not Phase.LOADING or not (setup := deployment.setup(running.setup)):
        return f"{running.phase.value} {running.detail}".strip()
    if not (last := activity.last_load_seconds(deployment, setup.model)):
        return f"{running.detail} (no earlier start tells how long it takes)"
    left = last - (time.time() - running.since)
    estimate = f"about {duration(left)} left, going by the last start" if left > 1 else "slower than the last start"
    return f"{running.detail} ({estimate})"


def _outcome(deployment: Deployment, awaited: Awaited, running: Status | None) -> Outcome | None:
    slots, restarts = deployment.slots(), status.restarts(deployment)
    is_own = slots.switch.setup == awaited.setup_id
    outcome = Outcome(notes=slots.switch.retries[awaited.retries :] if is_own else [])
    if running and running.phase in (Phase.SERVING, Phase.FORMED):
        return replace(outcome, shown=running.detail, warning=running.warning)
    if is_own and slots.switch.failure:
        return replace(outcome, failure=slots.switch.failure)
    if restarts.total > awaited.restarts and restarts.counted and not awaited.ray_only:
        return replace(outcome, failure=restarts.failure)
    # Where it can go back, the node itself ends the switch.
    if running and not slots.can_go_back:
        limit = (deployment.policy() or Policy()).wait_seconds
        if running.phase is Phase.FAILED:
            return replace(outcome, failure=Failure(running.detail))
        if running.phase is Phase.WAITING and time.time() - running.since > limit:
            return replace(outcome, failure=Failure(f"It waited {limit} s in vain {running.detail}."))
    return outcome if outcome.notes else None
