"""A benchmark's page, which reads as well in a terminal."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from ...module_utils._runtime.bench_agent import Wait
from ...module_utils._runtime.bench_rows import Row
from ...module_utils._schema.deployment import Task
from .._bench import comparison
from .._bench.comparison import Change, Comparison
from .bench import Report, one_stream

_LISTED = 5
_LONGEST_VALUE = 300
# With the tokens in, and out.
_METHODS = {
    Task.GENERATE: "`vllm bench serve` after a warm-up, with no help from the prefix cache. Answers have up to {1} "
    "tokens, counted by `usage`. Speeds of one stream are medians",
    Task.EMBED: "each request embeds one text of {0} random words",
    Task.RERANK: "each request scores one document of {0} random words",
    Task.TRANSCRIBE: "each request transcribes a tone of one second, in at most {1} tokens. Speech takes more of them",
}


def _table(rows: Sequence[dict[str, str]], *, texts: int = 1) -> list[str]:
    """The first columns hold text, and the others figures. A column with nothing in it is left out."""
    heads = [head for head in rows[0] if any(row[head] for row in rows)]
    grid = [heads, *([" ".join(row[head].split()).replace("|", "\\|") or "-" for head in heads] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]

    def line(cells: Iterable[str]) -> str:
        padded = ((cell.ljust if at < texts else cell.rjust)(widths[at]) for at, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |"

    rule = ("-" * (width - 1) + ("-" if at < texts else ":") for at, width in enumerate(widths))
    return [line(grid[0]), line(rule), *map(line, grid[1:]), ""]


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


def _figures(report: Report) -> list[str]:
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


def _before_and_after(report: Report, earlier: Sequence[Report], compared: Comparison | None) -> list[str]:
    lines = ["## Before and after", ""]
    if not compared or compared.before is not earlier[0]:
        lines += [
            f"The last result, of {earlier[0].when}, is not compared: {comparison.obstacle(report, earlier[0])}.",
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


def _past(report: Report) -> dict[str, str]:
    generates = report.task is Task.GENERATE
    best = max((row.tokens_per_second if generates else row.requests_per_second for row in report.rows), default=0)
    return {
        "Earlier result": report.when,
        "Model": report.model,
        "Prompts": ", ".join(row.name for row in report.sets) or "random",
        "Tokens/s, one stream": _speed(one_stream(report.rows, report.sets)),
        "At best": f"{best:g} {'tokens' if generates else 'requests'}/s",
    }


def _setup(report: Report) -> list[str]:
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


def markdown(report: Report, earlier: Sequence[Report] = (), compared: Comparison | None = None, plot: str = "") -> str:
    """`plot` is the name of the picture beside the page."""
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
