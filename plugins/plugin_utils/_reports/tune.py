"""A tune's result, as sparks-tune.json has it."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from ...module_utils._ops.tune import Account
from ...module_utils._schema.tuning import Goal, Trial, Verdict
from ...module_utils._tune.record import Order


@dataclass(frozen=True)
class TrialReport:
    """`changes` has the options in which it differs from the present set-up. `rounds` are in tokens a second.

    `other_tokens_per_second` is at a long context, or on short prompts if the goal is `agents`.
    """

    changes: list[str]
    flags: dict[str, Any]
    executor: str
    verdict: Verdict
    tokens_per_second: float | None
    rounds: list[float]
    acceptance: float | None
    start_seconds: float
    is_repeat: bool
    note: str
    other_tokens_per_second: float | None = None


@dataclass(frozen=True)
class Winner:
    """The speeds are those of the repeat."""

    changes: list[str]
    description: str
    flags: dict[str, Any]
    executor: str
    tokens_per_second: float
    present_tokens_per_second: float
    speedup: float


@dataclass(frozen=True)
class Report:
    """With no `winner`, the present set-up stays. A round has so many `requests`."""

    date: str
    model: str
    release: str
    hosts: list[str]
    gpu: str
    goal: Goal
    concurrency: int
    prompts: list[str]
    requests: int
    output_tokens: int
    minutes: float
    trials: list[TrialReport]
    winner: Winner | None
    why: str
    untried: list[str]
    format: int = 1
    context_tokens: int = 0


def of(account: Account, gpu: str) -> Report:
    order, ending = account.order, account.ending
    assert order
    assert ending
    return Report(
        date=time.strftime("%Y-%m-%d"),
        model=order.scope.model,
        release=order.scope.release,
        hosts=order.scope.hosts,
        gpu=gpu,
        goal=order.goal,
        concurrency=order.concurrency,
        prompts=[group.name for group in order.prompts],
        requests=account.requests,
        output_tokens=account.answer_tokens,
        context_tokens=account.context_tokens,
        minutes=round(ending.seconds / 60, 1),
        trials=[_trial(order, trial) for trial in account.trials],
        winner=_winner(order, *account.trials[-2:]) if ending.winner else None,
        why=ending.why,
        untried=ending.untried,
    )


def _changes(order: Order, trial: Trial) -> list[str]:
    return [name for name in trial.candidate.choices.values() if name not in order.present.choices.values()]


def _trial(order: Order, trial: Trial) -> TrialReport:
    return TrialReport(
        changes=_changes(order, trial),
        flags=trial.candidate.flags,
        executor=trial.candidate.executor,
        verdict=trial.verdict,
        tokens_per_second=trial.speed or None,
        rounds=trial.speeds,
        acceptance=trial.acceptance,
        start_seconds=trial.start_seconds,
        is_repeat=trial.is_repeat,
        note=trial.note,
        other_tokens_per_second=trial.other_speed,
    )


def _winner(order: Order, present: Trial, best: Trial) -> Winner:
    changes = _changes(order, best)
    return Winner(
        changes=changes,
        description=", ".join(option.description for option in order.options if option.name in changes),
        flags=best.candidate.flags,
        executor=best.candidate.executor,
        tokens_per_second=best.speed,
        present_tokens_per_second=present.speed,
        speedup=round(best.speed / present.speed, 2),
    )
