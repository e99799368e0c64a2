"""The evidence that a node saves when a start or a server ends in a fault."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from .._core import files, proc
from .._host.gpu import NVIDIA_SMI

_KEPT = 20


def describe_processes(pids: Iterable[str]) -> str:
    rows = []
    for pid in pids:
        title = files.read(f"/proc/{pid}/cmdline").replace("\0", " ").strip()[:100]
        rows.append(f"{pid:>8} {''.join(proc.stat(pid)[:1])} {files.read(f'/proc/{pid}/wchan'):<24} {title}")
    return "\n".join(rows)


def save(folder: Path, reason: str, sections: Mapping[str, str]) -> str:
    """Save the evidence, and return the file's path.

    On a full disk, which must not stop the restart, return nothing.
    """
    card = proc.run([NVIDIA_SMI], check=False, timeout=5).stdout
    parts = {**sections, "Memory": files.read("/proc/meminfo"), "GPU": card}
    text = "\n\n".join([reason, *(f"== {name}\n{text}" for name, text in parts.items() if text)])
    path = folder / f"incident-{time.strftime('%Y%m%d-%H%M%S')}.txt"
    try:
        for old in sorted(folder.glob("incident-*.txt"))[: 1 - _KEPT]:
            old.unlink()
        files.write(path, text, mode=0o640)
    except OSError:
        return ""
    return str(path)
