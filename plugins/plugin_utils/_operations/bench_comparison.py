"""A result beside the latest earlier one that was asked the same."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from ...module_utils._core import command_line
from ...module_utils._runtime.bench_rows import Row
from ...module_utils._runtime.bench_runs import Sample
from ...module_utils._schema.deployment import Task
from .bench import Report

# A change counts if it is this large, and if this share of the requests went the same way.
_LEAST_CHANGE = 0.03
_AGREEING = 0.9
_DECODE, _OVERALL, _PREFILL = attrgetter("decode_speed"), attrgetter("overall_speed"), attrgetter("prefill_speed")


@dataclass(frozen=True)
class Change:
    """One figure before and after. Of `requests` that both results timed, `agreeing` moved as the figure did."""

    name: str
    before: float
    after: float
    agreeing: int
    requests: int

    @property
    def share(self) -> float:
        return self.after / self.before - 1

    @property
    def verdict(self) -> str:
        if not self.requests:
            return ""
        if abs(self.share) < _LEAST_CHANGE:
            return "about the same"
        said = f"{'faster' if self.share > 0 else 'slower'} in {self.agreeing} of {self.requests} requests"
        return said if self.agreeing >= _AGREEING * self.requests else f"unclear: {said}"


@dataclass(frozen=True)
class Difference:
    """A flag, variable or version that differs. None stands for a flag that is absent."""

    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Comparison:
    """Two results side by side. `left_out` names the figures that were asked otherwise, or had failed requests."""

    before: Report
    changes: list[Change]
    left_out: list[str]
    differences: list[Difference]


@dataclass(frozen=True)
class _Figure:
    name: str
    row: Row
    value: float
    of_request: Callable[[Sample], float]


def _figures(report: Report) -> Iterator[_Figure]:
    for row in report.sets:
        yield _Figure(f"{row.name}, one stream", row, row.stream_tokens_per_second, _DECODE)
    for row in report.rows:
        value = row.tokens_per_second if row.task is Task.GENERATE else row.requests_per_second
        yield _Figure(f"all of {row.concurrency} at once", row, value, _OVERALL)
    for row in report.documents:
        yield _Figure(f"prefill of {row.name}", row, row.prefill_tokens_per_second, _PREFILL)


def is_alike(old: Row, new: Row) -> bool:
    return bool(old.workload) and old.workload == new.workload and not (old.failed or new.failed)


def _change(before: Report, new: _Figure) -> Change | None:
    alike = (old for old in _figures(before) if old.of_request is new.of_request and is_alike(old.row, new.row))
    if not (old := next(alike, None)) or not (old.value and new.value):
        return None
    pairs = zip(map(old.of_request, old.row.samples), map(new.of_request, new.row.samples), strict=False)
    moves = [now - then for then, now in pairs if then and now]
    agreeing = sum(move * (new.value - old.value) > 0 for move in moves)
    return Change(new.name, old.value, new.value, agreeing, len(moves))


def compare(report: Report, earlier: Sequence[Report]) -> Comparison | None:
    """Return the comparison with the latest result that allows one. `earlier` has the newest first."""
    for before in (one for one in earlier if one.model == report.model):
        found = [(figure.name, _change(before, figure)) for figure in _figures(report)]
        if changes := [change for _, change in found if change]:
            left_out = [name for name, change in found if not change]
            return Comparison(before, changes, left_out, _differences(before, report))
    return None


def obstacle(report: Report, before: Report) -> str:
    """Return why two results have nothing to compare."""
    if before.model != report.model:
        return f"it is of {before.model}"
    if before.format == 1:
        return "it was measured with random tokens, by an earlier release"
    if before.output_tokens != report.output_tokens:
        return f"its answers had up to {before.output_tokens} tokens, and these {report.output_tokens}"
    for one, whose in ((before, "its"), (report, "this run's")):
        if any(figure.row.failed for figure in _figures(one)):
            return f"some of {whose} requests failed"
    return "it had other prompts, lengths or numbers at once"


def _differences(before: Report, after: Report) -> list[Difference]:
    old, new = (
        {**command_line.values(one.arguments), **one.variables, "nodes": ", ".join(one.nodes), **one.versions}
        for one in (before, after)
    )
    return [Difference(name, old.get(name), new.get(name)) for name in {**old, **new} if old.get(name) != new.get(name)]
