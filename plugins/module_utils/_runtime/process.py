"""A program that a service runs. Its output goes on to the journal, and the end of it is kept as evidence."""

from __future__ import annotations

import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from .log_errors import ErrorFinder
from .start_progress import StartProgress

_OUR_POLLS = re.compile(r'"GET /(metrics|health) HTTP/1\.1" 200')
# A start that is stuck prints these for ever.
_IDLE_TALK = re.compile(r"No available shared memory broadcast|Waiting for|Still waiting|No available node types")


class Child:
    """A running program. `passed` has those of `milestones` that it has logged."""

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], errors: ErrorFinder, milestones: Collection[str] = ()
    ) -> None:
        self.lines: deque[str] = deque(maxlen=1000)
        self.passed: set[str] = set()
        self.progress_lines = 0
        self.progress = StartProgress()
        self._errors, self._milestones = errors, milestones
        # Text mode ends a line at a carriage return too, so a progress bar is seen as it moves.
        self._process = subprocess.Popen(
            argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace"
        )
        self.pid = self._process.pid
        self._reader = threading.Thread(target=self._relay, daemon=True)
        self._reader.start()

    def _relay(self) -> None:
        for line in self._process.stdout or ():
            if line.strip() and not _OUR_POLLS.search(line):
                sys.stdout.buffer.write(line.encode())
                sys.stdout.flush()
                self.lines.append(line)
                self._errors.feed(line)
                self.passed |= {milestone for milestone in self._milestones if milestone in line}
                if not _IDLE_TALK.search(line):
                    self.progress_lines += 1
                    self.progress.feed(line)

    def ended(self) -> str:
        """Return how it ended, or nothing while it runs."""
        if (status := self._process.poll()) is None:
            return ""
        self._reader.join(1)
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

    def stop(self, grace: float) -> None:
        """Ask it to end, and wait so many seconds. What is left after this, systemd kills with the rest of the unit."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
