"""Times what agents wait for: a long context, its next turn from the cache, and a short request beside a long one."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._core.errors import SparkError
from .bench_runs import Fitter
from .probes.api import Api

LONG_CONTEXT = 65536
LONG, CACHED, ALONE, BESIDE = "long context", "its next turn", "short request", "the same, beside a long prefill"
_LEAST_ROOM, _TURN_ROOM = 256, 64
_SHORT_PROMPT, _SHORT_ANSWER = "Describe a lighthouse.", 16
_NEXT_TURN = "\n\nBegin with the last request."


@dataclass(frozen=True)
class Wait:
    """One streamed request. A failed one has only its name, and `cached_tokens` is None if the server does not tell."""

    name: str
    input_tokens: int = 0
    cached_tokens: int | None = None
    first_token_ms: float = 0
    whole_ms: float = 0
    tokens_per_second: float = 0


def request(api: Api, prompt: str, answer: int, *, chats: bool, salt: str = "") -> tuple[str, dict[str, Any]]:
    """Return a path and a body. It can hit the cache only of those with the same `salt`, and of none without one."""
    text = {"messages": [{"role": "user", "content": prompt}]} if chats else {"prompt": prompt}
    body = {"model": api.setup.names[0], **text, "max_tokens": answer, "cache_salt": salt or uuid.uuid4().hex}
    return "/v1/chat/completions" if chats else "/v1/completions", body


def timed(api: Api, name: str, prompt: str, answer: int, *, chats: bool, salt: str = "") -> Wait:
    path, body = request(api, prompt, answer, chats=chats, salt=salt)
    began, arrivals, usage = time.monotonic(), [], None
    for chunk in api.stream(path, {**body, "temperature": 0, "stream_options": {"include_usage": True}}):
        arrivals += [time.monotonic() - began] * bool(chunk["choices"])  # even the role comes only after the prefill
        usage = chunk.get("usage") or usage
    if not (usage and arrivals):
        raise SparkError("The stream ended without its usage.")
    first, last = arrivals[0], arrivals[-1]
    speed = (usage["completion_tokens"] - 1) / (last - first) if last > first else 0
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Wait(name, usage["prompt_tokens"], cached, round(1000 * first, 1), round(1000 * last, 1), round(speed, 1))


def short(api: Api, name: str, *, chats: bool) -> Wait:
    return timed(api, name, _SHORT_PROMPT, _SHORT_ANSWER, chats=chats)


def beside(api: Api, document: str, alone: Wait, *, chats: bool) -> Wait:
    """Time a short request that comes when a document's prefill has had half of the time that it takes `alone`."""
    path, body = request(api, document, 1, chats=chats)
    halfway = time.monotonic() + alone.first_token_ms / 2000
    with api.open(path, {**body, "stream": True}):  # a stream's headers come at once, and leaving it ends the prefill
        time.sleep(max(halfway - time.monotonic(), 0))
        return short(api, BESIDE, chats=chats)


def measure(
    api: Api, fitter: Fitter, passages: Sequence[str], tokens: int, progress: Callable[[str], None]
) -> list[Wait]:
    """Return the waits, up to the first that fails. There are none if the context is too short for two turns."""
    if fitter.room < _LEAST_ROOM:
        return []
    salt, chats, waits = uuid.uuid4().hex, fitter.chats, list[Wait]()
    text = fitter.document(passages, min(max(tokens, LONG_CONTEXT), fitter.room - _TURN_ROOM)).text
    steps: dict[str, Callable[[], Wait]] = {
        LONG: lambda: timed(api, LONG, text, fitter.answer, chats=chats, salt=salt),
        CACHED: lambda: timed(api, CACHED, text + _NEXT_TURN, fitter.answer, chats=chats, salt=salt),
        ALONE: lambda: short(api, ALONE, chats=chats),
        BESIDE: lambda: beside(api, text, waits[0], chats=chats),
    }
    for name, step in steps.items():
        progress(f"measuring an agent's waits: {name}")
        try:
            waits.append(step())
        except SparkError as error:
            print(error.message)
            return [*waits, Wait(name)]
    return waits
