"""A node's memory: how much is free, and giving back what nobody needs."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._core import files

_JUST_MADE_S = 5


@dataclass(frozen=True)
class Memory:
    """A node's memory in bytes. `ours` is what stopping our services would free."""

    total: int = 0
    available: int = 0
    ours: int = 0


def read() -> Memory:
    kib = dict(re.findall(r"^(\w+):\s+(\d+) kB", files.read("/proc/meminfo"), re.MULTILINE))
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
