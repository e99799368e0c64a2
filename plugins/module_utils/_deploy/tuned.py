"""What tunes have found for a deployment, kept on the node that led them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .._core import records
from .._core.records import DamagedFileError
from .._schema.tuning import Tuned
from .store import Deployment

_FORMAT = 1
_MOST_KEPT = 32


@dataclass(frozen=True)
class _Record:
    layers: list[Tuned] = field(default_factory=list)


def _path(deployment: Deployment) -> Path:
    return deployment.folder / "tuned.json"


def load(deployment: Deployment) -> list[Tuned]:
    """Return the tuned layers, the newest first."""
    return (records.load(_path(deployment), _Record, _FORMAT) or _Record()).layers


def add(deployment: Deployment, layer: Tuned) -> None:
    """Store a layer. Those of other models, releases and hosts stay, for the day that the owner goes back to them."""
    others = []
    with suppress(DamagedFileError):
        others = [old for old in load(deployment) if old.scope != layer.scope]
    record = _Record([layer, *others][:_MOST_KEPT])
    records.save(_path(deployment), record, _FORMAT, mode=0o600)
