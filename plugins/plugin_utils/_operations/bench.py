"""A benchmark's report, its verdict, the likely causes of a slow one, and its comparison with earlier ones."""

from __future__ import annotations

import json
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from ...module_utils._core import codec, command_line, records
from ...module_utils._core.errors import SparkError
from ...module_utils._host import gpu
from ...module_utils._host.gpu import Activity
from ...module_utils._nccl.stored_proof import StoredProof
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._runtime.bench import public_arguments
from ...module_utils._runtime.bench_rows import Row
from ...module_utils._runtime.bench_runs import Sample, Wait
from ...module_utils._schema.deployment import SetupSummary, Task
from .._core.wording import gib

FORMAT = 2
# Of the published speed. Owners' figures for one model spread about this far.
_NEAR_PUBLISHED = 0.75
# Of the memory ceiling. Dense models come close to it, and mixtures of experts to a third or so.
_NEAR_CEILING = 0.25

# Owners lose about 1% at the first. A busy GB10 runs near 2400 MHz, where its power cap holds it.
_HARMLESS_CAP_MHZ, _LOW_MHZ = 2200, 1800
_THROTTLES = {
    "sw_thermal_slowdown": "heat",
    "hw_thermal_slowdown": "heat",
    "hw_power_brake_slowdown": "its power supply",
}

KEPT = 20

# A change counts if it is this large, and if this share of the requests went the same way.
_LEAST_CHANGE = 0.03
_AGREEING = 0.9
_DECODE, _OVERALL, _PREFILL = attrgetter("decode_speed"), attrgetter("overall_speed"), attrgetter("prefill_speed")


@dataclass(frozen=True)
class NodeReport:
    proof: StoredProof | None
    fabric: list[str]


@dataclass(frozen=True)
class BenchReport:
    """A result, as sparks-bench.json has it. The ceiling and the published figure are without speculation."""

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
    """Return one stream's tokens a second, or zero."""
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


def likely_causes(
    setup: SetupSummary, facts: Mapping[str, NodeFacts], arguments: Sequence[str], watched: Sequence[Activity]
) -> list[str]:
    """Return a sentence with its fix for each. `watched` has samples of the first node's GPU, taken under the load."""
    first, nodes = setup.hosts[0], {host: facts[host] for host in setup.hosts if host in facts}
    busy = [now for now in watched if gpu.is_busy(now)]
    return [
        *(f"{first}: {cause}" for cause in _of_gpu(busy, nodes[first].system.clock_cap_mhz)),
        *(f"{host}: {cause}" for host, node in nodes.items() for cause in _of_node(node, len(setup.hosts) > 1)),
        *_of_setup(setup, command_line.values(arguments)),
    ]


def _of_gpu(busy: Sequence[Activity], cap: int) -> Iterator[str]:
    clock = statistics.median([now.clock_mhz for now in busy if now.clock_mhz] or [0])
    held = {why for now in busy for reason, why in _THROTTLES.items() if now.throttles.get(reason)}
    if 2 * sum(map(gpu.is_stuck, busy)) > len(busy):
        yield f"the GPU is stuck at {clock:.0f} MHz. Shut down, unplug the power supply for a minute, and start."
    elif held:
        hottest = max(now.temperature_c or 0 for now in busy)
        fix = f"Give it more air, or set spark_gpu_clock_mhz={_HARMLESS_CAP_MHZ}."
        yield f"the GPU was slowed by {' and '.join(sorted(held))}, at up to {hottest:.0f} C. {fix}"
    elif 0 < clock < min(_LOW_MHZ, 0.9 * (cap or _HARMLESS_CAP_MHZ)):
        yield f"the GPU ran at {clock:.0f} MHz. If another program has capped it, `sudo nvidia-smi -rgc` lifts that."


def _of_node(node: NodeFacts, uses_fabric: bool) -> Iterator[str]:
    if 0 < (cap := node.system.clock_cap_mhz) < _HARMLESS_CAP_MHZ:
        yield f"spark_gpu_clock_mhz caps the GPU at {cap} MHz. Raise it to {_HARMLESS_CAP_MHZ}."
    for rival in node.system.rivals:
        yield f"{rival.kind} (pid {rival.pid}) holds {gib(rival.memory)}, and may be at work. To stop it: {rival.stop}"
    if uses_fabric and node.proof:
        if node.proof.all_reduce.transport == "socket":
            yield "the ranks talk over TCP, and not RDMA. Set spark_transport=roce."
        yield from (f"the fabric's last proof warned: {warning}" for warning in node.proof.warnings)


