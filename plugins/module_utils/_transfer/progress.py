"""Work on many files at once, while saying how fast it goes."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from .._core.errors import SparkError

STREAMS = 8
REPORT_SECONDS = 3.0
Item = TypeVar("Item")
Say = Callable[[str], None]


def amount(size: float) -> str:
    """Return bytes in the decimal units that the Hub shows."""
    for unit, factor in (("GB", 1e9), ("MB", 1e6)):
        if size >= factor:
            return f"{size / factor:.1f} {unit}"
    return f"{size / 1e3:.0f} kB"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Meter:
    """Counts the bytes of one piece of work, over all its threads."""

    def __init__(self, what: str, total: int, say: Say) -> None:
        self.what, self.total, self.say = what, total, say
        self.done = 0
        self.note = ""
        self.cancelled = threading.Event()
        self._lock = threading.Lock()
        self._started = time.monotonic()

    def count(self, size: int) -> None:
        if self.cancelled.is_set():
            raise SparkError(f"{self.what} was cancelled.")
        with self._lock:
            self.done += size

    def line(self) -> str:
        text, rate = f"{self.what}: {amount(self.done)}", self.done / max(time.monotonic() - self._started, 1e-3)
        if self.done > self.total:  # some indexes give no sizes
            text += f", {amount(rate)}/s"
        else:
            text += f" of {amount(self.total)}"
            text += f", {amount(rate)}/s, {duration((self.total - self.done) / rate)} left" if rate else ""
        return f"{text} ({self.note})" if self.note else text

    def each(self, items: Sequence[Item], work: Callable[[Item], None]) -> None:
        """Run `work` on every item in parallel. The first failure stops the rest and is raised."""
        with ThreadPoolExecutor(STREAMS) as pool:
            waiting = {pool.submit(work, item) for item in items}
            try:
                while waiting:
                    finished, waiting = wait(waiting, REPORT_SECONDS, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    if waiting:
                        self.say(self.line())
            except BaseException:
                self.cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise
