"""A program that a service runs, and what its output shows: its progress, and which error came first on which node."""

from __future__ import annotations

import re
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._schema.status import LoggedError

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PREFIX = re.compile(
    r"(?P<source>(?:\([\w .=,:-]*pid=[^)]*\) ?|\[rank\d+\]: ?)*)(?:(?P<level>[A-Z]+) \d\d-\d\d [\d:.]+ \[[^\]]*\] ?)?"
)
_REMOTE = re.compile(r"pid=\d+, ip=([\d.]+)")
_ERROR = re.compile(r"^[\w.]*(Error|Exception)(\([\w.]+\))?(: |:?$)|^\S.*\berror: |^!+ Segfault")
_TRACEBACK = re.compile(r"Traceback \(most|During handling|The above exception")
_FATAL = re.compile(r"WorkerProc (hit an exception|failed)|EngineCore (failed to start|encountered a fatal error)")
# These only wrap an error that stands elsewhere, or follow from it.
_CONSEQUENCE = re.compile(
    r"(Engine core|WorkerProc) initialization failed|EngineDeadError|ActorDiedError|RayTaskError\(\w+\): ray::"
    r"|Connection (closed|reset) by peer|BrokenPipeError|RuntimeError: cancelled"
)
_RAYS_MARK = re.compile(r":(job_id|actor_name|task_name|task_attempt_\w+|info_message):")
_LINES_BEFORE, _LINES_AFTER, _KEPT = 10, 10, 200
# An error that vLLM has outlived by this much was harmless.
_OUTLIVED_S = 60


def plain(line: str) -> str:
    """Return a line without its colours, process and time."""
    return _PREFIX.sub("", _COLOUR.sub("", line), count=1).rstrip()


def parts(line: str) -> tuple[str, str, str]:
    """Return a line's process, level and text. The first two may be empty."""
    prefix = _PREFIX.match(_COLOUR.sub("", line))
    assert prefix  # all of it is optional
    return prefix["source"].strip(), prefix["level"] or "", plain(line)


def is_error(text: str) -> bool:
    return bool(_ERROR.search(text))


def is_consequence(text: str) -> bool:
    return bool(_CONSEQUENCE.search(text))


def remote_address(line: str) -> str:
    """Return the address with which Ray marks a line that it passes on from another node, or nothing."""
    return match[1] if (match := _REMOTE.search(line[:300])) else ""


def first_cause(errors: Iterable[LoggedError]) -> LoggedError | None:
    """Return the error that the others follow from.

    The engine fails because a worker has, and a worker's lines can come later, so they go first.
    """
    found = list(errors)
    latest = max((error.time for error in found), default=0)
    return min(
        (error for error in found if latest - error.time < _OUTLIVED_S),
        key=lambda error: (is_consequence(error.message), not error.is_from_worker, error.time),
        default=None,
    )


class ErrorFinder:
    """Collects the errors in the lines that it is fed. `hosts` names the other nodes by address."""

    def __init__(self, host: str, hosts: Mapping[str, str]) -> None:
        self.errors: deque[LoggedError] = deque(maxlen=_KEPT)
        self.has_seen_fatal = False
        self._host, self._hosts = host, hosts
        self._recent: deque[tuple[str, str]] = deque(maxlen=_KEPT)
        self._raised_on: dict[str, str] = {}
        self._open: tuple[str, int] = ("", 0)  # whose message may go on, and for how many lines

    def feed(self, line: str, *, is_from_worker: bool = False) -> None:
        source, level, text = parts(line)
        if level not in ("", "ERROR", "CRITICAL") or not text:
            self._open = ("", 0) if source == self._open[0] else self._open
            return
        self.has_seen_fatal |= bool(_FATAL.search(text))
        self._recent.append((source, text))
        # Ray also raises a worker's error again in the engine, below a line with that address.
        if host := self._hosts.get(remote_address(line)):
            self._raised_on[source] = host
        if is_error(text):
            self._add(source, text, is_from_worker or "Worker" in source or source in self._raised_on)
        elif _TRACEBACK.match(text):
            self._open = ("", 0)
        elif self._open[1] and source == self._open[0]:
            self.errors[-1] = replace(self.errors[-1], lines=f"{self.errors[-1].lines}\n{text}")
            self._open = (source, self._open[1] - 1)

    def _add(self, source: str, message: str, is_from_worker: bool) -> None:
        own = [text for other, text in self._recent if other == source][-_LINES_BEFORE - 1 :]
        start = max((at for at, text in enumerate(own) if text.startswith(("Traceback", "usage: "))), default=0)
        host = self._raised_on.get(source, self._host)
        self.errors.append(LoggedError(host, message, "\n".join(own[start:]), time.time(), is_from_worker))
        self._open = (source, _LINES_AFTER)

    def first(self) -> LoggedError | None:
        error = first_cause(list(self.errors))
        return error and replace(error, is_fatal=self.has_seen_fatal)


class WorkerLogs:
    """The log files of this node's Ray workers. The leader can end before Ray has passed their last lines on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read = {path: path.stat().st_size for path in self._paths()}

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("ray/session_latest/logs/worker-*.[oe][ur][tr]"))

    def new_lines(self) -> list[str]:
        lines = []
        for path in self._paths():
            with suppress(OSError), path.open("rb") as stream:
                stream.seek(done := self._read.get(path, 0))
                whole, end, _ = stream.read().rpartition(b"\n")
                self._read[path] = done + len(whole + end)
                lines += whole.decode(errors="replace").splitlines()
        return [line for line in lines if line.strip() and not _RAYS_MARK.match(line)]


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
