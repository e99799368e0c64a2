"""Judges a server by its tokens, since /health answers 200 while completions hang."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus

from .._core.clock import Clock
from .._core.errors import SparkError
from .probes.api import Api
from .probes.tasks import probe_of

# No token is counted during a prefill, but the cache fills. A model that generates none still counts its prompts'.
_SIGNS = ("prompt_tokens_total", "generation_tokens_total", "kv_cache_usage_perc", "iteration_tokens_total_count")
_LOOKS_IN_A_LIMIT = 30
_PROBES_IN_A_LIMIT = 5
_LONGEST_PAUSE_S = 5

Metrics = dict[str, float]
OnMetrics = Callable[[Metrics, Metrics], None]


class StallTimer:
    def __init__(self, clock: Clock) -> None:
        self._clock, self._since = clock, clock.now()
        self._value: object = None

    def seconds_unchanged(self, value: object) -> float:
        if value != self._value:
            self._value, self._since = value, self._clock.now()
        return self._clock.now() - self._since


class Stall:
    """A stretch with no progress. A silent compile extends it, but not for ever, since that is only inferred."""

    def __init__(self, clock: Clock) -> None:
        self._still, self._idle = StallTimer(clock), StallTimer(clock)

    def seconds(self, progress: object, silent_compiles: object, limit: int, longest: int) -> int:
        """Return the limit that the stall has outlasted, or 0."""
        still = self._still.seconds_unchanged(progress)
        if self._idle.seconds_unchanged([progress, silent_compiles]) > limit:
            return limit
        longest = max(limit, longest)
        return longest if limit and still > longest else 0


class Watchdog:
    """Keeps `signs` up to date from a thread of its own, as a hung server may not answer at all.

    `on_metrics` is given each reading, after the one before it. Without it the server has no clients yet: nothing is
    noted, and no request is sent that could hide a stalled one.
    """

    def __init__(self, api: Api, limit: Callable[[], float], clock: Clock, on_metrics: OnMetrics | None = None) -> None:
        self.metrics: Metrics = {}
        self._on_metrics = on_metrics
        self._api, self._limit, self._clock = api, limit, clock
        self._answers = 0
        self._probe = threading.Thread()
        self._stopped = threading.Event()

    @property
    def signs(self) -> tuple[float | None, ...]:
        return (self._answers, *(self.metrics.get(name) for name in _SIGNS))

    @contextmanager
    def running(self) -> Iterator[None]:
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()

    def _watch(self) -> None:
        timer = StallTimer(self._clock)
        while not self._stopped.is_set():
            with self._request():
                before, self.metrics = self.metrics, self._api.metrics()
                if self._on_metrics:
                    self._on_metrics(before, self.metrics)
            # An idle server has to be asked. A busy one is never burdened.
            still, limit = timer.seconds_unchanged(self.signs), self._limit()
            if self._on_metrics and 0 < limit / _PROBES_IN_A_LIMIT < still and not self._probe.is_alive():
                self._probe = threading.Thread(target=self._ask, args=(limit,), daemon=True)
                self._probe.start()
            self._clock.sleep(min(max(limit / _LOOKS_IN_A_LIMIT, 0.5), _LONGEST_PAUSE_S) if limit else _LONGEST_PAUSE_S)

    def _ask(self, limit: float) -> None:
        with self._request():
            probe_of(self._api).ask(limit)
            self._answers += 1

    @contextmanager
    def _request(self) -> Iterator[None]:
        """Pass over a request's error. A refused key says nothing against the engine, so it counts as an answer."""
        try:
            yield
        except SparkError as error:
            self._answers += error.details.get("status") == HTTPStatus.UNAUTHORIZED
