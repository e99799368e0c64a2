"""Finds the files that a node already has, tells which may be hard-linked into the store, and undoes other links.

Writing to a file changes it under all its names. So a stored file may have other names only in the store, and as a
blob that a Hugging Face cache names by its hash, since the Hub's client never writes to one again.
"""

from __future__ import annotations

import errno
import os
import re
import shutil
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from io import FileIO
from itertools import islice
from pathlib import Path, PurePosixPath

from .._core import files
from .._core.layout import Layout
from .._host.host import Account
from .._transfer import disk, manifest
from .._transfer.assembly import staging_of
from .._transfer.manifest import FileEntry, Hasher
from .._transfer.progress import Meter, Say, amount
from . import hub, store
from .folder import expand, walk
from .model import Model

_BLOB_FOLDERS = ("blobs", "models--*/blobs", "hub/models--*/blobs")
_MOST_RESERVE = 1_000_000_000

# Bounds the search of a folder that turns out to hold a data set.
_MOST_FILES = 20_000
OVERWRITABLE = "files that you may overwrite"
STILL_SHARED = "linked to files of yours"


@dataclass(frozen=True)
class SharedFile:
    """A file that is linked to an owner's, under the names in the store that expect the same of it.

    `entry` is None in an unfinished folder that has no record of it.
    """

    entry: FileEntry | None
    paths: list[Path]

    @property
    def copy_size(self) -> int:
        """Return the size of its copy, or 0 if it has changed and will probably be dropped."""
        return self.entry.size if self.entry and self.entry.matches(self.paths[0]) else 0


class Links:
    """The store's hard links as they are now. `places` returns the owner's folders that may be caches."""

    def __init__(self, layout: Layout, places: Callable[[], Iterable[Path]]) -> None:
        self._places = places
        self._linked = [
            (place, path, found)
            for name in store.names(layout)
            for place in (layout.models / name, staging_of(layout.models / name))
            for path, found in store.regular_files(place)
            if found.st_nlink > 1
        ]
        self._names_in_store = Counter((found.st_dev, found.st_ino) for _, _, found in self._linked)

    @cached_property
    def _blobs(self) -> dict[str, list[Path]]:
        blobs: dict[str, list[Path]] = {}
        for place in self._places():
            with suppress(OSError):
                for path in (path for pattern in _BLOB_FOLDERS for path in place.glob(f"{pattern}/*")):
                    blobs.setdefault(path.name, []).append(path)
        return blobs

    def is_safe(self, found: os.stat_result, digest: str) -> bool:
        """Return whether each name of a file is in the store, or is that of a blob with this digest."""
        if not (outside := found.st_nlink - self._names_in_store[found.st_dev, found.st_ino]):
            return True
        blobs = set()
        for path in self._blobs.get(digest.partition(":")[2], ()):
            with suppress(OSError):
                if os.path.samestat(path.stat(), found):
                    blobs.add(path.resolve())
        return outside <= len(blobs)

    def shared(self) -> list[SharedFile]:
        """Return the stored files that an owner can overwrite."""
        listed = {place: manifest.read(place) for place in {place for place, _, _ in self._linked}}
        groups: dict[object, SharedFile] = {}
        for place, path, found in self._linked:
            entry = listed[place].get(path.relative_to(place).as_posix())
            is_ours = entry or place.name.startswith(".")
            if is_ours and not self.is_safe(found, entry.digest if entry else ""):
                key = found.st_dev, found.st_ino, entry and (entry.digest, entry.mtime_ns)
                groups.setdefault(key, SharedFile(entry, [])).paths.append(path)
        return list(groups.values())


