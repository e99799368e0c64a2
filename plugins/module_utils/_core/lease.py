"""The leases that keep two runs from interleaving. A run has one on each node that it may change.

The leader decides between runs that include it: one has the lease there, and all share the followers' while they
find that out. A run that leaves the leader out shares nothing.
"""

from __future__ import annotations

import json
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import files, records
from .layout import RUN_DIR
from .records import digest

LEASE = RUN_DIR / "run.json"
LAPSES_AFTER = 600
_FORMAT = 1


@dataclass(frozen=True)
class Holder:
    run: str = ""
    lapses_in: int = 0


@contextmanager
def _holders(path: Path) -> Iterator[dict[Path, Holder]]:
    """Yield the holder that each file names, while no other process changes any."""
    path.parent.mkdir(exist_ok=True)
    lock = path.with_suffix(".lock")
    lock.touch(0o600)
    lock.chmod(0o600)  # whoever can open it can keep every run waiting
    with files.locked(lock):
        found = {one: records.load(one, Holder, _FORMAT) for one in _files(path)}
        yield {
            one: Holder(holder.run, round(LAPSES_AFTER - (time.time() - one.stat().st_mtime)))
            for one, holder in found.items()
            if holder
        }


def _files(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.stem}*{path.suffix}"))


def _share(run: str, path: Path) -> Path:
    return path.with_stem(f"{path.stem}-{digest(run)[:12]}")


def take(run: str, instead_of: str = "", path: Path = LEASE, *, is_shared: bool = False) -> Holder | None:
    """Take the lease, or return who has it. `instead_of` is a run known to be dead."""
    with _holders(path) as holders:
        for file in [file for file, holder in holders.items() if holder.run == instead_of or holder.lapses_in <= 0]:
            file.unlink()
            del holders[file]
        for file, holder in holders.items():
            if holder.run != run and (file == path or not is_shared):
                return holder
        records.save(own := _share(run, path) if is_shared else path, Holder(run), _FORMAT)
        own.touch()
        return None


def other_holder(run: str, path: Path = LEASE) -> Holder | None:
    """Return another run that has the lease or a share of it, if there is one."""
    if not _files(path):
        return None
    with _holders(path) as holders:
        return next((holder for holder in holders.values() if holder.run != run and holder.lapses_in > 0), None)


def renew(run: str, path: Path = LEASE) -> None:
    if _files(path):
        with _holders(path) as holders:
            for file in (file for file, holder in holders.items() if holder.run == run):
                file.touch()


def renewal_command(run: str, path: Path = LEASE) -> str:
    """Return a shell command that does what `renew` does, and prints nothing once the run has no lease here."""
    return f"{_listing_command(run, path)} | xargs -r sh -c 'touch -c \"$0\" && echo renewed'"


def release_command(run: str, path: Path = LEASE) -> str:
    """Return a shell command that gives back this run's lease, and leaves another's. A module takes far longer."""
    lock = shlex.quote(str(path.with_suffix(".lock")))
    removal = shlex.quote(f"{_listing_command(run, path)} | xargs -r rm -f")
    return f"test ! -e {lock} || flock --timeout {files.LOCK_PATIENCE_S} {lock} sh -c {removal}"


def _listing_command(run: str, path: Path) -> str:
    return shlex.join(["grep", "-lsF", json.dumps(run), str(path), str(_share(run, path))])