def _of_setup(setup: SetupSummary, given: Mapping[str, str]) -> Iterator[str]:
    for choice in setup.safer:
        yield f"After a failed start, it runs {choice.description}. --tags logs has that failure."
    if "--enforce-eager" in given and not any(choice.flag == "--enforce-eager" for choice in setup.safer):
        yield "It runs in eager mode, which costs a third or more. --tags plan shows who asks for --enforce-eager."
    if given.get("--pipeline-parallel-size", "1") != "1":
        yield "Its pipeline stages take turns on one stream. --tags tune tries tensor parallelism."


def earlier_reports(path: Path, secrets: Sequence[str]) -> list[BenchReport]:
    """Return the stored reports, newest first. Format 1 has one result, whose flags are not redacted."""
    try:
        if (data := records.load(path, dict[str, Any], FORMAT)) is None:
            return []
        latest = replace(codec.decode(BenchReport, data), format=FORMAT if "earlier" in data else 1)
        found = [latest, *codec.decode(list[BenchReport], data.get("earlier", []))]
    except codec.CodecError as error:
        raise records.DamagedFileError(path, error.message) from None
    except OSError as error:
        raise SparkError(f"{path} cannot be read: {error.strerror}. Move it away, or set spark_report_dir.") from None
    return [replace(report, arguments=public_arguments(report.arguments, secrets)) for report in found]


def history_text(report: BenchReport, earlier: Sequence[BenchReport]) -> str:
    return json.dumps({**codec.encode(report), "earlier": codec.encode(earlier[:KEPT])}, indent=1) + "\n"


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

    before: BenchReport
    changes: list[Change]
    left_out: list[str]
    differences: list[Difference]


@dataclass(frozen=True)
class _Figure:
    name: str
    row: Row
    value: float
    of_request: Callable[[Sample], float]


def _figures(report: BenchReport) -> Iterator[_Figure]:
    for row in report.sets:
        yield _Figure(f"{row.name}, one stream", row, row.stream_tokens_per_second, _DECODE)
    for row in report.rows:
        value = row.tokens_per_second if row.task is Task.GENERATE else row.requests_per_second
        yield _Figure(f"all of {row.concurrency} at once", row, value, _OVERALL)
    for row in report.documents:
        yield _Figure(f"prefill of {row.name}", row, row.prefill_tokens_per_second, _PREFILL)


def is_alike(old: Row, new: Row) -> bool:
    return bool(old.workload) and old.workload == new.workload and not (old.failed or new.failed)


def _change(before: BenchReport, new: _Figure) -> Change | None:
    alike = (old for old in _figures(before) if old.of_request is new.of_request and is_alike(old.row, new.row))
    if not (old := next(alike, None)) or not (old.value and new.value):
        return None
    pairs = zip(map(old.of_request, old.row.samples), map(new.of_request, new.row.samples), strict=False)
    moves = [now - then for then, now in pairs if then and now]
    agreeing = sum(move * (new.value - old.value) > 0 for move in moves)
    return Change(new.name, old.value, new.value, agreeing, len(moves))


def compare(report: BenchReport, earlier: Sequence[BenchReport]) -> Comparison | None:
    """Return the comparison with the latest result that allows one. `earlier` has the newest first."""
    for before in (one for one in earlier if one.model == report.model):
        found = [(figure.name, _change(before, figure)) for figure in _figures(report)]
        if changes := [change for _, change in found if change]:
            left_out = [name for name, change in found if not change]
            return Comparison(before, changes, left_out, _differences(before, report))
    return None


def obstacle(report: BenchReport, before: BenchReport) -> str:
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


def _differences(before: BenchReport, after: BenchReport) -> list[Difference]:
    old, new = (
        {**command_line.values(one.arguments), **one.variables, "nodes": ", ".join(one.nodes), **one.versions}
        for one in (before, after)
    )
    return [Difference(name, old.get(name), new.get(name)) for name in {**old, **new} if old.get(name) != new.get(name)]
