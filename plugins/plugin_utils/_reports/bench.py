"""A benchmark's figures beside what they should be."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._nccl.stored_proof import StoredProof
from ...module_utils._runtime.bench import Row
from ...module_utils._schema.deployment import Task

# Of the published speed. Owners' figures for one model spread about this far.
_NEAR_PUBLISHED = 0.75
# Of the memory ceiling. Dense models come close to it, and mixtures of experts to a third or so.
_NEAR_CEILING = 0.25
# With the tokens in, and out.
_METHODS = {
    Task.GENERATE: "`vllm bench serve`, {0} random tokens in and {1} out",
    Task.EMBED: "each request embeds one text of {0} random words",
    Task.RERANK: "each request scores one document of {0} random words",
    Task.TRANSCRIBE: "each request transcribes a tone of one second, in at most {1} tokens. Speech takes more of them",
}


@dataclass(frozen=True)
class NodeReport:
    proof: StoredProof | None
    fabric: list[str]


@dataclass(frozen=True)
class Report:
    """As sparks-bench.json has it."""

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
    format: int = 1


def _task(rows: list[Row]) -> Task:
    return rows[0].task if rows else Task.GENERATE


def verdict(rows: list[Row], published: float | None, ceiling: float | None) -> str:
    if failed := sum(row.failed for row in rows):
        return f"This is not as it should be: {failed} requests failed. Run --tags doctor."
    if _task(rows) is not Task.GENERATE:
        best = max(rows, key=lambda row: row.requests_per_second)
        return (
            f"Every request was answered, at best {best.requests_per_second:g} a second with {best.concurrency} at "
            "once. There is no ceiling or published figure to judge that by."
        )
    single = next((row.stream_tokens_per_second for row in rows if row.concurrency == 1), None)
    if not single or not (reference := published or ceiling):
        lack = "there is no ceiling or published figure for this set-up" if single else "concurrency 1 was not measured"
        return f"Every request was answered. The speed cannot be judged, as {lack}."
    share, least = single / reference, _NEAR_PUBLISHED if published else _NEAR_CEILING
    what = (
        f"the {reference:g} that owners report"
        if published
        else f"the ceiling of {reference:g} that memory bandwidth sets"
    )
    said = f"one stream gets {single:g} tokens/s, {share:.0%} of {what}"
    return (
        f"This is as it should be: {said}."
        if share >= least
        else f"This is slower than it should be: {said}. Run --tags doctor."
    )


def _token_table(rows: list[Row]) -> list[str]:
    return [
        "| At once | First token, median | First token, p99 | Tokens/s, one stream | Tokens/s, all | Failed |",
        "|--------:|--------------------:|-----------------:|---------------------:|--------------:|-------:|",
        *(
            f"| {row.concurrency:>7} | {row.ttft_median_ms:>16.0f} ms | {row.ttft_p99_ms:>13.0f} ms "
            f"| {row.stream_tokens_per_second:>20.1f} | {row.tokens_per_second:>13.1f} | {row.failed:>6} |"
            for row in rows
        ),
    ]


def _request_table(rows: list[Row]) -> list[str]:
    return [
        "| At once | Answer, median | Answer, p99 | Requests/s | Tokens/s, read | Failed |",
        "|--------:|---------------:|------------:|-----------:|---------------:|-------:|",
        *(
            f"| {row.concurrency:>7} | {row.ttft_median_ms:>11.0f} ms | {row.ttft_p99_ms:>8.0f} ms "
            f"| {row.requests_per_second:>10.2f} | {round(row.tokens_per_second) or '-':>14} | {row.failed:>6} |"
            for row in rows
        ),
    ]


def markdown(report: Report) -> str:
    task = _task(report.rows)
    lines = [
        f"# {report.model} on {len(report.nodes)} x {report.versions['gpu']}",
        "",
        *(_token_table if task is Task.GENERATE else _request_table)(report.rows),
        "",
        report.verdict,
        "",
        f"- Method: {_METHODS[task].format(report.input_tokens, report.output_tokens)}",
    ]
    if ceiling := report.ceiling_tokens_per_second:
        lines.append(f"- Ceiling for one stream: {ceiling:g} tokens/s")
    if published := report.published_tokens_per_second:
        lines.append(f"- Published for one stream: {published:g} tokens/s. {report.published_note}".rstrip())
    lines += [f"- {host}: {line}" for host, node in report.nodes.items() for line in node.fabric]
    lines.append(
        f"- Versions: {', '.join(f'{name} {version}' for name, version in report.versions.items() if version)}"
    )
    return "\n".join([*lines, ""])
