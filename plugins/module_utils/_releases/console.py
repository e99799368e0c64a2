"""Running a job's programs into its log, and finding the error that mattered."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .._core.errors import SparkError
from .store import DISK_FIX

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
# Best first. A failed compile ends in pages of tracebacks that only say that it failed.
_SIGNS = (
    _DISK_FULL,
    re.compile(r"FAILED: \[code=137\]|Killed signal terminated program|^Killed$"),
    re.compile(
        r"^\S+[:(]\d+[:)\d]*:? (fatal |catastrophic )?error\b"
        r"|^\S*(nvcc|ptxas|g?cc|[cg]\+\+|cc1\w*|ld)\b.*\b(error|fatal) *:"
        r"|undefined reference to|^CMake Error|^fatal: "
    ),
    re.compile(r"^FAILED: "),
    re.compile(r"^(?!\S*CalledProcessError)[\w.]*(Error|Exception): "),
    re.compile(r"^\s*(error|ERROR)\b"),
)


def first_error(lines: Sequence[str]) -> str:
    """Return the first line that is a real error with the few that follow it, or else the end of the output."""
    for sign in _SIGNS:
        for number, line in enumerate(lines):
            if sign.search(line):
                return _excerpt(lines[number : number + 12])
    return _excerpt(lines[-20:])


def _excerpt(lines: Sequence[str]) -> str:
    return "\n".join(line[:400] for line in lines).strip()


def note(text: str) -> None:
    with suppress(OSError):  # the log may be on the disk that has filled up
        os.write(1, f"{text}\n".encode(errors="replace"))


def run(
    doing: str,
    argv: Sequence[str | Path],
    fix: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    watch: Callable[[str], None] | None = None,
) -> None:
    """Run a program to its end. `doing` completes "Could not ...", and `watch` sees each line."""
    note(f"== {doing}")
    lines = []
    with subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})},
        cwd=cwd,
    ) as process:
        for raw in process.stdout or ():
            line = _COLOUR.sub("", raw.rstrip())
            lines.append(line)
            note(line)
            if watch:
                watch(line)
    if process.returncode:
        error = first_error(lines) or f"{argv[0]} exited {process.returncode}."
        raise SparkError(f"Could not {doing}:\n{error}\n{DISK_FIX if _DISK_FULL.search(error) else fix}")
