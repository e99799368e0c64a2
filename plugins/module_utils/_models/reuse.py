"""The job that fills a model's folder from files that the node already has.

It runs as root, to reach into a closed home. The owner's files are only read, or linked to if they are a cache's
blobs. All work in the store is done with the account's rights.
"""

from __future__ import annotations

import errno
import os
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from io import FileIO
from pathlib import Path

from .._core import account, jobs
from .._core.call import Result
from .._core.errors import SparkError
from .._core.layout import Layout
from .._host.host import Account
from .._transfer import disk, manifest
from .._transfer.assembly import Assembly, FolderBusyError, assemble, deep_check, verified
from .._transfer.manifest import FileEntry, Hasher
from .._transfer.progress import Meter, Say, amount
from . import links, store
from .links import Finder, LocalFile, LocalFileIndex
from .model import Model


@dataclass(frozen=True)
class FillOrder:
    """The models to fill, and where to look. `keep_free` is the disk space that this run's new files need."""

    models: list[Model]
    login: Account
    env: dict[str, str]
    leader: bool = False
    verify: bool = False
    search_dirs: list[str] = field(default_factory=list)
    keep_free: int = 0


@dataclass(frozen=True)
class FillResult(Result):
    """The result. `files` describes whole folders, and `lacking` names what others miss. `repairs`: one was damaged.

    `damaged` are all of the store's folders that have lost a file, whether the order names them or not.
    """

    notes: list[str] = field(default_factory=list)
    files: dict[str, list[FileEntry]] = field(default_factory=dict)
    lacking: dict[str, list[str]] = field(default_factory=dict)
    repairs: bool = False
    downloaded: int = 0
    freed: int = 0
    damaged: list[str] = field(default_factory=list)


def _open(path: Path, store_folder: Path) -> FileIO:
    with nullcontext() if path.is_relative_to(store_folder) else account.as_root():
        return FileIO(path)


