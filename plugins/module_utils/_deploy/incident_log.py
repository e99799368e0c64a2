"""What has gone wrong with a deployment, as its leader saw it. It outlives restarts, switches and reboots."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core import account, records
from .._core.errors import SparkError
from .._core.redact import redact
from .._schema.deployment import Cause, Failure
from .store import Deployment

FORMAT = 1
_KEPT = 20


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


def read(deployment: Deployment) -> Incidents:
    """Return the incidents. A damaged record counts from zero again."""
    with account.as_owner_of(deployment.layout.logs):
        found = records.load_untrusted(_path(deployment), Incidents, FORMAT) or Incidents()
    return replace(found, latest=found.latest[-_KEPT:])


def add(deployment: Deployment, failure: Failure, *, is_start: bool, secrets: Iterable[str] = ()) -> None:
    """Add a failure that the leading supervisor has seen. A full disk must not stop its restart."""
    incident = Incident(time.time(), failure.cause.reported, is_start, redact(str(failure), secrets), failure.incident)
    with suppress(OSError, SparkError):
        old, cause = read(deployment), incident.cause.value
        new = Incidents({**old.counts, cause: old.counts.get(cause, 0) + 1}, [*old.latest, incident][-_KEPT:])
        records.save(_path(deployment), new, FORMAT)


def _path(deployment: Deployment) -> Path:
    return deployment.logs / "restarts.json"
