"""Time, as something that a caller can be given."""

from __future__ import annotations

import time


class Clock:
    def now(self) -> float:
        """Seconds that only ever go forward."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
