"""The releases on a node: their folders, their records, and which of them is current."""

from __future__ import annotations

import os
import platform
import shutil
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from errno import EDQUOT, ENOSPC
from pathlib import Path

from .._core import account, files, records
from .._core.errors import SparkError
from .._core.layout import Layout
from .._transfer import manifest

FORMAT = 1
JOB = "release"
DISK_FIX = "Free some space, lower vllm_build_keep, or move spark_install_dir and spark_data_dir to a larger disk."


@dataclass(frozen=True)
class Origin:
    """What a release's wheels were made from. `contents` is a digest of them."""

    key: str = ""
    platform: str = ""
    commit: str = ""
    day: str = ""
    contents: str = ""


@dataclass(frozen=True)
class Verified(Origin):
    versions: dict[str, str] = field(default_factory=dict)
    installed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LoadedKernels:
    driver: str
    families: list[str]
    toolkit: str = ""  # the folder of the one that has compiled and linked beside them


@dataclass(frozen=True)
class ImportedModels:
    architectures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StoredRelease(Origin):
    """A verified release. `drift` has what has changed in its venv since it was verified."""

    versions: dict[str, str] = field(default_factory=dict)
    drift: list[str] = field(default_factory=list)
    intact: bool = False
    has_wheels: bool = False
    activated: float = 0
    kernels: LoadedKernels | None = None
    imported: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _History:
    activated: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Release:
    """A release's paths. The leader makes `wheels` for all. `record` is written only once `venv` is verified."""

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
        """Return the record of which kernels have loaded, and under which driver."""
        return self.path / "kernels.json"

    @property
    def models(self) -> Path:
        return self.path / "models.json"

    def imported(self) -> list[str]:
        """Return the architectures whose code has been imported from it."""
        return (records.load(self.models, ImportedModels, FORMAT) or ImportedModels()).architectures

    def installed(self) -> list[str]:
        """Return `name-version` of each package in the venv, read off the folder names."""
        found = self.venv.glob("lib/python3*/site-packages/*.dist-info")
        return sorted(path.name.removesuffix(".dist-info") for path in found)


def this_platform() -> str:
    return f"{platform.machine()}-cp{sys.version_info.major}{sys.version_info.minor}"


def scratch_dir(layout: Layout) -> Path:
    """Return the scratch folder. Its path is fixed, for ccache, and on the releases' disk, for hard links."""
    return layout.releases / ".work"


def wheel_cache(layout: Layout) -> Path:
    return layout.cache / "wheels"


def links(layout: Layout) -> dict[str, str]:
    """Return the ids that `current` and `previous` point at."""
    paths = (layout.current, layout.previous)
    return {path.name: path.readlink().name if path.is_symlink() else "" for path in paths}


def history_path(layout: Layout) -> Path:
    return layout.state / "releases.json"


def history(layout: Layout) -> dict[str, float]:
    """Return when each release last became current."""
    return (records.load(history_path(layout), _History, FORMAT) or _History()).activated


def survey(layout: Layout) -> dict[str, StoredRelease]:
    """Return each verified release."""
    found = {}
    activated = history(layout)
    for release in map(Release, _folders(layout)):
        if record := records.load(release.record, Verified, FORMAT):
            drift = sorted(set(record.installed) ^ set(release.installed()))
            found[release.path.name] = StoredRelease(
                *(record.key, record.platform, record.commit, record.day, record.contents, record.versions),
                drift=drift[:12],
                intact=not drift and (release.venv / "bin/python").exists(),
                has_wheels=_has_wheels(release),
                activated=activated.get(release.path.name, 0),
                kernels=records.load(release.kernels, LoadedKernels, FORMAT),
                imported=release.imported(),
            )
    return found


def _has_wheels(release: Release) -> bool:
    with suppress(SparkError):
        return release.origin.exists() and manifest.is_whole(release.wheels)
    return False


def make_current(layout: Layout, release_id: str) -> bool:
    """Make a verified release the current one. Returns whether it was not already."""
    before = links(layout)["current"]
    if before == release_id:
        return False
    if not Release(layout.releases / release_id).record.exists():
        raise SparkError(f"Release {release_id} has not been verified here. Run with --tags vllm_build.")
    kept = {name: when for name, when in history(layout).items() if (layout.releases / name).exists()}
    records.save(history_path(layout), _History({**kept, release_id: time.time()}), FORMAT)
    for link, target in ((layout.previous, before), (layout.current, release_id)):
        if target:
            draft = link.with_name(f".{link.name}")
            draft.unlink(missing_ok=True)
            draft.symlink_to(Path(layout.releases.name, target))
            draft.replace(link)
    return True


def prune(layout: Layout, keep: int, served: Collection[str]) -> tuple[list[str], list[str]]:
    """Remove all but the `keep` latest releases and those in use, then the cached wheels that none has.

    Returns the releases that are gone, and why each of the others could not be removed.
    """
    activated = history(layout)
    latest = sorted(activated, key=activated.__getitem__, reverse=True)[:keep]
    wanted = {*latest, *links(layout).values(), *served}
    removed, left = [], []
    with account.as_owner_of(layout.releases):
        for folder in (folder for folder in _folders(layout) if folder.name not in wanted):
            try:
                files.remove(Release(folder).record)  # first, so that a half-removed release is never taken as whole
                files.remove(folder)
                files.remove(layout.bytecode / folder.relative_to("/"))
                files.remove(layout.cache / "flashinfer" / folder.name)
                removed.append(folder.name)
            except PermissionError:
                left.append(f"{folder} has files that are not {layout.user}'s. To free its space: sudo rm -r {folder}")
        held = {(wheel.name, wheel.stat().st_size) for wheel in layout.releases.glob("*/wheels/*.whl")}
        for entry in wheel_cache(layout).glob("*"):
            try:
                if not any((wheel.name, wheel.stat().st_size) in held for wheel in entry.glob("*")):
                    files.remove(entry)
            except PermissionError:
                left.append(f"{entry} is not {layout.user}'s, so it stays.")
    return removed, left


def _folders(layout: Layout) -> list[Path]:
    # The pattern of an id leaves alone whatever else an owner has put here.
    return sorted(path for path in layout.releases.glob(f"[!.]*-{'[0-9a-f]' * 8}") if not path.is_symlink())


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
        files.remove(scratch_dir(layout))
        if not release.record.exists():
            files.remove(part)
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
