"""Around a deployment's start: has vLLM's own parser read the command line, follows the start, and reads its log."""

from __future__ import annotations

import inspect
import time
from dataclasses import dataclass, field, replace

from .._core import codec, proc, systemd
from .._core.call import Call, Pending, Result
from .._core.errors import SparkError
from .._core.safe_text import redact, redact_all, secrets_in
from .._deploy import activity, secrets, status, store
from .._deploy.store import Deployment
from .._runtime import parse_arguments
from .._runtime.commands import Rank
from .._schema.deployment import DEFAULT, Failure, Policy, Setup
from .._schema.status import Phase, Service, Status
from .._transfer.progress import duration

_PATIENCE_S = 300


@dataclass(frozen=True)
class ProposedSetup:
    name: str
    setup: Setup


@dataclass(frozen=True)
class Parsed(Result):
    """The result of a command line that was not refused.

    `skipped_because` is set where the parser could not be asked, which must not block a change.
    """

    skipped_because: str = ""


def check_arguments(call: Call, proposed: ProposedSetup) -> Parsed:
    """Raise if vLLM's parser refuses the command line. The old server goes on serving meanwhile."""
    setup = proposed.setup
    store.place_files(call.layout, setup)
    address = setup.nodes[0].address or "127.0.0.1"
    rank = Rank(Deployment(call.layout, proposed.name), setup, address, address)
    script = [f"{setup.venv}/bin/python", "-c", inspect.getsource(parse_arguments), *rank.vllm()[1:]]
    done = proc.run(
        script, check=False, timeout=_PATIENCE_S, env=rank.vllm_environment, cwd=call.layout.home, user=call.layout.user
    )
    said = redact(done.stderr, secrets_in(setup.env)).strip()
    if done.returncode == parse_arguments.REFUSED:
        where = "vllm_serve_args" if setup.entry == DEFAULT else f"the args of {setup.entry} in spark_models"
        raise SparkError(
            f"[flag-refused] vLLM refuses the command line: {said.partition(': error: ')[2] or said}\n"
            f"Correct {where}. The running server was not touched."
        )
    return Parsed((said.splitlines() or [f"status {done.returncode}"])[-1] if done.returncode else "")


_FOLLOW_S = 10
_POLL_S = 0.2


@dataclass(frozen=True)
class AwaitedStart:
    """The start to wait for.

    `restarts` is how many there had been when the run looked, and `retries` how many safer choices it knows of.
    """

    name: str
    setup_id: str
    ray_only: bool = False
    restarts: int = 0
    retries: int = 0


@dataclass(frozen=True)
class StartResult(Result):
    """How a start stands: it has `shown` that it works, has a `failure`, or goes on with `notes` of safer choices."""

    shown: str = ""
    warning: str = ""
    failure: Failure | None = None
    notes: list[str] = field(default_factory=list)


def wait(call: Call, awaited: AwaitedStart) -> StartResult:
    deployment = Deployment(call.layout, awaited.name)
    service = Service.RAY if awaited.ray_only else Service.VLLM
    deadline = time.monotonic() + _FOLLOW_S
    while True:
        running = status.read(deployment, service)
        running = running if running and running.setup in ("", awaited.setup_id) else None
        if outcome := _outcome(deployment, awaited, running):
            held, setup = secrets.load(call.layout), deployment.setup(awaited.setup_id)
            known = [held.key, held.token, *secrets_in(setup.env if setup else {})]
            return codec.decode(StartResult, redact_all(codec.encode(outcome), known))
        if time.monotonic() > deadline:
            unit = deployment.unit(service)
            if not running and not systemd.is_running(unit):
                return StartResult(failure=Failure(f"{unit} does not run ({systemd.show(unit)[unit]['Result']})."))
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


def _outcome(deployment: Deployment, awaited: AwaitedStart, running: Status | None) -> StartResult | None:
    slots, restarts = deployment.slots(), status.restarts(deployment)
    is_own = slots.switch.setup == awaited.setup_id
    outcome = StartResult(notes=slots.switch.retries[awaited.retries :] if is_own else [])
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


_LONGEST = 1 << 19


@dataclass(frozen=True)
class LogRequest:
    name: str
    since: float


@dataclass(frozen=True)
class Logged(Result):
    """A deployment's log on one node. `waits` has what its services are held up by now."""

    text: str = ""
    waits: list[str] = field(default_factory=list)


def read_log(call: Call, span: LogRequest) -> Logged:
    deployment, held = Deployment(call.layout, span.name), secrets.load(call.layout)
    known = [held.key, held.token, *(one for setup in deployment.setups().values() for one in secrets_in(setup.env))]
    text = systemd.journal(*deployment.units, since=f"@{span.since:.3f}", with_systemds=False)
    running = filter(None, (status.read(deployment, service) for service in Service))
    waits = [f"{one.phase.value} {one.detail}" for one in running if one.phase in (Phase.WAITING, Phase.FAILED)]
    return Logged(redact(text[-_LONGEST:], known), waits)
