"""A benchmark's figures beside what they should be."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils._nccl.stored_proof import StoredProof
from ...module_utils._runtime.bench_agent import Wait
from ...module_utils._runtime.bench_rows import Row
from ...module_utils._schema.deployment import Task

FORMAT = 2
# Of the published speed. Owners' figures for one model spread about this far.
_NEAR_PUBLISHED = 0.75
# Of the memory ceiling. Dense models come close to it, and mixtures of experts to a third or so.
_NEAR_CEILING = 0.25


@dataclass(frozen=True)
class NodeReport:
    proof: StoredProof | None
    fabric: list[str]


@dataclass(frozen=True)
class Report:
    """As sparks-bench.json has it. The ceiling and the published figure are without speculation."""

    date: str
    model: str
    rows: list[Row]
    input_tokens: int
    output_tokens: int
    ceiling_tokens_per_second: float | None
    published_tokens_per_second: float | None
    published_note: str
    arguments: list[str]
    nodes: dict[str, NodeReport]
    versions: dict[str, str]
    verdict: str
    format: int = FORMAT
    time: str = ""
    sets: list[Row] = field(default_factory=list)
    documents: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    speculative_ceiling_tokens_per_second: float | None = None
    waits: list[Wait] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)  # of a speed that is far below what it should be

    @property
    def task(self) -> Task:
        return _task(self.rows)

    @property
    def when(self) -> str:
        return f"{self.date} {self.time}".strip()


def _task(rows: Sequence[Row]) -> Task:
    return rows[0].task if rows else Task.GENERATE


def one_stream(rows: Sequence[Row], sets: Sequence[Row]) -> float:
    """Tokens a second, or zero."""
    speeds = [sample.decode_speed for row in sets for sample in row.samples if sample.decode_speed]
    alone = (row.stream_tokens_per_second for row in rows if row.concurrency == 1)
    return next(alone, round(statistics.median(speeds or [0]), 1))


def is_far_below(speed: float, published: float | None, ceiling: float | None) -> bool:
    return 0 < speed < (_NEAR_PUBLISHED * published if published else _NEAR_CEILING * (ceiling or 0))


def verdict(
    rows: Sequence[Row],
    published: float | None,
    ceiling: float | None,
    *,
    sets: Sequence[Row] = (),
    documents: Sequence[Row] = (),
    waits: Sequence[Wait] = (),
) -> str:
    # The mix at one stream is the sets' requests over again.
    distinct = [*(row for row in rows if row.concurrency > 1 or not sets), *sets, *documents]
    if failed := sum(row.failed for row in distinct) + sum(not wait.whole_ms for wait in waits):
        return f"This is not as it should be: {failed} requests failed. Run --tags doctor."
    if _task(rows) is not Task.GENERATE:
        best = max(rows, key=lambda row: row.requests_per_second)
        return (
            f"Every request was answered, at best {best.requests_per_second:g} a second with {best.concurrency} at "
            "once. There is no ceiling or published figure to judge that by."
        )
    if not (single := one_stream(rows, sets)):
        return "Every request was answered, but too briefly for a speed. Use prompts that draw longer answers."
    if not (reference := published or ceiling):
        return (
            f"Every request was answered, and one stream gets {single:g} tokens/s. There is no ceiling or published "
            "figure for this set-up to judge that by."
        )
    speculates = any(row.acceptance_rate is not None for row in distinct)
    share = single / reference
    what = (
        f"the {reference:g} that owners report"
        if published
        else f"the ceiling of {reference:g} that memory bandwidth sets"
    )
    part = f"{share:.1f} times" if share >= 1.1 else f"{share:.0%} of"
    said = f"one stream gets {single:g} tokens/s, {part} {what}{' without speculation' if speculates else ''}"
    if is_far_below(single, published, ceiling):
        return f"This is slower than it should be: {said}. Run --tags doctor." + (
            " Speculation can lose, so measure with spark_speculation=off too." if speculates else ""
        )
    if speculates and published and share < 1:
        return f"Speculation may not pay here: {said}. Measure with spark_speculation=off, or run --tags tune."
    return f"This is as it should be: {said}."
