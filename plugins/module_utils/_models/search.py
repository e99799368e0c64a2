"""Find files that a node already has, in the owner's folders and in the store."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from .._core import files
from .._core.layout import Layout
from .._host.host import Account
from .._transfer import manifest
from .._transfer.manifest import Entry
from . import client_files, store
from .folder import expand, walk

# Bounds the search of a folder that turns out to hold a data set.
_MOST_FILES = 20_000


@dataclass(frozen=True)
class Found:
    """`hint` is the hash that the file is said to have. `obstacle` says why it cannot be hard-linked."""

    path: str
    size: int
    hint: str = ""
    obstacle: str = ""


class Index:
    """Found files, by the entries that they may be."""

    def __init__(self, found: Iterable[Found]) -> None:
        self._by_hint: dict[str, list[Found]] = {}
        self._by_name: dict[tuple[str, int], list[Found]] = {}
        for item in found:
            self._by_hint.setdefault(item.hint, []).append(item)
            self._by_name.setdefault((PurePosixPath(item.path).name, item.size), []).append(item)

    def candidates(self, entry: Entry) -> list[Found]:
        """The likeliest and cheapest first. Only its hash proves a candidate."""
        if not entry.digest:
            return []
        kind = entry.digest.partition(":")[0]
        said = [item for item in self._by_hint.get(entry.digest, []) if item.size == entry.size]
        alike = self._by_name.get((PurePosixPath(entry.name).name, entry.size), [])
        unknown = [item for item in alike if not item.hint.startswith(kind)]
        return sorted(said + unknown, key=lambda item: bool(item.obstacle))


def obstacle(found: os.stat_result, device: int) -> str:
    if found.st_dev != device:
        return "on another filesystem"
    return "" if found.st_mode & stat.S_IROTH else "not readable by the service"


def _hint(path: Path) -> str:
    """The Hub's client names a blob by its hash, or else notes the hash beside the file."""
    if path.is_symlink():
        said = Path(os.readlink(path)).name
    else:
        note = files.read(path.parent / ".cache" / "huggingface" / "download" / f"{path.name}.metadata")
        said = "".join(note.splitlines()[1:2])
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", said):
        return ""
    return f"{'git' if len(said) == 40 else 'sha256'}:{said}"


def roots(login: Account, env: Mapping[str, str], more: Sequence[str]) -> list[Path]:
    caches = client_files.caches(env, login.home)
    return [Path(login.home, "models"), *caches, *(expand(name, login) for name in more)]


def search(layout: Layout, places: Iterable[Path]) -> Iterator[Found]:
    device = store.nearest_folder(layout).stat().st_dev
    for record in sorted(layout.models.glob(f"[!.]*/{manifest.NAME}")):
        for name, entry in manifest.intact(record.parent).items():
            yield Found(str(record.parent / name), entry.size, entry.digest)
    for place in places:
        for path, found in islice(walk(place, depth=5), _MOST_FILES):
            if path.parent.name != "blobs":
                yield Found(str(path), found.st_size, _hint(path), obstacle(found, device))


def originals(layout: Layout, origin: str, entries: Iterable[Entry]) -> dict[str, Found]:
    """The files of a folder that was named as a model."""
    device = store.nearest_folder(layout).stat().st_dev
    paths = {entry.name: Path(origin, entry.name) for entry in entries}
    stats = {name: path.stat() for name, path in paths.items()}
    return {name: Found(str(paths[name]), got.st_size, obstacle=obstacle(got, device)) for name, got in stats.items()}
