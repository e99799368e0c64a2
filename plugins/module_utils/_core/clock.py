"""Time, as something that a caller can be given."""

from __future__ import annotations

import time


class Clock:
    def now(self) -> float:
        """Return a time in seconds that only ever goes forward."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
