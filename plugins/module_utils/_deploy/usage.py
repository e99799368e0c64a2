"""Requests and tokens by key. Only counts are stored."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .._core import account, files, records
from .._core.layout import Layout

FORMAT = 1


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.requests + other.requests,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
        )


@dataclass(frozen=True)
class _Record:
    keys: dict[str, Usage] = field(default_factory=dict)


def summed(*counts: Mapping[str, Usage]) -> dict[str, Usage]:
    names = sorted({name for part in counts for name in part})
    return {name: sum((part[name] for part in counts if name in part), Usage()) for name in names}


def add(layout: Layout, deployment: str, counts: Mapping[str, Usage]) -> None:
    """For the service account. A deployment's API may have several processes."""
    folder = _folder(layout)
    folder.mkdir(parents=True, exist_ok=True)
    with files.locked(folder):
        path = folder / f"{deployment}.json"
        records.save(path, _Record(summed(_load(path), counts)), FORMAT)


def read(layout: Layout) -> dict[str, Usage]:
    """By the key's name, summed over this node's deployments, removed ones too."""
    with account.as_owner_of(layout.logs):
        return summed(*map(_load, _folder(layout).glob("*.json")))


def _folder(layout: Layout) -> Path:
    return layout.logs / "usage"


def _load(path: Path) -> dict[str, Usage]:
    """A damaged record counts from zero again."""
    with suppress(records.DamagedFileError):
        return (records.load(path, _Record, FORMAT) or _Record()).keys
    return {}
