"""The models on a node, the version that each source is held at, and what removing them would give back."""

from __future__ import annotations

import fcntl
import hashlib
import os
import stat
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .._core import account, files, records
from .._core.errors import SparkError
from .._core.layout import Layout
from .._transfer import manifest
from .._transfer.assembly import PART, staging_of
from . import contents
from .folder import read_start, walk
from .model import Model, ModelError, Mtp, Tokenizer

_FORMAT = 1
_LARGEST_SMALL_FILE = 256 << 20

# From linux/fiemap.h.
_FIEMAP = 0xC020660B
_HEAD, _EXTENT = struct.Struct("=QQIII4x"), struct.Struct("=QQQ16xI12x")
_LAST, _SHARED = 0x1, 0x2000
_BATCH = 256


@dataclass(frozen=True)
class StoredFolder:
    """A model's folder.

    `arrived` has each file's bytes if it is unfinished, and `lost` those lost since it was whole.
    """

    whole: bool
    arrived: dict[str, int]
    lost: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Label:
    """What a source is held at. It outlives the folder."""

    key: str
    id: str
    folder: str


def holds_folder(layout: Layout) -> Path:
    return layout.state / "models"


def _hold_path(layout: Layout, key: str) -> Path:
    return holds_folder(layout) / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"


def held(layout: Layout, key: str) -> Model | None:
    return records.load(_hold_path(layout, key), Model, _FORMAT)


def hold(layout: Layout, model: Model) -> bool:
    return records.save(_hold_path(layout, model.key), model, _FORMAT)


def holds(layout: Layout) -> Iterator[Model]:
    """Yield the version that each source is held at."""
    for path in sorted(holds_folder(layout).glob("*.json")):
        with suppress(SparkError):  # the folder's name tells enough
            if model := records.load(path, Model, _FORMAT):
                yield model


def labels(layout: Layout) -> list[Label]:
    return [Label(model.key, model.repo or model.id, model.folder) for model in holds(layout)]


def _content(folder: Path, name: str) -> bytes:
    """Return a file of the store. The account can have put anything there, and written a manifest to match."""
    with files.open_regular(folder / name, follow_link=False) as stream:
        return stream.read(_LARGEST_SMALL_FILE)


def tokenizer_of(layout: Layout, model: Model) -> Tokenizer | None:
    """Return the tokenizer of this node's copy, or None unless the files that tell are there and unchanged."""
    folder = layout.models / model.folder
    listing = {entry.name: entry for entry in model.files if entry.name in contents.TOKENIZER_FILES}
    try:
        if listing.keys() <= manifest.intact(folder).keys():
            return contents.tokenizer(model.id, listing, partial(_content, folder))
    except (OSError, ModelError):
        pass  # a held model stays usable, as it was
    return None


def mtp_of(layout: Layout, model: Model) -> Mtp | None:
    """Return the MTP layers of this node's copy, or None unless the files that tell are there and unchanged."""
    folder, names = layout.models / model.folder, {entry.name for entry in model.files}
    try:
        if (names & {contents.INDEX} or names) <= manifest.intact(folder).keys():
            return contents.mtp_of(names, model.config, partial(_content, folder), partial(read_start, folder))
    except OSError:
        pass  # a held model stays usable, as it was
    return None


def nearest_folder(layout: Layout) -> Path:
    """Return the store, or on an untouched node the folder in which it will be made."""
    return next(path for path in (layout.models, *layout.models.parents) if path.is_dir())


def names(layout: Layout) -> list[str]:
    """Return our folders in the store. Anything else there is the owner's, and is left out."""
    found = {path.parent.name for path in layout.models.glob(f"[!.]*/{manifest.NAME}")}
    found |= {path.name[1:].removesuffix(".partial") for path in layout.models.glob(".*.partial")}
    return sorted(name for name in found if manifest.is_inside(name))


def survey(layout: Layout) -> dict[str, StoredFolder]:
    return {name: _stored(layout.models / name) for name in names(layout)}


def _stored(folder: Path) -> StoredFolder:
    staging = staging_of(folder)
    if manifest.is_whole(folder):
        return StoredFolder(True, {})
    intact = manifest.intact(folder)
    arrived = {path.relative_to(staging).as_posix().removesuffix(PART): stat.st_size for path, stat in walk(staging)}
    arrived.update({name: entry.size for name, entry in intact.items()})
    lost = {name: entry.size for name, entry in manifest.read(folder).items() if name not in intact}
    return StoredFolder(False, arrived, lost)


def measure(layout: Layout, folders: Collection[str]) -> DiskUse:
    return measure_folders({name: (layout.models / name, staging_of(layout.models / name)) for name in folders})


@contextmanager
def as_account(layout: Layout) -> Iterator[None]:
    """Take the account's rights, with which all work in the store is done."""
    with account.as_owner_of(layout.models):
        try:
            yield
        except PermissionError as error:
            raise SparkError(
                f"{error.filename} is not open to {layout.user}, so it was left alone. "
                f"If it is a link or another's file, remove it from {layout.models} and run again."
            ) from error


def remove(layout: Layout, folders: Collection[str]) -> int:
    """Remove folders of the store, and return the bytes freed. A cache's blob only loses our link."""
    freed = measure(layout, folders).freed(folders)
    for folder in (layout.models / name for name in folders):
        files.remove(staging := staging_of(folder))
        # What a killed run leaves of it has no manifest, and under this name is still known as ours.
        with suppress(FileNotFoundError):
            folder.rename(staging)
        files.remove(staging)
    return freed


@dataclass(frozen=True)
class DiskShare:
    """The bytes that come free once all of these folders are gone."""

    folders: list[str]
    size: int


@dataclass(frozen=True)
class DiskUse:
    """The disk use of some folders. What is in `sizes` and in no share is also in a file outside them."""

    sizes: dict[str, int] = field(default_factory=dict)
    shares: list[DiskShare] = field(default_factory=list)

    def freed(self, folders: Collection[str]) -> int:
        return sum(share.size for share in self.shares if set(share.folders) <= set(folders))


def measure_folders(folders: Mapping[str, Iterable[Path]]) -> DiskUse:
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
    return DiskUse(sizes, [DiskShare(list(names), size) for names, size in shares.items()])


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
