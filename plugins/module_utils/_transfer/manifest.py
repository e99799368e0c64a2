"""The list of a folder's files, by which it is proved whole without reading it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from .._core import records
from .._core.records import DamagedFileError

NAME = ".spark-manifest.json"
VERSION = 1
BLOCK = 2 << 20  # one huge page


@dataclass(frozen=True)
class FileEntry:
    """One file. `digest` is `sha256:HEX`, `git:HEX` (the Hub's hash of a small file) or unknown."""

    name: str
    size: int
    digest: str = ""
    mtime_ns: int = field(default=0, compare=False)

    def stamped(self, path: Path) -> FileEntry:
        """Return this entry, with the time that the file has now."""
        return replace(self, mtime_ns=path.stat().st_mtime_ns)

    def stamp(self, path: Path) -> None:
        """Give a file this entry's time, unless the entry is marked as damaged."""
        if self.mtime_ns >= 0:
            os.utime(path, ns=(self.mtime_ns, self.mtime_ns))

    def lacking_in(self, part: Path) -> int:
        """Return the bytes that a half-fetched copy still needs."""
        return max(self.size - (part.stat().st_size if part.exists() else 0), 0)

    def matches(self, path: Path) -> bool:
        try:
            stat = path.stat()
        except OSError:
            return False
        return (stat.st_size, stat.st_mtime_ns) == (self.size, self.mtime_ns)


@dataclass(frozen=True)
class _Manifest:
    files: list[FileEntry]


class Hasher:
    """Computes the kind of digest that an entry has, and SHA-256 if it has none."""

    def __init__(self, entry: FileEntry) -> None:
        self.kind = "git" if entry.digest.startswith("git:") else "sha256"
        # A repository hashes with SHA-1 or with SHA-256, and only the length tells which.
        is_sha1 = self.kind == "git" and len(entry.digest) < len("git:") + 64
        header = b"blob %d\0" % entry.size if self.kind == "git" else b""
        self._state = hashlib.sha1(header) if is_sha1 else hashlib.sha256(header)
        self.update = self._state.update

    def read(self, path: Path, count: Callable[[int], None] | None = None) -> Hasher:
        with path.open("rb", buffering=0) as file:
            return self.read_from(file, count)

    def read_from(self, file: BinaryIO, count: Callable[[int], None] | None = None) -> Hasher:
        while block := file.read(BLOCK):
            self.update(block)
            if count:
                count(len(block))
        return self

    def digest(self) -> str:
        return f"{self.kind}:{self._state.hexdigest()}"


def is_inside(name: str) -> bool:
    """Return whether a file name from elsewhere stays in the folder that it is joined to."""
    return "\0" not in name and not {"", ".", ".."} & set(name.split("/"))


def read(folder: Path) -> dict[str, FileEntry]:
    entries = (records.load(folder / NAME, _Manifest, VERSION) or _Manifest([])).files
    if outside := next((entry for entry in entries if not is_inside(entry.name)), None):
        raise DamagedFileError(folder / NAME, f"it lists {outside.name[:80]!r}, which is outside its folder")
    return {entry.name: entry for entry in entries}


def write(folder: Path, entries: Iterable[FileEntry]) -> None:
    records.save(folder / NAME, _Manifest(sorted(entries, key=lambda entry: entry.name)), VERSION)


def seal(folder: Path) -> None:
    """Hash every file in the folder and record it as whole."""
    entries = []
    for path in folder.rglob("*"):
        if path.is_file() and path.name != NAME:
            entry = FileEntry(path.relative_to(folder).as_posix(), path.stat().st_size).stamped(path)
            entries.append(replace(entry, digest=Hasher(entry).read(path).digest()))
    write(folder, entries)


def intact(folder: Path) -> dict[str, FileEntry]:
    """Return the recorded files that have not changed since they were hashed."""
    return {name: entry for name, entry in read(folder).items() if entry.matches(folder / name)}


def is_whole(folder: Path) -> bool:
    entries = read(folder)
    return bool(entries) and all(entry.matches(folder / entry.name) for entry in entries.values())
