"""The report of a tune, and how it reads."""

from __future__ import annotations

import json
import math
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...module_utils._ops.tune import TuneProgress
from ...module_utils._schema.deployment import DEFAULT
from ...module_utils._schema.tuning import Goal, Trial, Verdict
from ...module_utils._tune import stage, tuner
from ...module_utils._tune.record import TuneOrder
from .._config import flags
from .._core import wording
from .._deployments.tuning import TunePlan


@dataclass(frozen=True)
class TrialReport:
    """One trial. `changes` has the options that differ from the present set-up. `rounds` are in tokens a second.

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
    """The trial that now serves, with the speeds of its repeat."""

    changes: list[str]
    description: str
    flags: dict[str, Any]
    executor: str
    tokens_per_second: float
    present_tokens_per_second: float
    speedup: float


@dataclass(frozen=True)
class TuneReport:
    """A tune's result. With no `winner`, the present set-up stays. A round has so many `requests`."""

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


def of(account: TuneProgress, gpu: str) -> TuneReport:
    order, ending = account.order, account.ending
    assert order
    assert ending
    return TuneReport(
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


def _changes(order: TuneOrder, trial: Trial) -> list[str]:
    return [name for name in trial.candidate.choices.values() if name not in order.present.choices.values()]


def _trial(order: TuneOrder, trial: Trial) -> TrialReport:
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


def _winner(order: TuneOrder, present: Trial, best: Trial) -> Winner:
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


_GOALS = {"stream": "one stream", "throughput": "throughput", "agents": "agents"}
_LONGEST_NOTE = 300


def announcement(name: str, tune: TunePlan, so_far: TuneProgress) -> str:
    order = tune.order
    assert order
    if so_far.ending:
        return f"The last tune of {name} ended after its run had gone. Here is its result."
    end = time.strftime("%H:%M", time.localtime(time.time() + order.seconds))
    away = f"{', '.join(tune.others)} serves meanwhile" if tune.others else "The model answers no client meanwhile"
    lines = [f"Tuning {name} for {_GOALS[order.goal]} takes up to {order.seconds / 60:.0f} min, until {end}. {away}."]
    if tune.load_seconds:
        start = tune.load_seconds + stage.BESIDE_LOADING_S
        fit = max(tuner.trials_in(order.seconds, start), 1)
        lines.append(
            f"The last start took about {math.ceil(start / 60)} min, which leaves time for about {fit} trials."
        )
    tried = {name for trial in so_far.trials for name in trial.candidate.choices.values()}
    if so_far.trials[1:]:
        lines.append(f"It goes on from the {len(so_far.trials) - 1} trials of the last tune.")
    passed = {*tried, *order.present.choices.values()}
    lines.append(f"Most promising first: {', '.join(one.name for one in order.options if one.name not in passed)}.")
    lines.append("It goes on if this run is cut off. --tags tune then follows it again, and --tags restart ends it.")
    return "\n".join(lines)


def markdown(report: TuneReport, entry: str) -> str:
    winner, rounds = report.winner, f"{tuner.ROUNDS} rounds, or {tuner.REPEAT_ROUNDS} in a repeat"
    requests = wording.count(report.requests, "request")
    other = "On short prompts" if report.goal == "agents" else "At a long context"
    head = ("Trial", "Tokens/s", "Spread", other, "Drafts accepted", "Start", "Result")
    outcome = "The present set-up stays."
    if winner:
        speeds = f"{winner.tokens_per_second:.1f} tokens/s against {winner.present_tokens_per_second:.1f}"
        outcome = f"The winner now serves: {winner.description}. It is {winner.speedup:g} times as fast, {speeds}."
    lines = [
        f"# {report.model} on {len(report.hosts)} x {report.gpu}, tuned for {_GOALS[report.goal]}",
        "",
        f"{outcome} {report.why}",
        "",
        *wording.markdown_table([head, *map(_cells, report.trials)], right=range(1, 6)),
        "",
        *(f"- {_name(trial)}: {_inline(trial.note)}" for trial in report.trials if trial.note),
    ]
    if report.untried:
        lines.append(f"- No time was left for {', '.join(report.untried)}. Run --tags tune again to go on.")
    lines += [
        f"- Method: the median of up to {rounds}, after a warm-up. A round is {requests} "
        f"({_inline(', '.join(report.prompts))}), {report.concurrency} at once, with answers of up to "
        f"{report.output_tokens} tokens. Each trial is judged against the best before it.",
        f"- At the long context, requests follow one another after the same {report.context_tokens} tokens, which the "
        "first has to read."
        if report.context_tokens
        else "- The context is too short to measure a long one.",
        f"- Release {report.release}, {report.date}, {report.minutes:g} min",
    ]
    return "\n".join([*lines, *(_pinning(winner, entry) if winner else ()), ""])


def _name(trial: TrialReport) -> str:
    return f"{', '.join(trial.changes) or 'present'}{', again' if trial.is_repeat else ''}"


def _inline(text: str) -> str:
    """Return the text as code, so that vLLM's errors and an owner's file names stay text in the page."""
    return f"`{' '.join(text.replace('`', chr(39)).split())[:_LONGEST_NOTE]}`"


def _cells(trial: TrialReport) -> tuple[str, ...]:
    return (
        _name(trial),
        f"{trial.tokens_per_second:.1f}" if trial.tokens_per_second else "",
        f"{min(trial.rounds):.1f} to {max(trial.rounds):.1f}" if trial.rounds[1:] else "",
        f"{trial.other_tokens_per_second:.1f}" if trial.other_tokens_per_second else "",
        "" if trial.acceptance is None else f"{trial.acceptance:.0%}",
        f"{trial.start_seconds:.0f} s" if trial.start_seconds else "",
        "" if trial.verdict is Verdict.PRESENT else trial.verdict.value,
    )


def _pinning(winner: Winner, entry: str) -> Iterator[str]:
    yield ""
    if not (winner.flags or winner.executor):
        yield "That is the plan's own set-up, so there is nothing to pin."
        return
    args, executor = ("vllm_serve_args", "spark_executor") if entry == DEFAULT else ("args", "executor")
    where = "your variables" if entry == DEFAULT else "its entry of spark_models"
    yield f"Later runs keep it for this model, release and hosts. To pin it beyond them, add this to {where}:"
    yield from ("", "```yaml")
    if winner.flags:
        yield f"{args}:"
        yield from (f"  {name}: {json.dumps(value)}" for name, value in winner.flags.items())
    if winner.executor:
        yield f"{executor}: {winner.executor}"
    yield "```"
    if words := flags.parse(winner.flags).words():
        yield from ("", "As flags of `vllm serve`:", "", "```", shlex.join(words), "```")
