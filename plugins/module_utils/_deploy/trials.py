"""The set-ups that a tune may start on this node, and the lock by which the services know that it runs."""

from __future__ import annotations

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._core import files, records
from .._core.records import DamagedFileError
from .._schema.tuning import Variants
from .store import Deployment

_FORMAT = 1


def _path(deployment: Deployment) -> Path:
    return deployment.folder / "trials.json"


def _lock_path(deployment: Deployment) -> Path:
    return deployment.folder / "tune.lock"


def save(deployment: Deployment, variants: Variants) -> bool:
    """Store the set-ups of a tune. Root acts on it, so the account may only read it."""
    return records.save(_path(deployment), variants, _FORMAT, mode=0o440, group=deployment.layout.user)


def remove(deployment: Deployment) -> None:
    files.remove(_path(deployment))


def _load(deployment: Deployment) -> Variants | None:
    with suppress(DamagedFileError):  # the next tune writes it anew
        return records.load(_path(deployment), Variants, _FORMAT)
    return None


def ids(deployment: Deployment) -> set[str]:
    return set(variants.differences) if (variants := _load(deployment)) else set()


def unpack(deployment: Deployment, setup_id: str) -> bool:
    """Store one of them as a set-up. False if there is none of that id."""
    if not (variants := _load(deployment)) or setup_id not in variants.differences:
        return False
    deployment.save_setup(variants.setup(setup_id))
    return True


def job_name(deployment: Deployment) -> str:
    return f"tune-{deployment.name}"


@contextmanager
def tuning(deployment: Deployment) -> Iterator[None]:
    """Hold the lock of a running tune. The kernel lifts it however the tuner ends, so no trial outlives that."""
    files.write(_lock_path(deployment), "", mode=0o440, group=deployment.layout.user)
    with _lock_path(deployment).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def is_tuning(deployment: Deployment) -> bool:
    try:
        with _lock_path(deployment).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
