"""What folders take on the disk, and what removing them would give back, given hard links and reflinks."""

from __future__ import annotations

import fcntl
import os
import stat
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

# From linux/fiemap.h.
_FIEMAP = 0xC020660B
_HEAD, _EXTENT = struct.Struct("=QQIII4x"), struct.Struct("=QQQ16xI12x")
_LAST, _SHARED = 0x1, 0x2000
_BATCH = 256


@dataclass(frozen=True)
class Share:
    """The bytes that come free once all of these folders are gone."""

    folders: list[str]
    size: int


@dataclass(frozen=True)
class DiskUse:
    """The disk use of some folders. What is in `sizes` and in no share is also in a file outside them."""

    sizes: dict[str, int] = field(default_factory=dict)
    shares: list[Share] = field(default_factory=list)

    def freed(self, folders: Collection[str]) -> int:
        return sum(share.size for share in self.shares if set(share.folders) <= set(folders))


def measure(folders: Mapping[str, Iterable[Path]]) -> DiskUse:
    """Return the disk use by name. Each name stands for some directories, which need not exist."""
    links: dict[tuple[int, int], list[tuple[str, Path, os.stat_result]]] = {}
    for name, roots in folders.items():
        for path, found in (pair for root in roots for pair in regular_files(root)):
            links.setdefault((found.st_dev, found.st_ino), []).append((name, path, found))
    sizes = dict.fromkeys(folders, 0)
    shares: Counter[tuple[str, ...]] = Counter()
    for own in links.values():
        names, (_, path, found) = tuple(sorted({link[0] for link in own})), own[0]
        size = found.st_blocks * 512  # a partial download has holes
        for name in names:
            sizes[name] += size
        if len(own) >= found.st_nlink:
            shares[names] += max(size - reflinked(extents(path)), 0)
    return DiskUse(sizes, [Share(list(names), size) for names, size in shares.items()])


def regular_files(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield the files below a folder. No link is followed, as none is when they are removed."""
    for folder, _, names in () if root.is_symlink() else os.walk(root):
        for path in (Path(folder, name) for name in names):
            with suppress(OSError):  # a download renames its files
                if stat.S_ISREG((found := path.lstat()).st_mode):
                    yield path, found


def extents(path: Path) -> list[tuple[int, int]]:
    """Return the length and the flags of each extent, or nothing where the filesystem does not tell."""
    found: list[tuple[int, int]] = []
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        start = 0
        while not (found and found[-1][1] & _LAST):
            buffer = bytearray(_HEAD.pack(start, 2**63 - 1 - start, 0, 0, _BATCH) + bytes(_EXTENT.size * _BATCH))
            fcntl.ioctl(file, _FIEMAP, buffer)
            if not (count := _HEAD.unpack_from(buffer)[3]):
                break
            for offset, _, length, flags in list(_EXTENT.iter_unpack(buffer[_HEAD.size :]))[:count]:
                found.append((length, flags))
                start = offset + length
    return found


def reflinked(found: Iterable[tuple[int, int]]) -> int:
    """Return the bytes in shared extents. The kernel does not say with which file, so none counts as freed."""
    return sum(length for length, flags in found if flags & _SHARED)
