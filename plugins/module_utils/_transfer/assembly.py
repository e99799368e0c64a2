"""Put a folder together beside its place, and show it only when every file is verified."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .._core.errors import SparkError
from . import manifest
from .manifest import FileEntry, Hasher
from .progress import Meter, Say, amount

PART = ".spark-part"


class FolderBusyError(SparkError):
    """A refusal, because a job of an earlier run is still putting the folder together."""


def staging_of(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.partial")


def verified(folder: Path) -> dict[str, tuple[FileEntry, Path]]:
    """Return the files of a folder that this node can vouch for, whether it is finished or not."""
    return {
        name: (entry, place / name)
        for place in (staging_of(folder), folder)
        for name, entry in manifest.intact(place).items()
    }


def make_folders(path: Path) -> None:
    if not path.is_dir():
        make_folders(path.parent)
        path.mkdir(exist_ok=True)
        path.chmod(0o750)  # what the owner kept private stays so


class Assembly:
    """A folder on its way to holding `entries`. Files are replaced by rename, never written over."""

    def __init__(self, folder: Path, entries: Iterable[FileEntry]) -> None:
        self.folder, self.staging = folder, staging_of(folder)
        self._recorded = manifest.read(folder)
        # A file that came with no hash is held to the one that it had when first seen.
        self.entries = {
            entry.name: entry if entry.digest else self._recorded.get(entry.name, entry) for entry in entries
        }
        for name in self.entries:
            if not manifest.is_inside(name):
                raise SparkError(f"{name!r} is listed for {folder}, but points outside it. Check the source.")
        self._placed = {n: e for n, e in manifest.intact(folder).items() if self._wants(e)}
        self._staged = manifest.intact(self.staging)

    def _wants(self, found: FileEntry) -> bool:
        wanted = self.entries.get(found.name)
        return wanted is not None and found == replace(wanted, digest=wanted.digest or found.digest)

    def _has(self, name: str) -> bool:
        return name in self._placed or (name in self._staged and self._wants(self._staged[name]))

    def missing(self) -> list[FileEntry]:
        """Return what is still needed, largest first so that parallel streams end together."""
        return sorted((e for e in self.entries.values() if not self._has(e.name)), key=lambda e: -e.size)

    def part(self, entry: FileEntry) -> Path:
        """Return where a file grows until it is verified."""
        path = self.staging / (entry.name + PART)
        make_folders(path.parent)
        return path

    def accept(self, entry: FileEntry) -> None:
        """Take the verified `part` of an entry."""
        path = self.staging / entry.name
        self.part(entry).replace(path)
        self._staged[entry.name] = entry.stamped(path)

    def remaining(self, entries: Iterable[FileEntry]) -> int:
        return sum(entry.lacking_in(self.part(entry)) for entry in entries)

    def need_space(self, size: int) -> None:
        free = shutil.disk_usage(self.staging).free
        if size > free:
            raise _no_space(self.folder, f"needs {amount(size)} more, and {amount(free)} is free")

    def recover(self, say: Say) -> None:
        """Hash files that nothing vouches for: those of a killed run, or with a new timestamp."""
        doubtful = [
            (entry, place / entry.name, found)
            for entry in self.missing()
            for place, found in ((self.folder, self._placed), (self.staging, self._staged))
            if entry.digest and (place / entry.name).is_file()
        ]
        meter = Meter(f"checking {self.folder.name}", sum(item[0].size for item in doubtful), say)

        def check(item: tuple[FileEntry, Path, dict[str, FileEntry]]) -> None:
            entry, path, found = item
            if Hasher(entry).read(path, meter.count).digest() == entry.digest:
                found[entry.name] = entry.stamped(path)
            elif found is self._staged:
                path.unlink()

        meter.each(doubtful, check)

    def commit(self) -> None:
        """Make the folder appear, or mend it, in renames. The manifest comes last.

        Nothing is flushed: a file that a power cut left short no longer matches the manifest.
        """
        if self.missing():
            raise SparkError(f"{self.folder} still lacks {self.missing()[0].name}. Run again.")
        arriving = {name: self._staged[name] for name in self.entries if name not in self._placed}
        if self.folder.exists():
            for name in arriving:
                make_folders((self.folder / name).parent)
                (self.staging / name).replace(self.folder / name)
            for name in self._recorded.keys() - self.entries.keys():
                (self.folder / name).unlink(missing_ok=True)
            manifest.write(self.folder, {**self._placed, **arriving}.values())
            shutil.rmtree(self.staging)
            return
        for path in list(self.staging.rglob("*")):
            if path.is_file() and path.relative_to(self.staging).as_posix() not in arriving:
                path.unlink()
        manifest.write(self.staging, arriving.values())
        self.staging.rename(self.folder)

    def suspend(self) -> None:
        """Record what an unfinished folder has, so that the next step need not hash it again."""
        if self.staging.is_dir() and shutil.disk_usage(self.staging).free > manifest.BLOCK:
            manifest.write(self.staging, self._staged.values())


def _no_space(folder: Path, found: str) -> SparkError:
    return SparkError(
        f"The disk is too full: {folder} {found}. What has arrived is kept. Free some space "
        "(--tags models shows what pruning would free) and run again."
    )


@contextmanager
def assemble(folder: Path, entries: Iterable[FileEntry], say: Say) -> Iterator[Assembly]:
    """Resume the assembly of a folder, as the only process that works on it."""
    staging = staging_of(folder)
    make_folders(staging)
    lock = os.open(staging, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderBusyError(
                f"An earlier run is still working on {folder}. Wait for it, or stop its job "
                "(`systemctl list-units 'spark-*'` shows it), and run again."
            ) from None
        assembly = Assembly(folder, entries)
        try:
            assembly.recover(say)
            yield assembly
        finally:
            assembly.suspend()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise _no_space(folder, "ran out of space while it was written") from error
        raise
    finally:
        os.close(lock)


def deep_check(folder: Path, say: Say) -> list[str]:
    """Read every file, stop vouching for those that differ from their hash, and name them."""
    entries = manifest.read(folder)
    present = [entry for entry in entries.values() if (folder / entry.name).is_file()]
    meter = Meter(f"verifying {folder.name}", sum(entry.size for entry in present), say)
    damaged: list[str] = []

    def check(entry: FileEntry) -> None:
        if Hasher(entry).read(folder / entry.name, meter.count).digest() != entry.digest:
            damaged.append(entry.name)

    meter.each(present, check)
    if damaged:
        manifest.write(folder, (replace(e, mtime_ns=-1) if e.name in damaged else e for e in entries.values()))
    return sorted(damaged)
