"""A node's memory, cores and cgroups: what is free, which cores are fast, and which processes belong together."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._core import files

_JUST_MADE_S = 5

_CORES = Path("/sys/devices/system/cpu")
_NEARLY = 0.85  # a GB10's big cores have 3.9 or 4.0 GHz, and its small ones 2.8 or 2.9

PROC = Path("/proc")


@dataclass(frozen=True)
class Memory:
    """A node's memory in bytes. `ours` is what stopping our services would free."""

    total: int = 0
    available: int = 0
    ours: int = 0


def read_memory() -> Memory:
    kib = dict(re.findall(r"(MemTotal|MemAvailable):\s+(\d+) kB", files.read("/proc/meminfo")))
    return Memory(int(kib["MemTotal"]) * 1024, int(kib["MemAvailable"]) * 1024)


def free_page_cache(folder: Path) -> None:
    """Drop a folder from the page cache. The kernel counts that as available, yet CUDA has failed to get it."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with suppress(OSError), path.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def free_shared_memory(folder: Path = Path("/dev/shm")) -> None:
    """Remove the queues that killed ranks have left behind. One that any process has mapped is another server's."""
    if not (queues := list(folder.glob("psm_*"))):
        return
    mapped = "".join(files.read(path) for path in Path("/proc").glob("[0-9]*/maps"))
    for path in queues:
        with suppress(OSError):
            found = path.stat()
            if (
                found.st_uid == os.getuid()
                and f"{path}\n" not in mapped
                and time.time() - found.st_mtime > _JUST_MADE_S
            ):
                path.unlink()


def keep_to_big_cores(cores: Path = _CORES) -> None:
    """Confine this process and its children to the big ones among the cores that it may use.

    A GB10 has ten of each of two kinds, and a rank on a small one holds up all ranks.
    """
    tops = {core: files.read(cores / f"cpu{core}/cpufreq/cpuinfo_max_freq").strip() for core in os.sched_getaffinity(0)}
    if all(map(str.isdecimal, tops.values())):
        least = _NEARLY * max(map(int, tops.values()))
        os.sched_setaffinity(0, {core for core, top in tops.items() if int(top) >= least})


def cgroup_of(process: Path) -> str:
    """Return the cgroup that systemd has put a process in. Empty if the process is gone."""
    match = re.search(r"^\d+:name=systemd:(.*)|^0::(.*)", files.read(process / "cgroup"), re.MULTILINE)
    return (match[1] or match[2] or "") if match else ""


class Cgroups:
    """Finds the processes of a unit. Each is looked up once, since reading all of /proc takes a core from the ranks."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def members(self, pids: Iterable[int]) -> list[str]:
        """Return the ids of all processes in the cgroups of these. The account's id would include builds too."""
        present = filter(str.isdecimal, os.listdir(PROC))
        self._known = {pid: self._known.get(pid) or cgroup_of(PROC / pid) for pid in present}
        groups = {cgroup_of(PROC / str(pid)) for pid in pids} - {""}
        return [pid for pid, group in self._known.items() if group in groups]
