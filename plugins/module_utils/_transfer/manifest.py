"""The list of a folder's files, by which it is proved whole without reading it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from .._core.files import load_record, save_record

NAME = ".spark-manifest.json"
VERSION = 1
BLOCK = 1 << 20


@dataclass(frozen=True)
class Entry:
    """One file. `digest` is `sha256:HEX`, `git:HEX` (the Hub's hash of a small file) or unknown."""

    name: str
    size: int
    digest: str = ""
    mtime_ns: int = field(default=0, compare=False)

    def stamped(self, path: Path) -> Entry:
        """This entry, vouching for the file as it is now."""
        return replace(self, mtime_ns=path.stat().st_mtime_ns)

    def lacking_in(self, part: Path) -> int:
        """The bytes that a half-fetched copy still needs."""
        return max(self.size - (part.stat().st_size if part.exists() else 0), 0)

    def vouches_for(self, path: Path) -> bool:
        try:
            stat = path.stat()
        except OSError:
            return False
        return (stat.st_size, stat.st_mtime_ns) == (self.size, self.mtime_ns)


class Hasher:
    """Computes the kind of digest that an entry has, and SHA-256 if it has none."""

    def __init__(self, entry: Entry) -> None:
        self.kind = "git" if entry.digest.startswith("git:") else "sha256"
        # A repository hashes with SHA-1 or with SHA-256, and only the length tells which.
        is_sha1 = self.kind == "git" and len(entry.digest) < len("git:") + 64
        header = b"blob %d\0" % entry.size if self.kind == "git" else b""
        self._state = hashlib.sha1(header) if is_sha1 else hashlib.sha256(header)
        self.update = self._state.update

    def read(self, path: Path, count: Callable[[int], None] | None = None) -> Hasher:
        with path.open("rb", buffering=0) as file:
            while block := file.read(BLOCK):
                self.update(block)
                if count:
                    count(len(block))
        return self

    def digest(self) -> str:
        return f"{self.kind}:{self._state.hexdigest()}"


def is_inside(name: str) -> bool:
    """Whether a file name from elsewhere stays in the folder that it is joined to."""
    return "\0" not in name and not {"", ".", ".."} & set(name.split("/"))


def read(folder: Path) -> dict[str, Entry]:
    record = load_record(folder / NAME, VERSION) or {"files": []}
    return {item["name"]: Entry(**item) for item in record["files"]}


def write(folder: Path, entries: Iterable[Entry]) -> None:
    files = [asdict(entry) for entry in sorted(entries, key=lambda entry: entry.name)]
    save_record(folder / NAME, {"files": files}, VERSION)
    (folder / NAME).chmod(0o644)
    give_like(folder / NAME, folder)


def give_like(path: Path, model: Path) -> None:
    """Hand something that root made to the owner of `model`."""
    if os.geteuid() == 0:
        stat = model.stat()
        os.chown(path, stat.st_uid, stat.st_gid, follow_symlinks=False)


def seal(folder: Path) -> None:
    """Hash every file in the folder and record it as whole."""
    entries = []
    for path in folder.rglob("*"):
        if path.is_file() and path.name != NAME:
            entry = Entry(path.relative_to(folder).as_posix(), path.stat().st_size).stamped(path)
            entries.append(replace(entry, digest=Hasher(entry).read(path).digest()))
    write(folder, entries)


def intact(folder: Path) -> dict[str, Entry]:
    """The recorded files that have not changed since they were hashed."""
    return {name: entry for name, entry in read(folder).items() if entry.vouches_for(folder / name)}


def is_whole(folder: Path) -> bool:
    entries = read(folder)
    return bool(entries) and all(entry.vouches_for(folder / entry.name) for entry in entries.values())
