"""Tells a rank that compiles a kernel, which can take many minutes, from one that hangs."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable
from itertools import pairwise

from .._core import files, proc
from .._host import gpu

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
