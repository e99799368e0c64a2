"""Judges a server by its tokens, since /health answers 200 while completions hang.

It tells a rank that compiles a kernel, which can take many minutes, from one that hangs.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from itertools import pairwise

from .._core import files, proc
from .._core.clock import Clock
from .._core.errors import SparkError
from .._host import gpu
from .probes.api import Api
from .probes.tasks import probe_of

# No token is counted during a prefill, but the cache fills. A model that generates none still counts its prompts'.
_SIGNS = ("prompt_tokens_total", "generation_tokens_total", "kv_cache_usage_perc", "iteration_tokens_total_count")
_LOOKS_IN_A_LIMIT = 15
_PROBES_IN_A_LIMIT = 5
_LONGEST_PAUSE_S = 10  # vLLM takes some 7 ms to write its metrics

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


_COMPILERS = {"cc1", "cc1plus", "cicc", "ninja", "nvcc", "ptxas", "ptxas-blackwell"}
_BUSY_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK") / 4
_ASK_GPU_EVERY_S, _IDLE_PERCENT = 5, 10
_LONGEST_NAME = 400
_PAGE_FAULTS, _USER_TICKS = 7, 11  # in proc.stat


def compilers(processes: Iterable[str]) -> set[str]:
    return {pid for pid in processes if files.read(f"/proc/{pid}/comm").strip() in _COMPILERS}


def build_folder(processes: Iterable[str]) -> str:
    """Return where ninja works, if one of them is that. FlashInfer names the folder after its kernel."""
    commands = (files.read(f"/proc/{pid}/cmdline").split("\0") for pid in processes)
    return next((folder[-_LONGEST_NAME:] for words in commands for flag, folder in pairwise(words) if flag == "-C"), "")


class IdleGpu:
    """Asks nvidia-smi seldom, and from a thread, since on a wedged GPU it never returns."""

    def __init__(self) -> None:
        self._asking, self._asked_at = threading.Thread(), 0.0
        self._answers: list[bool] = []

    def __call__(self) -> bool:
        """Return whether an answer has come since the last call, and says idle."""
        if not self._asking.is_alive() and time.monotonic() - self._asked_at > _ASK_GPU_EVERY_S:
            self._asking, self._asked_at = threading.Thread(target=self._ask, daemon=True), time.monotonic()
            self._asking.start()
        return bool(self._answers) and self._answers.pop()

    def _ask(self) -> None:
        load = gpu.read_utilization()
        self._answers = [load is not None and load < _IDLE_PERCENT]


class SilentCompiles:
    """The driver, Triton and CuTe compile inside the rank's process, and print nothing.

    A rank that waits for a lost peer keeps a core busy too. But it takes no new memory, and NCCL spins on its GPU.
    Memory alone does not tell, since the driver can compile for a long time in what it has.
    """

    def __init__(self, gpu_is_idle: Callable[[], bool]) -> None:
        self._gpu_is_idle = gpu_is_idle
        self._before: dict[str, list[str]] = {}
        self._time = time.monotonic()

    def seen(self, processes: dict[str, list[str]]) -> bool:
        """Return whether a thread has been busy since the last call, and has taken new memory or left the GPU idle."""
        before, now = self._before, time.monotonic()
        least, self._time = _BUSY_TICKS_A_SECOND * (now - self._time), now

        def rise(name: str, stat: list[str], field: int) -> int:
            return int(stat[field]) - int(before[name][field]) if name in before else 0

        # Ray has a thousand threads, so only those of busy processes are read.
        working = [pid for pid, stat in processes.items() if rise(pid, stat, _USER_TICKS) > least]
        names = [f"{pid}/task/{task}" for pid in working for task in _threads(pid)]
        threads = {name: stat for name in names if (stat := proc.stat(name))}
        self._before = {**processes, **threads}
        busy = {name: stat for name, stat in threads.items() if rise(name, stat, _USER_TICKS) > least}
        return any(rise(name, stat, _PAGE_FAULTS) for name, stat in busy.items()) or bool(busy and self._gpu_is_idle())


def _threads(pid: str) -> list[str]:
    try:
        return os.listdir(f"/proc/{pid}/task")
    except OSError:  # it has just ended
        return []
