"""What a service reads from its own node, and tidies there."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._core import files, proc
from .._core.layout import Layout
from .._system.gpu import NVIDIA_SMI
from .._system.host import parse_memory

_INCIDENTS = 20


def available() -> int:
    return parse_memory(files.read("/proc/meminfo"))["available"]


def _own_processes() -> Iterator[Path]:
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if folder.stat().st_uid == os.getuid():
                yield folder


def free_page_cache(folder: Path) -> None:
    """The kernel counts cached weights as available memory, yet CUDA has failed to get it."""
    for path in folder.rglob("*"):
        with suppress(OSError), path.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def free_shared_memory() -> None:
    """A rank that was killed leaves its queues behind."""
    for path in Path("/dev/shm").glob("psm_*"):
        with suppress(OSError):
            if path.stat().st_uid == os.getuid():
                path.unlink()


def describe_processes() -> str:
    rows = []
    for folder in _own_processes():
        state = proc.stat(folder.name)[:1]
        title = files.read(folder / "cmdline").replace("\0", " ").strip()[:100]
        rows.append(f"{folder.name:>8} {''.join(state)} {files.read(folder / 'wchan'):<24} {title}")
    return "\n".join(rows)


def save_incident(layout: Layout, reason: str, sections: dict[str, str]) -> Path:
    card = proc.run([NVIDIA_SMI], check=False, timeout=5).stdout
    parts = {**sections, "Memory": files.read("/proc/meminfo"), "GPU": card}
    path = layout.logs / f"incident-{time.strftime('%Y%m%d-%H%M%S')}.txt"
    with suppress(OSError):  # a full disk must not stop the restart
        files.write(path, "\n\n".join([reason, *(f"== {name}\n{text}" for name, text in parts.items() if text)]), 0o640)
        for old in sorted(layout.logs.glob("incident-*.txt"))[:-_INCIDENTS]:
            old.unlink()
    return path
