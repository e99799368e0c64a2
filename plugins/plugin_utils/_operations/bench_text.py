"""A benchmark's report as Markdown, and its plot as SVG."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote
from xml.sax.saxutils import escape

from ...module_utils._runtime.bench_rows import Row
from ...module_utils._runtime.bench_runs import Wait
from ...module_utils._schema.deployment import Task
from .._core import wording
from . import bench
from .bench import BenchReport, Change, Comparison, is_alike, one_stream

_LISTED = 5
_LONGEST_VALUE = 300
# With the tokens in, and out.
_METHODS = {
    Task.GENERATE: "as `vllm bench serve`, after a warm-up, with no help from the prefix cache. Answers have up to "
    "{1} tokens, counted by `usage`. Speeds of one stream are medians",
    Task.EMBED: "each request embeds one text of {0} random words",
    Task.RERANK: "each request scores one document of {0} random words",
    Task.TRANSCRIBE: "each request transcribes a tone of one second, in at most {1} tokens. Speech takes more of them",
}


def _table(rows: Sequence[dict[str, str]], *, texts: int = 1) -> list[str]:
    """Return a table without its empty columns. The first `texts` columns hold text, and the others figures."""
    heads = [head for head in rows[0] if any(row[head] for row in rows)]
    grid = [heads, *([row[head].strip() or "-" for head in heads] for row in rows)]
    return [*wording.markdown_table(grid, right=range(texts, len(heads)), is_padded=True), ""]


def _speed(value: float) -> str:
    return f"{value:.1f}" if value else ""


def _time(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds else ""


def _stream(row: Row) -> dict[str, str]:
    spread = f"{row.slowest_tokens_per_second:.1f} to {row.fastest_tokens_per_second:.1f}"
    return {
        "Tokens/s, one stream": _speed(row.stream_tokens_per_second),
        "Spread": spread if row.fastest_tokens_per_second else "",
    }


def _ending(row: Row) -> dict[str, str]:
    rate, length = row.acceptance_rate, row.acceptance_length
    return {"Draft accepted": "" if rate is None else f"{rate:.0%}, {length:g} a step", "Failed": str(row.failed)}


def _set(row: Row) -> dict[str, str]:
    answer = f"{row.answer_tokens:.0f} tokens" if row.answer_tokens else ""
    return {"Prompts": row.name, **_stream(row), "First token": _time(row.ttft_median_ms), "Answer": answer}


def _mix(row: Row) -> dict[str, str]:
    first = f"{_time(row.ttft_median_ms)}, p99 {row.ttft_p99_ms:.0f}" if row.ttft_median_ms else ""
    whole = {"At once": str(row.concurrency), "Tokens/s, all": _speed(row.tokens_per_second)}
    return {**whole, **_stream(row), "First token": first}


def _document(row: Row) -> dict[str, str]:
    prefill = f"{row.prefill_tokens_per_second:.0f}" if row.prefill_tokens_per_second else ""
    return {
        "Prompt of": row.name,
        "First token": _time(row.ttft_median_ms),
        "Tokens/s, prefill": prefill,
        **_stream(row),
    }


def _wait(wait: Wait) -> dict[str, str]:
    return {
        "For agents": wait.name if wait.whole_ms else f"{wait.name} (failed)",
        "Prompt": f"{wait.input_tokens} tokens" if wait.input_tokens else "",
        "Cached": "" if wait.cached_tokens is None else str(wait.cached_tokens),
        "First token": _time(wait.first_token_ms),
        "Tokens/s, one stream": _speed(wait.tokens_per_second),
        "Whole answer": _time(wait.whole_ms),
    }


def _request(row: Row) -> dict[str, str]:
    return {
        "At once": str(row.concurrency),
        "Answer, median": _time(row.ttft_median_ms),
        "Answer, p99": _time(row.ttft_p99_ms),
        "Requests/s": f"{row.requests_per_second:.2f}",
        "Tokens/s, read": str(round(row.tokens_per_second) or ""),
    }


def _figures(report: BenchReport) -> list[str]:
    tables = [(report.sets, _set), (report.rows, _mix), (report.documents, _document)]
    return [
        line
        for rows, cells in (tables if report.task is Task.GENERATE else [(report.rows, _request)])
        if rows
        for line in _table([cells(row) | _ending(row) for row in rows])
    ]


def _change(change: Change, unit: str) -> dict[str, str]:
    return {
        unit: change.name,
        "Before": f"{change.before:g}",
        "After": f"{change.after:g}",
        "Change": f"{change.share:+.0%}",
        "Verdict": change.verdict,
    }


def _short(value: str) -> str:
    return value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."


def _code(value: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", value)), default=0))
    return f"{fence} {value} {fence}" if "`" in value else f"`{value}`"


def _value(value: str | None) -> str:
    return "not set" if value is None else _code(_short(value)) if value else "set"


def _before_and_after(report: BenchReport, earlier: Sequence[BenchReport], compared: Comparison | None) -> list[str]:
    lines = ["## Before and after", ""]
    if not compared or compared.before is not earlier[0]:
        lines += [
            f"The last result, of {earlier[0].when}, is not compared: {bench.obstacle(report, earlier[0])}.",
            "",
        ]
    if not compared:
        return lines
    unit = "Tokens/s" if report.task is Task.GENERATE else "Requests/s"
    lines += [f"Before is the result of {compared.before.when}.", ""]
    lines += _table([_change(change, unit) for change in compared.changes])
    if compared.left_out:
        lines += [f"Not compared, as the requests differed or failed: {'; '.join(compared.left_out)}.", ""]
    if not compared.differences:
        return [*lines, "The flags, nodes and versions are the same.", ""]
    differences = [
        {"What differs": _code(one.name), "Before": _value(one.before), "After": _value(one.after)}
        for one in compared.differences
    ]
    return lines + _table(differences, texts=3)


def _past(report: BenchReport) -> dict[str, str]:
    generates = report.task is Task.GENERATE
    best = max((row.tokens_per_second if generates else row.requests_per_second for row in report.rows), default=0)
    return {
        "Earlier result": report.when,
        "Model": report.model,
        "Prompts": ", ".join(row.name for row in report.sets) or "random",
        "Tokens/s, one stream": _speed(one_stream(report.rows, report.sets)),
        "At best": f"{best:g} {'tokens' if generates else 'requests'}/s",
    }


def _setup(report: BenchReport) -> list[str]:
    lines = ["## Set-up", "", f"- Method: {_METHODS[report.task].format(report.input_tokens, report.output_tokens)}"]
    if ceiling := report.ceiling_tokens_per_second:
        drafted = report.speculative_ceiling_tokens_per_second
        with_draft = f" without speculation, and {drafted:g} with it" if drafted else ""
        lines.append(f"- Ceiling for one stream: {ceiling:g} tokens/s{with_draft}")
    if published := report.published_tokens_per_second:
        lines.append(f"- Published for one stream: {published:g} tokens/s. {report.published_note}".rstrip())
    lines += [f"- {host}: {line}" for host, node in report.nodes.items() for line in node.fabric]
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items() if version)
    variables = [f"{name}={value}" for name, value in report.variables.items()]
    lines.append(f"- Versions: {versions}")
    for label, words in (("Flags", report.arguments), ("Variables", variables)):
        if words:
            lines.append(f"- {label}: {_code(shlex.join(_short(word).replace(chr(10), ' ') for word in words))}")
    return [*lines, ""]


def markdown(
    report: BenchReport, earlier: Sequence[BenchReport] = (), compared: Comparison | None = None, plot: str = ""
) -> str:
    """Return the report's page. `plot` is the name of the picture beside the page."""
    lines = [f"# {report.model} on {len(report.nodes)} x {report.versions['gpu']}", "", *_figures(report)]
    if report.waits:
        lines += _table(list(map(_wait, report.waits)))
    lines += [" ".join([report.verdict, *report.notes]), ""]
    if report.causes:
        lines += ["Likely causes:", "", *(f"- {cause}" for cause in report.causes), ""]
    if plot:
        lines += [f"![Speed against concurrency]({quote(plot)})", ""]
    if earlier:
        lines += _before_and_after(report, earlier, compared)
        lines += _table([_past(one) for one in earlier[:_LISTED]], texts=3)
    return "\n".join(lines + _setup(report))


