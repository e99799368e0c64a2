"""Find files that a node already has, in the owner's folders and in the store."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from .._core import files
from .._core.layout import Layout
from .._host.host import Account
from .._transfer import disk, manifest
from .._transfer.manifest import Entry
from . import client_files, store
from .folder import expand, walk
from .links import Links
from .model import Model

# Bounds the search of a folder that turns out to hold a data set.
_MOST_FILES = 20_000
OVERWRITABLE = "files that you may overwrite"
STILL_SHARED = "linked to files of yours"


@dataclass(frozen=True)
class Found:
    """A file on this node. `hint` is its supposed hash. `obstacle` says why it must be copied, not hard-linked.

    `can_reflink`: its copy takes no space. Only a stored file has `mtime_ns`.
    """

    path: str
    size: int
    hint: str = ""
    obstacle: str = ""
    can_reflink: bool = False
    mtime_ns: int = 0


class Index:
    """Found files, by the entries that they may be."""

    def __init__(self, found: Iterable[Found]) -> None:
        self._by_hint: dict[str, list[Found]] = {}
        self._by_name: dict[tuple[str, int], list[Found]] = {}
        for item in found:
            self._by_hint.setdefault(item.hint, []).append(item)
            self._by_name.setdefault((PurePosixPath(item.path).name, item.size), []).append(item)

    def candidates(self, entry: Entry) -> list[Found]:
        """Return the files that may be this entry, likeliest and cheapest first. Only its hash proves a candidate."""
        if not entry.digest:
            return []
        kind = entry.digest.partition(":")[0]
        said = [item for item in self._by_hint.get(entry.digest, []) if item.size == entry.size]
        alike = self._by_name.get((PurePosixPath(entry.name).name, entry.size), [])
        unknown = [item for item in alike if not item.hint.startswith(kind)]
        return sorted(said + unknown, key=lambda item: bool(item.obstacle))

    def twin(self, entry: Entry) -> Found | None:
        """Return the stored file that an earlier version of an owner's folder probably has in common with this one."""
        alike = self._by_name.get((PurePosixPath(entry.name).name, entry.size), [])
        return next((item for item in alike if entry.mtime_ns and item.mtime_ns == entry.mtime_ns), None)


def _hint(path: Path) -> str:
    """Return a file's supposed hash. The Hub's client names a blob by it, or else notes it beside the file."""
    if path.is_symlink():
        said = Path(os.readlink(path)).name
    else:
        note = files.read(path.parent / ".cache" / "huggingface" / "download" / f"{path.name}.metadata")
        said = "".join(note.splitlines()[1:2])
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", said):
        return ""
    return f"{'git' if len(said) == 40 else 'sha256'}:{said}"


class Finder:
    """Looks through the store, the login user's `~/models` and caches, and the `more` folders."""

    def __init__(
        self, layout: Layout, login: Account, env: Mapping[str, str], more: Sequence[str], models: Iterable[Model]
    ) -> None:
        self._layout, self._login, self._env, self._more, self._models = layout, login, env, more, models
        self._store = store.nearest_folder(layout)
        self._device = self._store.stat().st_dev

    @cached_property
    def _roots(self) -> list[Path]:
        caches = client_files.caches(self._env, self._login.home)
        return [Path(self._login.home, "models"), *caches, *(expand(name, self._login) for name in self._more)]

    @cached_property
    def has_reflinks(self) -> bool:
        return disk.has_reflinks(self._store)

    def links(self) -> Links:
        def places() -> list[Path]:
            origins = [Path(model.origin) for model in (*self._models, *store.holds(self._layout))]
            return [*self._roots, *(origin.parents[1] for origin in origins if origin.parent.name == "snapshots")]

        return Links(self._layout, places)

    def search(self) -> Iterator[Found]:
        links = self.links()
        shared = {path for one in links.shared() for path in one.paths}
        for record in sorted(self._layout.models.glob(f"[!.]*/{manifest.NAME}")):
            for name, entry in manifest.intact(record.parent).items():
                obstacle = STILL_SHARED if (path := record.parent / name) in shared else ""
                yield Found(str(path), entry.size, entry.digest, obstacle, self.has_reflinks, entry.mtime_ns)
        for place in self._roots:
            for path, found in islice(walk(place, depth=5), _MOST_FILES):
                if path.parent.name != "blobs":
                    yield self._found(path, found, _hint(path), links)

    def originals(self, origin: str, entries: Iterable[Entry]) -> dict[str, Found]:
        """Return the files of a folder that was named as a model. They are known by their SHA-256 alone."""
        links, found = self.links(), {}
        for entry in entries:
            hint = _hint(path := Path(origin, entry.name))
            found[entry.name] = self._found(path, path.stat(), hint if hint.startswith("sha256:") else "", links)
        return found

    def _found(self, path: Path, found: os.stat_result, hint: str, links: Links) -> Found:
        if found.st_dev != self._device:
            return Found(str(path), found.st_size, hint, "on another filesystem")
        obstacle = "" if found.st_mode & stat.S_IROTH else "not readable by the service"
        obstacle = obstacle if hint and links.is_safe(found, hint) else OVERWRITABLE
        return Found(str(path), found.st_size, hint, obstacle, self.has_reflinks)
