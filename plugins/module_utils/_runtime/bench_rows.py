"""The benchmark's figures, from the times of single requests: streamed ones, or whole ones of the other tasks."""

from __future__ import annotations

import math
import random
import statistics
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._core import codec
from .._core.errors import SparkError
from .._core.records import digest
from .._schema.deployment import Task
from .bench_client import Drafts, send_all
from .bench_runs import RunResult, Sample
from .probes.api import Api
from .probes.tasks import EmbeddingProbe, RerankProbe, TranscriptionProbe

_REQUESTS_A_STREAM = 8
_PATIENCE_S = 300
# Each is one token in common vocabularies. Their order is random, so that the prefix cache does not help.
_WORDS = ("the", "of", "and", "to", "in", "is", "it", "for", "on", "as", "at", "by", "we", "or", "an", "be")


@dataclass(frozen=True)
class Row:
    """One row of figures. Without generation, `ttft` is the whole answer's time, and tokens are the input's.

    Two rows were asked the same if they have the same `workload`. `acceptance_rate` is the share of the draft's tokens
    that were kept, and `acceptance_length` the tokens that a step with a draft made.
    """

    concurrency: int
    failed: int
    ttft_median_ms: float
    ttft_p99_ms: float
    stream_tokens_per_second: float
    tokens_per_second: float
    requests_per_second: float = 0
    task: Task = Task.GENERATE
    name: str = ""
    workload: str = ""
    slowest_tokens_per_second: float = 0
    fastest_tokens_per_second: float = 0
    prefill_tokens_per_second: float = 0
    answer_tokens: float = 0
    acceptance_rate: float | None = None
    acceptance_length: float | None = None
    samples: list[Sample] = field(default_factory=list)


def _median_and_p99_ms(seconds: Iterable[float]) -> tuple[float, float]:
    times = sorted(seconds) or [0]
    return round(1000 * statistics.median(times), 1), round(1000 * times[math.ceil(0.99 * len(times)) - 1], 1)


def _median(values: Iterable[float]) -> float:
    return round(statistics.median([value for value in values if value] or [0]), 1)


def _acceptance(drafts: Sequence[Drafts]) -> tuple[float | None, float | None]:
    drafted = [one for one in drafts if one.steps > 0]  # a restart sets the counts back
    if not drafted:
        return None, None
    accepted = sum(one.accepted for one in drafted)
    rate = accepted / sum(one.tokens for one in drafted)
    return round(rate, 3), round(1 + accepted / sum(one.steps for one in drafted), 2)


def row(name: str, results: Sequence[RunResult]) -> Row:
    """Return the figures of some runs at one concurrency."""
    runs, samples = [one.run for one in results], [sample for one in results for sample in one.samples]
    answered = [one for one in samples if one.output_tokens]
    speeds = [one.decode_speed for one in answered if one.decode_speed] or [0]
    seconds = sum(one.seconds for one in results)
    ttft_median, ttft_p99 = _median_and_p99_ms(one.ttft_s for one in answered)
    rate, length = _acceptance([one.drafts for one in results])
    asked = [(run.concurrency, run.answer, run.chats, codec.encode(run.prompts)) for run in runs]
    return Row(
        concurrency=runs[0].concurrency,
        failed=len(samples) - len(answered),
        ttft_median_ms=ttft_median,
        ttft_p99_ms=ttft_p99,
        stream_tokens_per_second=_median(speeds),
        tokens_per_second=round(sum(one.output_tokens for one in answered) / seconds, 1),
        requests_per_second=round(len(answered) / seconds, 2),
        name=name,
        workload=digest(asked)[:16],
        slowest_tokens_per_second=round(min(speeds), 1),
        fastest_tokens_per_second=round(max(speeds), 1),
        prefill_tokens_per_second=_median(one.prefill_speed for one in answered),
        answer_tokens=_median(one.output_tokens for one in answered),
        acceptance_rate=rate,
        acceptance_length=length,
        samples=samples,
    )


def _send(api: Api, prompt: int, answer: int) -> dict[str, Any]:
    if api.setup.task is Task.TRANSCRIBE:
        return TranscriptionProbe(api).send(answer, _PATIENCE_S)
    probe = EmbeddingProbe(api) if api.setup.task is Task.EMBED else RerankProbe(api)
    return probe.send([" ".join(random.choices(_WORDS, k=prompt))], _PATIENCE_S)


def request_row(api: Api, concurrency: int, prompt: int, answer: int) -> Row:
    """Send whole requests to a model that streams no tokens, and return their figures."""

    def timed(_: int) -> tuple[float, int] | None:
        began = time.monotonic()
        try:
            usage = _send(api, prompt, answer).get("usage") or {}
        except SparkError as error:
            print(error.message)
            return None
        return time.monotonic() - began, usage.get("total_tokens", 0)

    send_all(timed, range(concurrency), concurrency)  # a batch of a new size can wait for a compile
    outcomes, seconds = send_all(timed, range(concurrency * _REQUESTS_A_STREAM), concurrency)
    answered = [outcome for outcome in outcomes if outcome]
    median, p99 = _median_and_p99_ms(took for took, _ in answered)
    return Row(
        concurrency=concurrency,
        failed=outcomes.count(None),
        ttft_median_ms=median,
        ttft_p99_ms=p99,
        stream_tokens_per_second=0,
        tokens_per_second=round(sum(tokens for _, tokens in answered) / seconds, 1),
        requests_per_second=round(len(answered) / seconds, 2),
        task=api.setup.task,
        workload=digest(api.setup.task.value, concurrency, prompt, answer)[:16],
    )
