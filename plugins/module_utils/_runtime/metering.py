"""The guard's counting: what a request has the engine do, and the counts on their way to the disk."""

from __future__ import annotations

import threading
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import asdict
from functools import partial
from typing import Any

from .._core.errors import SparkError
from .._deploy import activity, usage
from .._deploy.store import Deployment
from .._deploy.usage import Usage

Outputs = AsyncGenerator[Any, None]
_DELAY_S = 1.0


class Meter:
    """Counts one request's tokens as the engine makes them, so no route is missed, nor an answer that is broken off."""

    def __init__(self) -> None:
        self._has_worked = False
        self._prompt_tokens = self._completion_tokens = 0

    async def watch(self, outputs: Outputs, prompt: object, *, are_deltas: bool) -> Outputs:
        self._has_worked = True
        read = len(prompt.get("prompt_token_ids") or ()) if isinstance(prompt, dict) else 0
        made: dict[int, int] = {}  # by choice
        self._prompt_tokens += read
        async with aclosing(outputs):
            async for output in outputs:
                if more := max(len(output.prompt_token_ids or ()) - read, 0):
                    read += more
                    self._prompt_tokens += more
                for choice in output.outputs if isinstance(output.outputs, list) else ():
                    self._completion_tokens += len(choice.token_ids) - (0 if are_deltas else made.get(choice.index, 0))
                    made[choice.index] = len(choice.token_ids)
                yield output

    def used(self, state: Mapping[str, Any]) -> Usage | None:
        """Return None if the model did nothing. What vLLM has told the client wins: it differs for a beam search."""
        if not self._has_worked:
            return None
        if told := getattr(state.get("request_metadata"), "final_usage_info", None):
            return Usage(1, told.prompt_tokens, told.completion_tokens or 0)
        return Usage(1, self._prompt_tokens, self._completion_tokens)


METER: ContextVar[Meter | None] = ContextVar("meter", default=None)


def attach(engine: Any) -> None:
    """Have the two calls through which every route uses the model report to the request's meter."""
    for name in ("generate", "encode"):
        if call := getattr(engine, name, None):
            setattr(engine, name, partial(_metered, call))


def _metered(call: Callable[..., Outputs], *arguments: Any, **named: Any) -> Outputs:
    outputs = call(*arguments, **named)
    if not (meter := METER.get()):
        return outputs
    given = {**dict(zip(("prompt", "sampling_params"), arguments, strict=False)), **named}
    kind = getattr(given.get("sampling_params"), "output_kind", None)
    return meter.watch(outputs, given.get("prompt"), are_deltas=getattr(kind, "name", "") == "DELTA")


class Tally:
    """Collects counts, and stores them a second later from a thread, so that no request waits for the disk."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._counts: dict[str, Usage] = {}
        self._is_due = False

    def add(self, key: str, used: Usage) -> None:
        with self._lock:
            self._counts[key] = self._counts.get(key, Usage()) + used
            if not self._is_due:
                threading.Timer(_DELAY_S, self._store).start()
                self._is_due = True

    def _store(self) -> None:
        with self._lock:
            counts, self._counts, self._is_due = self._counts, {}, False
        try:
            usage.add(self._deployment.layout, self._deployment.name, counts)
        except (OSError, SparkError):
            with self._lock:  # they go with the next request's
                self._counts = usage.summed(self._counts, counts)
        else:
            activity.add(self._deployment, asdict(sum(counts.values(), Usage())))
