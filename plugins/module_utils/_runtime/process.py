"""A program that a service runs. Its output goes on to the journal, shows its progress, and is kept as evidence."""

from __future__ import annotations

import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from .log_errors import ErrorFinder

_WEIGHTS = "loading the weights"
# Each step, with the line that begins it.
_STEPS = {
    "starting vLLM": "",
    "starting the ranks": r"Initializing a V1 LLM engine",
    _WEIGHTS: r"Starting to load model|Loading model from scratch",
    "compiling the model": r"Model loading took",
    # An extensible KV cache has its size only after the warm-up.
    "warming up the kernels": r"KV cache size: |JIT kernel warmup starting",
    "starting the API": r"init engine \(",
}
_NAMES = list(_STEPS)
_BEGINNINGS = re.compile("|".join(f"({begins})" for begins in _STEPS.values() if begins))
# The CUDA graphs have bars too, but one after another, so none tells how far their step is.
_WEIGHTS_BAR = re.compile(r"oading .*(?:shards|safetensors).*? (\d{1,3})%")


class StartProgress:
    """How far a start has come, by the milestones and the progress bars in vLLM's log.

    It never goes back, although a draft model and slower ranks log the same milestones again.
    """

    def __init__(self) -> None:
        self._step, self._share = 0, ""

    def feed(self, line: str) -> None:
        start = line[:400]
        if (begun := _BEGINNINGS.search(start)) and (step := begun.lastindex or 0) > self._step:
            self._step, self._share = step, ""
        elif _NAMES[self._step] == _WEIGHTS and (bar := _WEIGHTS_BAR.search(start)):
            self._share = f", {bar[1]}%"

    def __str__(self) -> str:
        return f"step {self._step + 1} of {len(_NAMES)}, {_NAMES[self._step]}{self._share}"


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
