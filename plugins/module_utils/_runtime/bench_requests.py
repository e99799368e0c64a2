"""A load of whole requests, for the tasks that stream no tokens."""

from __future__ import annotations

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from .._core.errors import SparkError
from .._schema.deployment import Task
from .probes.api import Api
from .probes.pooling import EmbeddingProbe, RerankProbe
from .probes.transcription import TranscriptionProbe

REQUESTS_A_STREAM = 8
_PATIENCE_S = 300
# Each is one token in common vocabularies. Their order is random, so that the prefix cache does not help.
_WORDS = ("the", "of", "and", "to", "in", "is", "it", "for", "on", "as", "at", "by", "we", "or", "an", "be")


@dataclass(frozen=True)
class Done:
    """`times` has the seconds of each request that was answered, and `tokens` their input."""

    times: list[float]
    failed: int
    tokens: int
    seconds: float


def _send(api: Api, prompt: int, answer: int) -> dict[str, Any]:
    if api.setup.task is Task.TRANSCRIBE:
        return TranscriptionProbe(api).send(answer, _PATIENCE_S)
    probe = EmbeddingProbe(api) if api.setup.task is Task.EMBED else RerankProbe(api)
    return probe.send([" ".join(random.choices(_WORDS, k=prompt))], _PATIENCE_S)


def run(api: Api, concurrency: int, prompt: int, answer: int) -> Done:
    def timed(_: int) -> tuple[float, int] | None:
        began = time.monotonic()
        try:
            usage = _send(api, prompt, answer).get("usage") or {}
        except SparkError as error:
            print(error.message)
            return None
        return time.monotonic() - began, usage.get("total_tokens", 0)

    with ThreadPoolExecutor(concurrency) as pool:
        list(pool.map(timed, range(concurrency)))  # a batch of a new size can wait for a compile
        began = time.monotonic()
        outcomes = list(pool.map(timed, range(concurrency * REQUESTS_A_STREAM)))
        seconds = time.monotonic() - began
    answered = [outcome for outcome in outcomes if outcome]
    return Done([took for took, _ in answered], outcomes.count(None), sum(tokens for _, tokens in answered), seconds)
