"""Judges a server by its tokens, since /health answers 200 while completions hang."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from .._core.errors import SparkError
from .api import Api

# No token is counted during a prefill, but the cache fills.
_SIGNS = ("prompt_tokens_total", "generation_tokens_total", "kv_cache_usage_perc", "iteration_tokens_total_count")
_LOOKS_IN_A_LIMIT = 30
_PROBES_IN_A_LIMIT = 5


class Stillness:
    """How long a value has been the same."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._value: object = None

    def note(self, value: object) -> float:
        if value != self._value:
            self._value, self._since = value, time.monotonic()
        return time.monotonic() - self._since


class Stall:
    """A stretch with no progress. A silent compile extends it, but not for ever, since that is only inferred."""

    def __init__(self) -> None:
        self._still, self._idle = Stillness(), Stillness()

    def seconds(self, progress: object, silent_compiles: object, limit: int, longest: int) -> int:
        """The limit that it has outlasted, or 0."""
        still, idle = self._still.note(progress), self._idle.note([progress, silent_compiles])
        if idle > limit:
            return limit
        longest = max(limit, longest)
        return longest if limit and still > longest else 0


class Watchdog:
    """Keeps `signs` up to date from a thread of its own, as a hung server may not answer at all."""

    def __init__(self, api: Api, limit: Callable[[], float]) -> None:
        self.metrics: dict[str, float] = {}
        self._api, self._limit = api, limit
        self._answers = 0
        self._probe = threading.Thread()

    @property
    def signs(self) -> tuple[float | None, ...]:
        return (self._answers, *(self.metrics.get(name) for name in _SIGNS))

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        stillness = Stillness()
        while True:
            if limit := self._limit():
                with suppress(SparkError):
                    self.metrics = self._api.metrics()
                # An idle server has to be asked. A busy one is never burdened.
                if stillness.note(self.signs) > limit / _PROBES_IN_A_LIMIT and not self._probe.is_alive():
                    self._probe = threading.Thread(target=self._ask, args=(limit,), daemon=True)
                    self._probe.start()
            time.sleep(min(max(limit / _LOOKS_IN_A_LIMIT, 0.5), 5))

    def _ask(self, limit: float) -> None:
        with suppress(SparkError):
            self._api.one_token(limit)
            self._answers += 1
