"""A model in one of the owner's folders on the leader."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .._core import files
from .._core.digest import digest
from .._host.host import Account
from .._transfer.manifest import Entry
from .._transfer.progress import amount
from . import contents
from .model import Model, ModelError, Source, folder_name

_DEPTH = 4
_LARGEST_HEADER = 100_000_000  # the limit of the safetensors library
_FETCH_AGAIN = "Fetch that file again, or set spark_model to the model's Hub id, which reuses the sound files."


def walk(root: Path, depth: int = _DEPTH) -> Iterator[tuple[Path, os.stat_result]]:
    """The files below a folder, through links, but for hidden and unreadable ones."""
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
    """`~` is the home of the user who logs in, although this runs as root."""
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
    root = expand(source.name, login)
    if not root.is_dir():
        raise ModelError(
            "model-not-found",
            f"{root} is not a folder on the leader.",
            "Name the folder that holds config.json there, or a Hub id such as Qwen/Qwen2.5-7B-Instruct.",
        )
    if commit := files.read(root / "refs" / "main").strip():
        root = root / "snapshots" / commit
    listing = {
        (name := path.relative_to(root).as_posix()): Entry(name, stat.st_size, mtime_ns=stat.st_mtime_ns)
        for path, stat in walk(root)
    }
    described = contents.describe(str(root), listing, lambda name: (root / name).read_bytes())
    cached = re.search(r"/models--([^/]+)/snapshots/[^/]+$", str(root))
    name = cached[1].replace("--", "/") if cached else Path(os.path.abspath(root)).name
    # A changed file makes another version, which is put together beside the one being served.
    version = digest(str(root), [(entry.name, entry.size, entry.mtime_ns) for entry in described["files"]])
    return Model(source.key, name, folder_name(name, version), origin=str(root), **described)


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
            data = _data_size(file.read(length)) if length <= _LARGEST_HEADER else None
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
