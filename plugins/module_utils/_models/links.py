"""Hard links between the store and an owner's files: which are safe, and how the others are undone.

Writing to a file changes it under all its names. So a stored file may have other names only in the store, and as a
blob that a Hugging Face cache names by its hash, since the Hub's client never writes to one again.
"""

from __future__ import annotations

import errno
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from io import FileIO
from pathlib import Path

from .._core import files
from .._core.layout import Layout
from .._transfer import disk, manifest
from .._transfer.assembly import staging_of
from .._transfer.manifest import Entry, Hasher
from .._transfer.progress import Meter, Say, amount
from . import disk_use, store

_BLOB_FOLDERS = ("blobs", "models--*/blobs", "hub/models--*/blobs")
_MOST_RESERVE = 1_000_000_000


@dataclass(frozen=True)
class SharedFile:
    """A file that is linked to an owner's, under the names in the store that expect the same of it.

    `entry` is None in an unfinished folder that has no record of it.
    """

    entry: Entry | None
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
            for path, found in disk_use.regular_files(place)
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


def _copy_if_sound(path: Path, entry: Entry, part: Path, meter: Meter, fits: bool) -> bool:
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
