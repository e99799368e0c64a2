"""The models on a node, and the version that each source is held at."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .._core import account, files, records
from .._core.errors import SparkError
from .._core.layout import Layout
from .._transfer import manifest
from .._transfer.assembly import PART, staging_of
from . import contents, disk_use
from .disk_use import DiskUse
from .folder import read_start, walk
from .model import Model, ModelError, Mtp, Tokenizer

_FORMAT = 1
_LARGEST_SMALL_FILE = 256 << 20


@dataclass(frozen=True)
class Stored:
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


def survey(layout: Layout) -> dict[str, Stored]:
    return {name: _stored(layout.models / name) for name in names(layout)}


def _stored(folder: Path) -> Stored:
    staging = staging_of(folder)
    if manifest.is_whole(folder):
        return Stored(True, {})
    intact = manifest.intact(folder)
    arrived = {path.relative_to(staging).as_posix().removesuffix(PART): stat.st_size for path, stat in walk(staging)}
    arrived.update({name: entry.size for name, entry in intact.items()})
    lost = {name: entry.size for name, entry in manifest.read(folder).items() if name not in intact}
    return Stored(False, arrived, lost)


def measure(layout: Layout, folders: Collection[str]) -> DiskUse:
    return disk_use.measure({name: (layout.models / name, staging_of(layout.models / name)) for name in folders})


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
