"""What the benchmark asks a model that generates: runs of requests, and what an agent waits for."""

from __future__ import annotations

import itertools
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

from .._core.errors import SparkError
from .._schema.tuning import PromptSet
from .bench_client import LONG_CONTEXT, Drafts, Fitter, Prompt, in_turn, read_drafts, request, send_all, stream
from .probes.api import Api

MIX = "mix"
LONG_TOKENS = 8192
_REQUESTS_A_STREAM = 3
_SINGLE_REQUESTS = 18  # shared by the sets
_WARM_UP_TOKENS = 16

LONG, CACHED, ALONE, BESIDE = "long context", "its next turn", "short request", "the same, beside a long prefill"
_LEAST_ROOM, _TURN_ROOM = 256, 64
_SHORT_PROMPT, _SHORT_ANSWER = "Describe a lighthouse.", 16
_NEXT_TURN = "\n\nBegin with the last request."


class RunKind(Enum):
    WARM_UP = "warm-up"
    SET = "set"
    MIX = "mix"
    DOCUMENT = "document"


@dataclass(frozen=True)
class Run:
    """Requests that are timed together. `answer` is the most tokens of each."""

    kind: RunKind
    name: str
    concurrency: int
    prompts: list[Prompt]
    answer: int
    chats: bool


@dataclass(frozen=True)
class Sample:
    """One request. A failed one has no `output_tokens`."""

    input_tokens: int
    output_tokens: int
    ttft_s: float
    decode_s: float

    @property
    def decode_speed(self) -> float:
        """Return the tokens a second after the first, or zero for an answer that came in one piece."""
        return (self.output_tokens - 1) / self.decode_s if self.output_tokens and self.decode_s else 0

    @property
    def prefill_speed(self) -> float:
        return self.input_tokens / self.ttft_s if self.output_tokens and self.ttft_s else 0

    @property
    def overall_speed(self) -> float:
        return self.output_tokens / (self.ttft_s + self.decode_s) if self.ttft_s else 0


@dataclass(frozen=True)
class RunResult:
    """A run as it went, with one sample for each of its prompts."""

    run: Run
    seconds: float
    samples: list[Sample]
    drafts: Drafts


