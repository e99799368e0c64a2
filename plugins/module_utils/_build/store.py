"""The releases on a node: their folders, their records, and which of them is current."""

from __future__ import annotations

import json
import os
import platform
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from errno import EDQUOT, ENOSPC
from pathlib import Path
from typing import Any

from .._core import files
from .._core.errors import SparkError
from .._core.layout import Layout

FORMAT = 1
JOB = "release"
DISK_FIX = "Free some space, lower vllm_build_keep, or move spark_install_dir and spark_data_dir to a larger disk."


@dataclass(frozen=True)
class Release:
    """`wheels` is what the leader makes and followers receive. `record` is written only once `venv` is verified."""

    path: Path

    @property
    def wheels(self) -> Path:
        return self.path / "wheels"

    @property
    def origin(self) -> Path:
        return self.wheels / "origin.json"

    @property
    def venv(self) -> Path:
        return self.path / "venv"

    @property
    def record(self) -> Path:
        return self.path / "release.json"

    @property
    def kernels(self) -> Path:
        """Which kernels have loaded, and under which driver."""
        return self.path / "kernels.json"

    def installed(self) -> list[str]:
        """`name-version` of each package in the venv, read off the folder names."""
        found = self.venv.glob("lib/python3*/site-packages/*.dist-info")
        return sorted(path.name.removesuffix(".dist-info") for path in found)


def this_platform() -> str:
    return f"{platform.machine()}-cp{sys.version_info.major}{sys.version_info.minor}"


def workshop(layout: Layout) -> Path:
    """Scratch space. Its path never changes, for ccache, and it shares the releases' disk, for hard links."""
    return layout.releases / ".work"


def wheel_cache(layout: Layout) -> Path:
    return layout.cache / "wheels"


def links(layout: Layout) -> dict[str, str]:
    """The ids that `current` and `previous` point at."""
    paths = (layout.current, layout.previous)
    return {path.name: path.readlink().name if path.is_symlink() else "" for path in paths}


def history_path(layout: Layout) -> Path:
    return layout.state / "releases.json"


def history(layout: Layout) -> dict[str, float]:
    """When each release last became current."""
    return dict((files.load_record(history_path(layout), FORMAT) or {}).get("activated", {}))


def survey(layout: Layout) -> dict[str, dict[str, Any]]:
    """The record of each verified release, with what has changed in its venv since."""
    found = {}
    activated = history(layout)
    for release in map(Release, _folders(layout)):
        if record := files.load_record(release.record, FORMAT):
            drift = sorted(set(record.pop("installed")) ^ set(release.installed()))
            intact = not drift and (release.venv / "bin/python").exists()
            name = release.path.name
            found[name] = {**record, "drift": drift[:12], "intact": intact, "activated": activated.get(name, 0)}
            found[name]["kernels"] = files.load_record(release.kernels, FORMAT)
    return found


def switch(layout: Layout, release_id: str) -> bool:
    """Make a verified release the current one. Returns whether it was not already."""
    before = links(layout)["current"]
    if before == release_id:
        return False
    if not Release(layout.releases / release_id).record.exists():
        raise SparkError(f"Release {release_id} has not been verified here. Run with --tags vllm_build.")
    kept = {name: when for name, when in history(layout).items() if (layout.releases / name).exists()}
    files.save_record(history_path(layout), {"activated": {**kept, release_id: time.time()}}, FORMAT)
    for link, target in ((layout.previous, before), (layout.current, release_id)):
        if target:
            draft = link.with_name(f".{link.name}")
            draft.unlink(missing_ok=True)
            draft.symlink_to(Path(layout.releases.name, target))
            draft.replace(link)
    return True


def prune(layout: Layout, keep: int) -> list[str]:
    """Remove all but the `keep` latest releases and those in use, then the cached wheels that none has."""
    activated = history(layout)
    latest = sorted(activated, key=activated.__getitem__, reverse=True)[:keep]
    wanted = {*latest, *links(layout).values(), *_served(layout)}
    removed = [folder for folder in _folders(layout) if folder.name not in wanted]
    for folder in removed:
        Release(folder).record.unlink(missing_ok=True)  # first, so that a half-removed release is never taken as whole
        shutil.rmtree(folder)
    held = {(wheel.name, wheel.stat().st_size) for wheel in layout.releases.glob("*/wheels/*.whl")}
    for entry in wheel_cache(layout).glob("*"):
        if not any((wheel.name, wheel.stat().st_size) in held for wheel in entry.iterdir()):
            shutil.rmtree(entry)
    return [folder.name for folder in removed]


def _folders(layout: Layout) -> list[Path]:
    # The pattern of an id leaves alone whatever else an owner has put here.
    return sorted(path for path in layout.releases.glob(f"[!.]*-{'[0-9a-f]' * 8}") if not path.is_symlink())


def _served(layout: Layout) -> set[str]:
    setups = layout.setups.glob("*.json")
    return {json.loads(path.read_bytes()).get("release", "") for path in setups}


def need_room(folder: Path, size: int, purpose: str) -> None:
    """Refuse work that would fill the disk under a running server."""
    free = shutil.disk_usage(folder).free
    if size > free:
        raise SparkError(
            f"The disk of {folder} is too full to {purpose}: that needs {size / 1e9:.2f} GB, "
            f"and {free / 1e9:.2f} GB are free. {DISK_FIX}"
        )


@contextmanager
def cleared_on_failure(layout: Layout, release: Release, part: Path) -> Iterator[None]:
    """Give back the space of failed work. What belongs to a verified release stays, since it may be serving."""
    try:
        yield
    except (SparkError, OSError) as error:
        shutil.rmtree(workshop(layout), ignore_errors=True)
        if not release.record.exists():
            shutil.rmtree(part, ignore_errors=True)
        if isinstance(error, OSError) and error.errno in (ENOSPC, EDQUOT):
            raise SparkError(f"The disk is full ({error}). {DISK_FIX}") from error
        raise


def link_or_copy(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        if source.samefile(target):
            return  # a new link would change the file's ctime, and uv would unpack it again
        target.unlink()
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)