_WIDTH, _HEIGHT = 680, 380
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 650, 70, 325
_INSET = 35
_BLUE, _ORANGE = "#0072b2", "#d55e00"


@dataclass(frozen=True)
class _Line:
    name: str
    color: str
    is_earlier: bool
    points: list[tuple[int, float]]


def _lines(rows: Sequence[Row], task: Task, *, is_earlier: bool) -> Iterator[_Line]:
    rows = sorted(rows, key=lambda row: row.concurrency)
    figures = (
        [("all streams", _BLUE, "tokens_per_second"), ("each stream", _ORANGE, "stream_tokens_per_second")]
        if task is Task.GENERATE
        else [("all requests", _BLUE, "requests_per_second")]
    )
    for name, color, field in figures:
        if points := [(row.concurrency, value) for row in rows if (value := getattr(row, field))]:
            yield _Line(f"{name}, before" if is_earlier else name, color, is_earlier, points)


def _ticks(most: float) -> list[float]:
    power = 10 ** math.floor(math.log10(most / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= most)
    return [step * index for index in range(math.ceil(most / step) + 1)]


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(text)}</text>'


def _stroke(line: _Line, points: Sequence[tuple[float, float]]) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    dashes = ' stroke-dasharray="5 4"' if line.is_earlier else ""
    return f'<polyline points="{path}" fill="none" stroke="{line.color}" stroke-width="2"{dashes}/>'


