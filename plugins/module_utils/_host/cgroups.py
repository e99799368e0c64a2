"""Which processes belong together. The account also runs builds and other deployments, so its user id does not tell."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from .._core import files

PROC = Path("/proc")


def of(process: Path) -> str:
    """Return the cgroup that systemd has put a process in. Empty if the process is gone."""
    match = re.search(r"^\d+:name=systemd:(.*)|^0::(.*)", files.read(process / "cgroup"), re.MULTILINE)
    return (match[1] or match[2] or "") if match else ""


def members(pids: Iterable[int]) -> list[str]:
    """Return the ids of all processes in the cgroups of these."""
    groups = {of(PROC / str(pid)) for pid in pids} - {""}
    return [folder.name for folder in PROC.glob("[0-9]*") if of(folder) in groups]
