"""The job that fills a model's folder from files that the node already has.

It runs as root, to reach into a closed home. The owner's files are only read and linked to, and all work in the
store is done with the account's rights.
"""

from __future__ import annotations

import errno
import os
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from .._core import account, jobs
from .._core.call import Result
from .._core.errors import SparkError
from .._core.layout import Layout
from .._host.host import Account
from .._transfer import manifest
from .._transfer.assembly import Assembly, Busy, assemble, deep_check, verified
from .._transfer.manifest import Entry, Hasher
from .._transfer.progress import Meter, Say, amount
from . import search, store
from .model import Model
from .search import Found, Index


@dataclass(frozen=True)
class Order:
    models: list[Model]
    login: Account
    env: dict[str, str]
    leader: bool = False
    verify: bool = False
    search_dirs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Filled(Result):
    """`files` describes the whole folders, and `lacking` names what the others miss. `repairs`: one was damaged."""

    notes: list[str] = field(default_factory=list)
    files: dict[str, list[Entry]] = field(default_factory=dict)
    lacking: dict[str, list[str]] = field(default_factory=dict)
    repairs: bool = False
    downloaded: int = 0
    freed: int = 0


def _open(path: Path, store_folder: Path) -> BinaryIO:
    with nullcontext() if path.is_relative_to(store_folder) else account.as_root():
        return path.open("rb", buffering=0)


def _link(source: BinaryIO, part: Path) -> None:
    """The kernel lets the account link to no file but its own. So root does, between two things that are open."""
    folder = os.open(part.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if os.fstat(folder).st_uid != account.file_uid():
            raise PermissionError(errno.EACCES, "the folder is not the account's")
        with account.as_root():
            os.link(f"/proc/self/fd/{source.fileno()}", part.name, dst_dir_fd=folder)
    finally:
        os.close(folder)


def _take(assembly: Assembly, entry: Entry, found: Found, meter: Meter) -> str | None:
    """Take the file if it is the entry's, and say how: by a link, or by a copy and why."""
    with ExitStack() as stack:
        try:
            source = stack.enter_context(_open(Path(found.path), assembly.folder.parent))
            before = os.fstat(source.fileno())
            digest = Hasher(entry).read_from(source, meter.count).digest()
        except OSError:
            return None
        if entry.digest not in ("", digest):
            return None
        part, obstacle = assembly.part(entry), found.obstacle
        part.unlink(missing_ok=True)
        if not obstacle:
            try:
                _link(source, part)
            except OSError as error:
                obstacle = f"not open to a hard link ({error.strerror})"
        if obstacle:
            source.seek(0)
            with part.open("xb") as copy:
                shutil.copyfileobj(source, copy, manifest.BLOCK)
        after = os.fstat(source.fileno())
    if (after.st_size, after.st_mtime_ns) != (entry.size, before.st_mtime_ns):
        part.unlink()
        raise SparkError(f"{found.path} changed while it was read. Run again when nothing writes to it.")
    assembly.accept(replace(entry, digest=digest))
    return f"copied, being {obstacle}" if obstacle else "hard-linked"


def reuse(layout: Layout, model: Model, index: Index, is_leader: bool, say: Say) -> list[str]:
    """Take what this node has of a model, finish it if that is all, and return notes for the owner."""
    with assemble(layout.models / model.folder, model.files, say) as assembly:
        missing = assembly.missing()
        with account.as_root():
            originals = search.originals(layout, model.origin, missing) if model.origin and is_leader else {}
        choices = {entry: ([originals[entry.name]] if originals else []) + index.candidates(entry) for entry in missing}
        hopeful = [entry for entry in missing if choices[entry]]
        meter = Meter(f"hashing local files for {model.id}", sum(entry.size for entry in hopeful), say)
        taken: list[tuple[str, int]] = []

        def take(entry: Entry) -> None:
            for found in choices[entry]:
                if how := _take(assembly, entry, found, meter):
                    taken.append((how, entry.size))
                    return

        meter.each(hopeful, take)
        if not assembly.missing():
            assembly.commit()
    totals: Counter[str] = Counter()
    for how, size in taken:
        totals[how] += size
    return [f"{model.id}: {amount(size)} of local files {how}." for how, size in sorted(totals.items())]


def prepare(layout: Layout, order: Order, say: Say) -> Filled:
    """Hold, check and reuse."""
    held = [store.hold(layout, model) for model in order.models]
    with store.as_account(layout):
        filled = _fill(layout, order, say)
    return replace(filled, changed=filled.changed or any(held))


def _fill(layout: Layout, order: Order, say: Say) -> Filled:
    notes: list[str] = []
    changed = repairs = False
    files, lacking, index = {}, {}, None
    for model in order.models:
        folder = layout.models / model.folder
        if order.verify:
            notes += [f"{folder / name} is damaged, and is being replaced." for name in deep_check(folder, say)]
        if not manifest.is_whole(folder):
            changed, repairs = True, repairs or folder.exists()
            with account.as_root():
                index = index or Index(search.search(layout, search.roots(order.login, order.env, order.search_dirs)))
            with suppress(Busy):  # a later step joins that download or copy
                notes += reuse(layout, model, index, order.leader, say)
        if manifest.is_whole(folder):
            files[model.folder] = list(manifest.read(folder).values())
        else:
            lacking[model.folder] = sorted({entry.name for entry in model.files} - verified(folder).keys())
    return Filled(notes, files, lacking, repairs, changed=changed)


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, Order, lambda job, order: prepare(job.layout, order, job.progress))
