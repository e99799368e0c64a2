"""Tells a rank that compiles a kernel, which can take many minutes, from one that hangs."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from pathlib import Path

from .._core import files, proc

_COMPILERS = {"cc1", "cc1plus", "cicc", "ninja", "nvcc", "ptxas", "ptxas-blackwell"}
_BUSY_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK") / 4
_PARENT, _PAGE_FAULTS, _USER_TICKS = 1, 7, 11  # in proc.stat


def descendants(roots: Collection[int]) -> dict[str, list[str]]:
    """The fields of each process below these, by its id."""
    stats = {path.name: stat for path in Path("/proc").glob("[0-9]*") if (stat := proc.stat(path.name))}
    found: dict[str, list[str]] = {}
    parents = set(map(str, roots))
    while parents := {pid for pid, stat in stats.items() if stat[_PARENT] in parents and pid not in found}:
        found.update({pid: stats[pid] for pid in parents})
    return found


def has_compiler(processes: Collection[str]) -> bool:
    return any(files.read(f"/proc/{pid}/comm").strip() in _COMPILERS for pid in processes)


class SilentCompiles:
    """The driver, Triton and CuTe compile inside the rank's process, and print nothing.

    A rank that waits for a lost peer keeps a core busy too, but on the same few pages. A compiler takes new ones.
    """

    def __init__(self) -> None:
        self._before: dict[str, list[str]] = {}
        self._time = time.monotonic()

    def seen(self, processes: dict[str, list[str]]) -> bool:
        """Whether one thread has both been busy and taken new memory since the last call."""
        before, now = self._before, time.monotonic()
        least, self._time = _BUSY_TICKS_A_SECOND * (now - self._time), now

        def rise(name: str, stat: list[str], field: int) -> int:
            return int(stat[field]) - int(before[name][field]) if stat and name in before else 0

        # Ray has a thousand threads, so only those of busy processes are read.
        busy = [pid for pid, stat in processes.items() if rise(pid, stat, _USER_TICKS) > least]
        names = [f"{pid}/task/{task.name}" for pid in busy for task in Path("/proc", pid).glob("task/*")]
        threads = {name: stat for name in names if (stat := proc.stat(name))}
        self._before = {**processes, **threads}
        return any(
            rise(name, stat, _USER_TICKS) > least and rise(name, stat, _PAGE_FAULTS) for name, stat in threads.items()
        )
