"""The lease on the leader that keeps two runs from interleaving."""

from __future__ import annotations

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import records
from .layout import RUN_DIR

LEASE = RUN_DIR / "run.json"
LAPSES_AFTER = 600
_FORMAT = 1


@dataclass(frozen=True)
class Holder:
    run: str = ""
    lapses_in: int = 0


@contextmanager
def _holder(path: Path) -> Iterator[str]:
    path.parent.mkdir(exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield (records.load(path, Holder, _FORMAT) or Holder()).run


def take(run: str, instead_of: str = "", path: Path = LEASE) -> Holder | None:
    """Take the lease, or return who has it. `instead_of` is a run known to be dead."""
    with _holder(path) as holder:
        if holder not in ("", run, instead_of) and (idle := time.time() - path.stat().st_mtime) < LAPSES_AFTER:
            return Holder(holder, round(LAPSES_AFTER - idle))
        records.save(path, Holder(run), _FORMAT)
        path.touch()
        return None


def renew(run: str, path: Path = LEASE) -> None:
    if path.exists():
        with _holder(path) as holder:
            if holder == run:
                path.touch()


def release(run: str, path: Path = LEASE) -> None:
    if path.exists():
        with _holder(path) as holder:
            if holder == run:
                path.unlink()
