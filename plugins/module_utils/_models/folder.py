"""A model in one of the owner's folders on the leader."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from .._core import files
from .._core.records import digest
from .._host.host import Account
from .._transfer.manifest import FileEntry
from .._transfer.progress import amount
from . import contents
from .model import CONTROLLER, LEADER, Machine, Model, ModelError, Source, folder_name

_DEPTH = 4
_LARGEST_POINTER = 1024  # the limit of Git LFS
_FETCH_AGAIN = "Fetch that file again, or set spark_model to the model's Hub id, which reuses the sound files."


def walk(root: Path, depth: int = _DEPTH) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield the files below a folder, through links, but for hidden and unreadable ones."""
    try:
        children = sorted(child for child in root.iterdir() if not child.name.startswith("."))
    except OSError:
        return
    for child in children:
        try:
            if child.is_file():
                yield child, child.stat()
            elif depth > 1 and child.is_dir():
                yield from walk(child, depth - 1)
        except OSError:
            continue


def expand(name: str, login: Account) -> Path:
    """Return the path, in which `~` is the home of the user who logs in, although this runs as root."""
    if name != "~" and not name.startswith("~/"):
        return Path(os.path.expanduser(name))
    if login.uid == 0:
        raise ModelError(
            "model-not-found",
            f"{name} begins with ~, but Ansible logs in as root, whose home is never searched.",
            "Give the absolute path, or log in as the user who owns the folder.",
        )
    return Path(login.home, name[2:])


def resolve(source: Source, login: Account) -> Model:
    root = _root(expand(source.name, login), LEADER)
    return _model(source.key, root, _listing(root), lambda name: (root / name).read_bytes())


def measure(folder: str, machine: Machine = CONTROLLER) -> Model:
    """Return a model to size and never to serve: its weights may be LFS pointers, or stand-ins of the right size."""
    root = _root(Path(folder), machine)
    listing = _listing(root)
    pointed = {name: size for name, entry in listing.items() if (size := _pointed_size(root / name, entry.size))}

    def read(name: str) -> bytes:
        """Return a file's content, or an empty object for a stand-in or a pointer, unless it is the config."""
        if name in ("config.json", "params.json") or (listing[name].size and name not in pointed):
            content = (root / name).read_bytes()
            return b"{}" if name.endswith(".index.json") and _names_no_file(content, listing) else content
        return b"{}"

    sized = {name: replace(entry, size=pointed.get(name, entry.size)) for name, entry in listing.items()}
    model = _model(folder, root, sized, read)
    if not model.weight_bytes:
        fix = "Give them their real size, as in: truncate -s 160G model.safetensors"
        raise ModelError(
            "model-files-bad", f"The weight files in {root} are empty, and their size is what counts.", fix
        )
    # Beside a stand-in, the real model's index still names its tensors.
    is_apart = contents.INDEX in listing and contents.INDEX not in (entry.name for entry in model.files)
    tensors = contents.tensors_in_index((root / contents.INDEX).read_bytes()) if is_apart else []
    return replace(model, mtp=contents.mtp_among(tensors)) if tensors else model


def unreadable(source: Source, error: OSError) -> ModelError:
    return ModelError("model-files-bad", f"{source.name} cannot be read: {error}.", "Check that path.")


def read_start(root: Path, name: str, size: int) -> bytes:
    with files.open_regular(root / name) as file:
        return file.read(size)


def _pointed_size(path: Path, size: int) -> int:
    """Return the size of the file which an LFS pointer stands for, or 0."""
    text = files.read(path) if size < _LARGEST_POINTER else ""
    found = re.search(r"^size (\d+)$", text, re.MULTILINE) if text.startswith(contents.LFS_POINTER.decode()) else None
    return int(found[1]) if found else 0


def _names_no_file(index: bytes, listing: contents.Listing) -> bool:
    """Return whether an index names none of the files, as where one stand-in lies beside the real model's index."""
    try:
        return listing.keys().isdisjoint(json.loads(index)["weight_map"].values())
    except (ValueError, LookupError, TypeError, AttributeError):
        return True


def _root(folder: Path, machine: Machine) -> Path:
    if not folder.is_dir():
        raise ModelError(
            "model-not-found",
            f"{folder} is not a folder on {machine.name}.",
            "Name the folder that holds config.json there, or a Hub id such as Qwen/Qwen2.5-7B-Instruct.",
        )
    commit = files.read(folder / "refs" / "main").strip()
    return folder / "snapshots" / commit if commit else folder


def _listing(root: Path) -> dict[str, FileEntry]:
    return {
        (name := path.relative_to(root).as_posix()): FileEntry(name, stat.st_size, mtime_ns=stat.st_mtime_ns)
        for path, stat in walk(root)
    }


def _model(key: str, root: Path, listing: contents.Listing, read: contents.Reader) -> Model:
    described = contents.describe(str(root), listing, read, partial(read_start, root))
    cached = re.search(r"/models--([^/]+)/snapshots/[^/]+$", str(root))
    name = cached[1].replace("--", "/") if cached else Path(os.path.abspath(root)).name
    # A changed file makes another version, which is put together beside the one being served.
    version = digest(str(root), [(entry.name, entry.size, entry.mtime_ns) for entry in described["files"]])
    return Model(key, name, folder_name(name, version), origin=str(root), **described)


def inspect(model: Model) -> None:
    """Refuse LFS pointers and weights that are cut short. Only headers are read."""
    for entry in model.files:
        path = Path(model.origin, entry.name)
        with path.open("rb") as file:
            start = file.read(len(contents.LFS_POINTER))
            if start == contents.LFS_POINTER:
                raise ModelError("model-files-bad", f"{path} is a Git LFS pointer, not the file.", contents.LFS_FIX)
            if path.suffix != ".safetensors":
                continue
            length = int.from_bytes(start[:8], "little")
            file.seek(8)
            data = _data_size(file.read(length)) if length <= contents.LARGEST_HEADER else None
        if data is None:
            raise ModelError("model-files-bad", f"{path} has no whole safetensors header.", _FETCH_AGAIN)
        if (expected := 8 + length + data) != entry.size:
            evidence = f"{path} has {entry.size} bytes, and its header says {expected} ({amount(expected)})."
            raise ModelError("model-files-bad", evidence, _FETCH_AGAIN)


def _data_size(header: bytes) -> int | None:
    try:
        tensors = json.loads(header)
        return max(
            (int(item["data_offsets"][1]) for name, item in tensors.items() if name != "__metadata__"), default=0
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