def plan(
    fitter: Fitter, sets: Sequence[PromptSet], concurrency: Sequence[int], passages: Sequence[str], input_tokens: int
) -> list[Run]:
    """Return the runs. A warm-up comes before each new shape, which can wait for a compile.

    The sets' runs together are the mix at one stream.
    """

    def run(kind: RunKind, name: str, at_once: int, prompts: list[Prompt]) -> Run:
        answer = min(fitter.answer, _WARM_UP_TOKENS) if kind is RunKind.WARM_UP else fitter.answer
        return Run(kind, name, at_once, prompts, answer, fitter.chats)

    def first(count: int, of: Sequence[PromptSet]) -> list[Prompt]:
        return list(itertools.islice(in_turn(fitter, of), count))

    runs = [run(RunKind.WARM_UP, MIX, 1, first(len(sets), sets))]
    for one in sets:
        count = max(_REQUESTS_A_STREAM, min(len(one.prompts), _SINGLE_REQUESTS // len(sets)))
        runs.append(run(RunKind.SET, one.name, 1, first(count, [one])))
    for at_once in (level for level in dict.fromkeys(concurrency) if level > 1):
        runs.append(run(RunKind.WARM_UP, MIX, at_once, first(at_once, sets)))
        runs.append(run(RunKind.MIX, MIX, at_once, first(at_once * _REQUESTS_A_STREAM, sets)))
    for tokens in sorted({min(size, fitter.room) for size in (input_tokens, max(input_tokens, LONG_TOKENS))}):
        document = fitter.document(passages, tokens)
        name = f"{document.tokens} tokens"
        runs.append(run(RunKind.WARM_UP, name, 1, [document]))
        runs.append(run(RunKind.DOCUMENT, name, 1, [document] * _REQUESTS_A_STREAM))
    return runs


def measure(api: Api, run: Run) -> RunResult:
    """Send a run's requests, and time them as `vllm bench serve` does, so that figures compare with published ones."""
    before = _drafts_so_far(api)
    samples, seconds = send_all(lambda prompt: _sample(api, run, prompt), run.prompts, run.concurrency)
    after = _drafts_so_far(api)
    return RunResult(run, seconds, samples, after.since(before) if before and after else Drafts())


def _sample(api: Api, run: Run, prompt: Prompt) -> Sample:
    path, body = request(api, prompt.text, run.answer, chats=run.chats, temperature=prompt.temperature)
    if not run.chats:
        body["repetition_penalty"] = 1.0
    try:
        answer = stream(api, path, body)
    except SparkError as error:  # the server's own words can quote the owner's prompt
        print(f"{path} answered {error.details['status']}." if "status" in error.details else error.message)
        return Sample(prompt.tokens, 0, 0, 0)
    if not answer.outputs:
        print(f"{path} answered with no text to time.")
        return Sample(prompt.tokens, 0, 0, 0)
    first, last = answer.outputs[0], answer.outputs[-1]
    return Sample(prompt.tokens, answer.usage["completion_tokens"], round(first, 6), round(last - first, 6))


def _drafts_so_far(api: Api) -> Drafts | None:
    """Return None if the server does not say, as when the load has brought it down."""
    try:
        return read_drafts(api)
    except SparkError:
        return None


@dataclass(frozen=True)
class Wait:
    """One streamed request. A failed one has only its name, and `cached_tokens` is None if the server does not tell."""

    name: str
    input_tokens: int = 0
    cached_tokens: int | None = None
    first_token_ms: float = 0
    whole_ms: float = 0
    tokens_per_second: float = 0


def time_wait(api: Api, name: str, prompt: str, answer: int, *, chats: bool, salt: str = "") -> Wait:
    streamed = stream(api, *request(api, prompt, answer, chats=chats, temperature=0, salt=salt))
    usage, first, last = streamed.usage, streamed.chunks[0], streamed.chunks[-1]  # even the role follows the prefill
    speed = (usage["completion_tokens"] - 1) / (last - first) if last > first else 0
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Wait(name, usage["prompt_tokens"], cached, round(1000 * first, 1), round(1000 * last, 1), round(speed, 1))


def short_wait(api: Api, name: str, *, chats: bool) -> Wait:
    return time_wait(api, name, _SHORT_PROMPT, _SHORT_ANSWER, chats=chats)


def _wait_beside(api: Api, document: str, alone: Wait, *, chats: bool) -> Wait:
    """Time a short request that comes when a document's prefill has had half of the time that it takes `alone`."""
    path, body = request(api, document, 1, chats=chats, temperature=None)
    halfway = time.monotonic() + alone.first_token_ms / 2000
    with api.open(path, {**body, "stream": True}):  # a stream's headers come at once, and leaving it ends the prefill
        time.sleep(max(halfway - time.monotonic(), 0))
        return short_wait(api, BESIDE, chats=chats)


def measure_waits(
    api: Api, fitter: Fitter, passages: Sequence[str], tokens: int, progress: Callable[[str], None]
) -> list[Wait]:
    """Return the waits, up to the first that fails. There are none if the context is too short for two turns."""
    if fitter.room < _LEAST_ROOM:
        return []
    salt, chats, waits = uuid.uuid4().hex, fitter.chats, list[Wait]()
    text = fitter.document(passages, min(max(tokens, LONG_CONTEXT), fitter.room - _TURN_ROOM)).text
    steps: dict[str, Callable[[], Wait]] = {
        LONG: lambda: time_wait(api, LONG, text, fitter.answer, chats=chats, salt=salt),
        CACHED: lambda: time_wait(api, CACHED, text + _NEXT_TURN, fitter.answer, chats=chats, salt=salt),
        ALONE: lambda: short_wait(api, ALONE, chats=chats),
        BESIDE: lambda: _wait_beside(api, text, waits[0], chats=chats),
    }
    for name, step in steps.items():
        progress(f"measuring an agent's waits: {name}")
        try:
            waits.append(step())
        except SparkError as error:
            print(error.message)
            return [*waits, Wait(name)]
    return waits