def reserve(folder: Path) -> int:
    """Return the bytes that `unshare` leaves free on this disk, for the servers' logs and caches."""
    return min(shutil.disk_usage(folder).total // 20, _MOST_RESERVE)


@dataclass
class Unshared:
    """What `unshare` did. `copied` and `left` are sizes, and `dropped` the files that belied their manifest."""

    copied: list[int] = field(default_factory=list)
    left: list[int] = field(default_factory=list)
    dropped: list[Path] = field(default_factory=list)

    def notes(self) -> list[str]:
        notes = [
            f"{path} was linked to a file of yours that has changed or is closed to the service, so it is dropped."
            for path in sorted(self.dropped)
        ]
        if self.copied:
            notes.append(f"{amount(sum(self.copied))} of stored files were linked to yours, and are now copies.")
        if self.left:
            notes.append(f"{amount(sum(self.left))} of stored files are still linked to yours: the disk is too full.")
        return notes


def unshare(layout: Layout, shared: list[SharedFile], keep_free: int, say: Say) -> Unshared:
    """Give each file bytes of its own if it still has its hash, and drop it from the store if not.

    A copy has the file's time and takes its place by a rename, so the manifest always holds, and no server restarts.
    """
    scratch, done = layout.models / ".unsharing", Unshared()
    files.remove(scratch)  # what a killed run has left
    if not shared:
        return done
    scratch.mkdir(0o750)
    meter = Meter("copying stored files that are linked to yours", sum(one.copy_size for one in shared), say)
    # Decided beforehand, since copies that run at once would all count on the same free space.
    room, fits = shutil.disk_usage(scratch).free - keep_free - reserve(scratch), []
    for one in shared:
        fits.append((one.entry.size if one.entry else 0) <= room)
        room -= one.copy_size if fits[-1] else 0

    def replace(number: int) -> None:
        one, part = shared[number], scratch / str(number)
        try:
            if one.entry and _copy_if_sound(one.paths[0], one.entry, part, meter, fits[number]):
                for path in one.paths:
                    os.link(part, link := part.with_suffix(".link"))
                    link.replace(path)
                done.copied.append(one.entry.size)
                return
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            done.left.append(one.entry.size if one.entry else 0)
            return
        finally:
            part.unlink(missing_ok=True)
        for path in one.paths:
            path.unlink()
        done.dropped.extend(one.paths if one.entry else ())

    try:
        meter.each(range(len(shared)), replace)
    finally:
        files.remove(scratch)
    return done


def _copy_if_sound(path: Path, entry: FileEntry, part: Path, meter: Meter, fits: bool) -> bool:
    try:
        source = FileIO(path)
    except PermissionError:
        return False
    with source:
        # One with another time has probably been overwritten, and finding that out takes no space.
        if not entry.matches(path) and Hasher(entry).read_from(source, meter.count).digest() != entry.digest:
            return False
        if disk.copy_and_hash(source, part, entry, meter.count, fits) != entry.digest:
            return False
    entry.stamp(part)
    return True


@dataclass(frozen=True)
class LocalFile:
    """A file on this node. `hint` is its supposed hash. `obstacle` says why it must be copied, not hard-linked.

    `can_reflink`: its copy takes no space. Only a stored file has `mtime_ns`.
    """

    path: str
    size: int
    hint: str = ""
    obstacle: str = ""
    can_reflink: bool = False
    mtime_ns: int = 0


class LocalFileIndex:
    """Found files, by the entries that they may be."""

    def __init__(self, found: Iterable[LocalFile]) -> None:
        self._by_hint: dict[str, list[LocalFile]] = {}
        self._by_name: dict[tuple[str, int], list[LocalFile]] = {}
        for item in found:
            self._by_hint.setdefault(item.hint, []).append(item)
            self._by_name.setdefault((PurePosixPath(item.path).name, item.size), []).append(item)

    def candidates(self, entry: FileEntry) -> list[LocalFile]:
        """Return the files that may be this entry, likeliest and cheapest first. Only its hash proves a candidate."""
        if not entry.digest:
            return []
        kind = entry.digest.partition(":")[0]
        said = [item for item in self._by_hint.get(entry.digest, []) if item.size == entry.size]
        alike = self._by_name.get((PurePosixPath(entry.name).name, entry.size), [])
        unknown = [item for item in alike if not item.hint.startswith(kind)]
        return sorted(said + unknown, key=lambda item: bool(item.obstacle))

    def twin(self, entry: FileEntry) -> LocalFile | None:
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
        caches = hub.client_caches(self._env, self._login.home)
        return [Path(self._login.home, "models"), *caches, *(expand(name, self._login) for name in self._more)]

    @cached_property
    def has_reflinks(self) -> bool:
        return disk.has_reflinks(self._store)

    def links(self) -> Links:
        def places() -> list[Path]:
            origins = [Path(model.origin) for model in (*self._models, *store.holds(self._layout))]
            return [*self._roots, *(origin.parents[1] for origin in origins if origin.parent.name == "snapshots")]

        return Links(self._layout, places)

    def search(self) -> Iterator[LocalFile]:
        links = self.links()
        shared = {path for one in links.shared() for path in one.paths}
        for record in sorted(self._layout.models.glob(f"[!.]*/{manifest.NAME}")):
            for name, entry in manifest.intact(record.parent).items():
                obstacle = STILL_SHARED if (path := record.parent / name) in shared else ""
                yield LocalFile(str(path), entry.size, entry.digest, obstacle, self.has_reflinks, entry.mtime_ns)
        for place in self._roots:
            for path, found in islice(walk(place, depth=5), _MOST_FILES):
                if path.parent.name != "blobs":
                    yield self._found(path, found, _hint(path), links)

    def originals(self, origin: str, entries: Iterable[FileEntry]) -> dict[str, LocalFile]:
        """Return the files of a folder that was named as a model. They are known by their SHA-256 alone."""
        links, found = self.links(), {}
        for entry in entries:
            hint = _hint(path := Path(origin, entry.name))
            found[entry.name] = self._found(path, path.stat(), hint if hint.startswith("sha256:") else "", links)
        return found

    def _found(self, path: Path, found: os.stat_result, hint: str, links: Links) -> LocalFile:
        if found.st_dev != self._device:
            return LocalFile(str(path), found.st_size, hint, "on another filesystem")
        obstacle = "" if found.st_mode & stat.S_IROTH else "not readable by the service"
        obstacle = obstacle if hint and links.is_safe(found, hint) else OVERWRITABLE
        return LocalFile(str(path), found.st_size, hint, obstacle, self.has_reflinks)
