"""What the services store of their state.

The status files are kept in memory, so a reboot starts afresh. The incidents, which are what has gone wrong as the
leader saw it, outlive restarts, switches and reboots.
"""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from .._core import account, files, records
from .._core.errors import SparkError
from .._core.records import DamagedFileError
from .._core.safe_text import redact
from .._schema.deployment import Cause, Failure
from .._schema.status import Drain, Phase, Restarts, Service, Status
from .store import FORMAT, Deployment

T = TypeVar("T")
_OUR_PROGRAM = re.compile(r"\0_runtime\.")


def make_folder(deployment: Deployment) -> None:
    deployment.status_folder.mkdir(parents=True, exist_ok=True)
    for parent in list(deployment.status_folder.parents)[:2]:
        parent.chmod(0o755)
    shutil.chown(deployment.status_folder, deployment.layout.user)


class StatusFile:
    """One service's own. Each new phase also goes to the journal."""

    def __init__(self, deployment: Deployment, service: Service, setup_id: str) -> None:
        self._path = deployment.status_folder / f"{service.value}.json"
        self._status = Status(setup_id, os.getpid(), Phase.STARTING, "", 0)

    @property
    def phase(self) -> Phase:
        return self._status.phase

    def set_phase(self, phase: Phase, detail: str = "", *, quiet: bool = False) -> None:
        """Store the phase, and log it. With `quiet`, a new detail alone is not logged."""
        old = self._status
        is_new = phase != old.phase or not old.since
        if is_new or (detail != old.detail and not quiet):
            print(f"spark: {phase.value}{': ' if detail else ''}{detail}", flush=True)
        if is_new and old.phase is Phase.LOADING:
            old = replace(old, load_seconds=round(time.time() - old.since, 1))
        self._save(replace(old, phase=phase, detail=detail, since=time.time() if is_new else old.since))

    def warn(self, warning: str) -> None:
        """Add a line to the warnings of this start."""
        print(f"spark: {warning}", flush=True)
        self._save(replace(self._status, warning=f"{self._status.warning}\n{warning}".lstrip()))

    def set_has_leader(self) -> None:
        self._save(replace(self._status, has_leader=True))

    def set_model_stamp(self, stamp: str) -> None:
        self._save(replace(self._status, model_stamp=stamp))

    def _save(self, status: Status) -> None:
        if status != self._status:
            self._status = status
            _save(self._path, status)


def _save(path: Path, record: object) -> None:
    try:
        with account.as_owner_of(path.parent):
            records.save(path, record, FORMAT)
    except OSError as error:  # no reason to end a server
        print(f"spark: {path} cannot be written: {error}", flush=True)


def _load(path: Path, kind: type[T]) -> T | None:
    """Return a record, or None if it is absent or damaged. Its service then writes it anew."""
    return records.load_untrusted(path, kind, FORMAT)


def read(deployment: Deployment, service: Service) -> Status | None:
    """Return a service's status, or None unless it runs now."""
    status = _load(deployment.status_folder / f"{service.value}.json", Status)
    return status if status and _OUR_PROGRAM.search(files.read(f"/proc/{status.pid}/cmdline")) else None


def restarts(deployment: Deployment) -> Restarts:
    """Return the restarts since the latest switch."""
    with suppress(DamagedFileError):
        began = deployment.slots().switch.began
        found = _load(deployment.status_folder / "restarts.json", Restarts)
        return found if found and found.switch == began else Restarts(switch=began)
    return _load(deployment.status_folder / "restarts.json", Restarts) or Restarts()


def save_restarts(deployment: Deployment, record: Restarts) -> None:
    _save(deployment.status_folder / "restarts.json", record)


def drain(deployment: Deployment) -> Drain | None:
    return _load(deployment.status_folder / "drain.json", Drain)


def save_drain(deployment: Deployment, record: Drain) -> None:
    _save(deployment.status_folder / "drain.json", record)


def clear_restarts(deployment: Deployment) -> None:
    folder = deployment.status_folder
    with suppress(OSError), account.as_owner_of(folder):  # what cannot be removed is no record either
        (folder / "restarts.json").unlink(missing_ok=True)


INCIDENTS_FORMAT = 1
_INCIDENTS_KEPT = 20


@dataclass(frozen=True)
class Incident:
    """A failure as it is listed. `path` is the leader's evidence. With `is_start`, the server had not yet served."""

    time: float
    cause: Cause
    is_start: bool
    reason: str
    path: str = ""


@dataclass(frozen=True)
class Incidents:
    """A deployment's incidents. `counts` go by the cause's value, and only ever rise. `latest` has the newest last."""

    counts: dict[str, int] = field(default_factory=dict)
    latest: list[Incident] = field(default_factory=list)


def incidents(deployment: Deployment) -> Incidents:
    """Return the incidents. A damaged record counts from zero again."""
    with account.as_owner_of(deployment.layout.logs):
        found = records.load_untrusted(_incidents_path(deployment), Incidents, INCIDENTS_FORMAT) or Incidents()
    return replace(found, latest=found.latest[-_INCIDENTS_KEPT:])


def add_incident(deployment: Deployment, failure: Failure, *, is_start: bool, secrets: Iterable[str] = ()) -> None:
    """Add a failure that the leading supervisor has seen. A full disk must not stop its restart."""
    incident = Incident(time.time(), failure.cause.reported, is_start, redact(str(failure), secrets), failure.incident)
    with suppress(OSError, SparkError):
        old, cause = incidents(deployment), incident.cause.value
        new = Incidents({**old.counts, cause: old.counts.get(cause, 0) + 1}, [*old.latest, incident][-_INCIDENTS_KEPT:])
        records.save(_incidents_path(deployment), new, INCIDENTS_FORMAT)


def _incidents_path(deployment: Deployment) -> Path:
    return deployment.logs / "restarts.json"