def _link(source: FileIO, part: Path) -> None:
    """Hard-link an open file as root, since the kernel lets the account link to no file but its own."""
    folder = os.open(part.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if os.fstat(folder).st_uid != account.file_uid():
            raise PermissionError(errno.EACCES, "the folder is not the account's")
        with account.as_root():
            os.link(f"/proc/self/fd/{source.fileno()}", part.name, dst_dir_fd=folder)
    finally:
        os.close(folder)


def _digest(assembly: Assembly, entry: FileEntry, found: LocalFile, meter: Meter) -> str:
    """Return a file's digest, or nothing if it cannot be read."""
    try:
        with _open(Path(found.path), assembly.folder.parent) as source:
            return Hasher(entry).read_from(source, meter.count).digest()
    except OSError:
        return ""


def _take(assembly: Assembly, entry: FileEntry, found: LocalFile, meter: Meter) -> str | None:
    """Take the file if it is the entry's, and say how: by a link, or by a copy and why."""
    try:
        source = _open(Path(found.path), assembly.folder.parent)
    except OSError:
        return None
    with source:
        before, part, obstacle = os.fstat(source.fileno()), assembly.part(entry), found.obstacle
        # A copy is hashed as it is made, but half a download is not given up for a file that may be another.
        if not obstacle or (entry.digest and part.exists()):
            digest = Hasher(entry).read_from(source, meter.count).digest()
            if entry.digest not in ("", digest):
                return None
            obstacle = obstacle or ("" if digest == found.hint else links.OVERWRITABLE)
        part.unlink(missing_ok=True)
        if not obstacle:
            try:
                _link(source, part)
            except OSError as error:
                obstacle = f"not open to a hard link ({error.strerror})"
        if obstacle:
            fits = entry.size <= shutil.disk_usage(part.parent).free
            digest = disk.copy_and_hash(source, part, entry, meter.count, fits)
        after = os.fstat(source.fileno())
    if entry.digest not in ("", digest):
        part.unlink()
        return None
    # Without a hash, only its time ties a file to the version that was planned.
    time = before.st_mtime_ns if entry.digest else entry.mtime_ns or before.st_mtime_ns
    if (after.st_size, after.st_mtime_ns) != (entry.size, time):
        part.unlink()
        raise SparkError(f"{found.path} changed while it was read. Run again when nothing writes to it.")
    # The next version finds its unchanged files by their time. A repair needs a new one, to restart the server.
    if obstacle and not assembly.folder.exists():
        replace(entry, mtime_ns=time).stamp(part)
    assembly.accept(replace(entry, digest=digest))
    return f"copied, being {obstacle}" if obstacle else "hard-linked"


def reuse(layout: Layout, model: Model, finder: Finder, is_leader: bool, say: Say) -> list[str]:
    """Take what this node has of a model, finish it if that is all, and return notes for the owner."""
    with assemble(layout.models / model.folder, model.files, say) as assembly:
        missing = assembly.missing()
        with account.as_root():
            index = LocalFileIndex(finder.search())
            originals = finder.originals(model.origin, missing) if model.origin and is_leader else {}
        hopeful = [entry for entry in missing if originals or index.candidates(entry)]
        meter = Meter(f"taking local files for {model.id}", sum(entry.size for entry in hopeful), say)
        taken: list[tuple[str, int]] = []

        def take(entry: FileEntry) -> None:
            own = [originals[entry.name]] if originals else []
            twin = index.twin(entry) if own and not entry.digest else None
            if twin and _digest(assembly, entry, own[0], meter) == twin.hint:
                entry = replace(entry, digest=twin.hint)
            for found in sorted(own + index.candidates(entry), key=lambda found: bool(found.obstacle)):
                try:
                    how = _take(assembly, entry, found, meter)
                except OSError as error:
                    if error.errno != errno.EIO:
                        raise
                    continue  # a file on a failing disk is no candidate
                if how:
                    taken.append((how, entry.size))
                    return

        meter.each(hopeful, take)
        if not assembly.missing():
            assembly.commit()
    totals: Counter[str] = Counter()
    for how, size in taken:
        totals[how] += size
    return [f"{model.id}: {amount(size)} of local files {how}." for how, size in sorted(totals.items())]


def prepare(layout: Layout, order: FillOrder, say: Say) -> FillResult:
    """Hold the models, undo unsafe links, check the store, and reuse."""
    held = [store.hold(layout, model) for model in order.models]
    with store.as_account(layout):
        filled = _fill(layout, order, say)
    return replace(filled, changed=filled.changed or any(held))


def _fill(layout: Layout, order: FillOrder, say: Say) -> FillResult:
    with account.as_root():
        finder = Finder(layout, order.login, order.env, order.search_dirs, order.models)
        shared = finder.links().shared()
    unshared = links.unshare(layout, shared, order.keep_free, say)
    notes, lost = unshared.notes(), list(unshared.dropped)
    for folder in (layout.models / name for name in store.names(layout) if order.verify):
        lost += (damaged := [folder / name for name in deep_check(folder, say)])
        notes += [f"{path} is damaged, and is replaced if there is a sound copy." for path in damaged]
    changed, repairs = bool(lost or unshared.copied), bool(lost)
    files, lacking = {}, {}
    for model in order.models:
        folder = layout.models / model.folder
        if not manifest.is_whole(folder):
            changed, repairs = True, repairs or folder.exists()
            with suppress(FolderBusyError):  # a later step joins that download or copy
                notes += reuse(layout, model, finder, order.leader, say)
        if manifest.is_whole(folder):
            files[model.folder] = list(manifest.read(folder).values())
        else:
            lacking[model.folder] = sorted({entry.name for entry in model.files} - verified(folder).keys())
    # Of the other models, only what this run has found or checked: a search on every run would hash the same files.
    checked = {path.relative_to(layout.models).parts[0] for path in lost}
    for name in _damaged(layout):
        if name in lacking or not (order.verify or name in checked):
            continue
        entries = list(manifest.read(layout.models / name).values())
        try:
            notes += reuse(layout, Model(name, name, name, entries), finder, False, say)
        except SparkError as error:  # the inventory's models do not wait for it
            notes.append(error.message)
        if manifest.is_whole(layout.models / name):
            changed = repairs = True
    return FillResult(notes, files, lacking, repairs, damaged=_damaged(layout), changed=changed)


def _damaged(layout: Layout) -> list[str]:
    return [name for name, stored in store.survey(layout).items() if stored.lost]


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, FillOrder, lambda job, order: prepare(job.layout, order, job.progress))
