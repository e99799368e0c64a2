"""What ends a start, and what the leader makes of it: a safer choice, a restart, or a warning that it is slow."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import replace

from .._core.errors import SparkError
from .._schema.deployment import Cause, Failure, Policy, SaferChoice, Setup, Slots
from .._schema.status import Restarts

_LONGEST_PAUSE_S = 300
_FIRST_REST_S, _LONGEST_REST_S = 3600, 7 * 86400


class Fault(SparkError):
    """Raised to end a start with this `failure`. The leader adds vLLM's own lines to it."""

    def __init__(self, reason: str, cause: Cause = Cause.OTHER, flaw: str = "") -> None:
        super().__init__(reason)
        self.failure = Failure(reason, flaw=flaw, cause=cause)


def pause_before(restarts: Restarts, policy: Policy) -> float:
    """Return the seconds between the last fault and the next start."""
    if restarts.gave_up:
        return restarts.next_try - restarts.time
    if not (restarts.consecutive and restarts.counted):
        return 0
    return float(min(policy.restart_delay_seconds * 2 ** (restarts.consecutive - 1), _LONGEST_PAUSE_S))


def after(restarts: Restarts, failure: Failure, policy: Policy) -> Restarts:
    """Return the restarts with one more.

    Many restarts in a row have forced Sparks into a power cycle, so past a limit they come ever more rarely.
    """
    is_counted = failure.cause.is_counted
    consecutive, now = restarts.consecutive + is_counted, time.time()
    counted = Restarts(restarts.switch, consecutive, restarts.total + 1, failure, is_counted, now)
    if not is_counted or consecutive <= policy.restart_limit:
        return counted
    rest = min(_FIRST_REST_S * 2 ** (consecutive - policy.restart_limit - 1), _LONGEST_REST_S)
    return replace(counted, gave_up=True, next_try=now + rest)


def safer_choices(setup: Setup, taken: Collection[str], failure: Failure, logged: Collection[str]) -> list[SaferChoice]:
    """Return those to try next. `logged` has the milestones that vLLM has passed."""
    left = [choice for choice in setup.safer_choices if choice.name not in taken]
    if failure.flaw:  # several at once, since each start keeps the clients waiting
        turn = min((choice.cures[failure.flaw] for choice in left if failure.flaw in choice.cures), default=0)
        return [choice for choice in left if choice.cures.get(failure.flaw) == turn]
    named = (choice for choice in left if any(sign in failure.lines.lower() for sign in choice.signs))
    in_its_stage = (choice for choice in left if set(choice.begins_at) & set(logged) and choice.ends_at not in logged)
    return [*named, *in_its_stage][:1]


# A proof is one short stream, and speculation alone moves its speed by a third.
_FAR_BELOW = 0.5


def slowdown_warning(setup: Setup, speed: float, last: Setup | None, slots: Slots) -> str:
    """Return a warning if this start is far slower than the last, or nothing. Another model's speed says nothing."""
    if not (last and last.model == setup.model and 0 < speed < _FAR_BELOW * slots.speed):
        return ""
    said = f"[start-slower] The proof made {speed:g} tokens/s, and"
    if last.id == setup.id:
        return f"{said} {slots.speed:g} at the last start. Run --tags doctor, and --tags bench to be sure."
    return f"{said} the last set-up's made {slots.speed:g}. --tags bench measures it, and --tags rollback goes back."
