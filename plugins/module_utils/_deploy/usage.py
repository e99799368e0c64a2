"""Requests and tokens by key. Only counts are stored."""

from __future__ import annotations

import hmac
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from .._core import account, files, records
from .._core.layout import Layout

FORMAT = 1
UNCOUNTED_HEADER = "X-Spark-Uncounted"
# Far more than a cluster has. The account could write any number of either.
_MOST_FILES, _MOST_KEYS = 512, 4096


@dataclass(frozen=True)
class Usage:
    """Requests and their tokens. Only counts are stored."""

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
    """Add to a deployment's counts, as the service account. Its API may have several processes."""
    folder = _folder(layout)
    folder.mkdir(parents=True, exist_ok=True)
    with files.locked(folder):
        path = folder / f"{deployment}.json"
        records.save(path, _Record(summed(_load(path), counts)), FORMAT)


def read(layout: Layout) -> dict[str, Usage]:
    """Return the counts by the key's name, summed over this node's deployments, removed ones too."""
    total: dict[str, Usage] = {}
    with suppress(OSError), account.as_owner_of(layout.logs), os.scandir(_folder(layout)) as entries:
        for entry in islice(entries, _MOST_FILES):
            if entry.name.endswith(".json") and len({*total, *(counts := _load(Path(entry.path)))}) <= _MOST_KEYS:
                total = summed(total, counts)
    return total


def uncounted_mark(token: str) -> str:
    """Return the value of UNCOUNTED_HEADER that keeps a request out of the counts. No client has the token for it."""
    return hmac.new(token.encode(), b"spark-uncounted", "sha256").hexdigest() if token else ""


def _folder(layout: Layout) -> Path:
    return layout.logs / "usage"


def _load(path: Path) -> dict[str, Usage]:
    """Return one deployment's counts. A damaged record counts from zero again."""
    return (records.load_untrusted(path, _Record, FORMAT) or _Record()).keys