def svg(report: BenchReport, before: BenchReport | None) -> str:
    alike = [old for old in before.rows if any(is_alike(old, new) for new in report.rows)] if before else []
    lines = [*_lines(report.rows, report.task, is_earlier=False), *_lines(alike, report.task, is_earlier=True)]
    levels = sorted({row.concurrency for row in report.rows})
    ticks = _ticks(1.08 * max((value for line in lines for _, value in line.points), default=1))

    def x(level: int) -> float:
        span = math.log(levels[-1] / levels[0])
        return _LEFT + _INSET + (_RIGHT - _LEFT - 2 * _INSET) * (math.log(level / levels[0]) / span if span else 0.5)

    def y(value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * value / ticks[-1]

    unit = "Tokens a second" if report.task is Task.GENERATE else "Requests a second"
    middle = (_TOP + _BOTTOM) / 2
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        _text(_LEFT, 24, report.model, "start", 'font-size="14" font-weight="bold"'),
        _text((_LEFT + _RIGHT) / 2, _BOTTOM + 40, "Requests at once"),
        _text(20, middle, unit, more=f'transform="rotate(-90 20 {middle})"'),
        *(_text(x(level), _BOTTOM + 18, str(level)) for level in levels),
    ]
    for tick in ticks:
        parts.append(f'<path d="M{_LEFT} {y(tick):.1f}H{_RIGHT}" stroke="{"#ddd" if tick else "#222"}"/>')
        parts.append(_text(_LEFT - 8, y(tick) + 4, f"{tick:g}", "end"))
    key = _LEFT
    for line in lines:
        fill = "white" if line.is_earlier else line.color
        parts += [_stroke(line, [(key, 46), (key + 23, 46)]), _text(key + 28, 50, line.name, "start")]
        key += 40 + 7 * len(line.name)
        points = [(x(level), y(value)) for level, value in line.points]
        parts.append(_stroke(line, points))
        parts += (f'<circle cx="{a:.1f}" cy="{b:.1f}" r="3.5" fill="{fill}" stroke="{line.color}"/>' for a, b in points)
    return "\n".join([*parts, "</svg>", ""])
