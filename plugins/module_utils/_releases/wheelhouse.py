"""The folder of wheels that a release is installed from, and the leader's cache, where each is fetched once."""

from __future__ import annotations

import base64
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .._core import files, versions
from .._core.errors import SparkError
from .._core.records import digest
from .._transfer import web
from .._transfer.fetch import UNKNOWN, Download, FetchError, Streams, fetch_files
from .._transfer.manifest import FileEntry, Hasher
from .._transfer.progress import Meter, Say
from . import console, store
from .packages import Pin
from .uv import File, Package

# A mirror may say nothing until it has fetched the whole wheel itself.
TIMEOUT = 300
PATIENCE = 600


@dataclass
class Wheelhouse:
    """Collects wheels in `folder`. `python` has a pip, for packages that come without a wheel."""

    folder: Path
    cache: Path
    python: Path
    progress: Callable[[str], None]
    _held: dict[tuple[str, str], tuple[Pin, Path]] = field(default_factory=dict)

    def gather(self, packages: Collection[Package]) -> list[Pin]:
        new = [package for package in packages if (package.name, package.version) not in self._held]
        ready = [package for package in new if package.wheels]
        paths = fetch_all([package.wheels[0] for package in ready], self.cache, self.progress)
        for package, path in zip(ready, paths, strict=True):
            self._held[package.name, package.version] = self._take(path, package.wheels[0].sha256)
        for package in new:
            if not package.wheels:
                self._held[package.name, package.version] = self._take(self._build(package))
        return [self._held[package.name, package.version][0] for package in packages]

    def add(self, wheel: Path) -> Pin:
        pin, path = self._take(wheel)
        self._held[pin.name, pin.version] = pin, path
        return pin

    def requirement(self, pin: Pin) -> str:
        """Return a requirement for this very file, so that no later step takes another build of the same version."""
        return f"{pin.name} @ {self._held[pin.name, pin.version][1].as_uri()}"

    def keep_only(self, pins: Collection[Pin]) -> None:
        wanted = {path for pin, path in self._held.values() if pin in pins}
        for path in set(self.folder.glob("*.whl")) - wanted:
            path.unlink()

    def _take(self, wheel: Path, sha256: str = "") -> tuple[Pin, Path]:
        store.link_or_copy(wheel, self.folder / wheel.name)
        name, version = wheel.name.split("-")[:2]
        return Pin(versions.package_name(name), version, sha256 or file_sha256(wheel)), self.folder / wheel.name

    def _build(self, package: Package) -> Path:
        self.progress(f"building a wheel of {package.name}")
        entry = self.cache / digest(package.source, store.this_platform())
        files.remove(entry)
        pip = ["-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "--disable-pip-version-check", "--wheel-dir"]
        console.run(
            f"build a wheel of {package.name}",
            [self.python, *pip, entry, package.source],
            fix="Choose a version that has a wheel in vllm_build_overrides, or add it to vllm_build_exclude.",
        )
        return next(entry.glob("*.whl"))


def file_sha256(path: Path) -> str:
    return Hasher(FileEntry(path.name, 0)).read(path).digest().removeprefix("sha256:")


def fetch_all(wanted: Sequence[File], cache: Path, say: Say) -> list[Path]:
    """Fetch what the cache lacks, and return the cached path of each file, in order."""
    cache.mkdir(parents=True, exist_ok=True)
    paths = [cache / (file.sha256 or digest(file.url)) / file.name for file in wanted]
    missing = [
        _download(file, path)
        for path, file in dict(zip(paths, wanted, strict=True)).items()
        if not _is_sound(path, file)
    ]
    missing.sort(key=lambda download: -download.entry.size)
    left = sum(each.entry.lacking_in(each.part) for each in missing)
    store.need_room(cache, left, "download the wheels")
    streams = Streams(
        [""], web.Client(os.environ, "", TIMEOUT, PATIENCE), Meter(f"downloading {len(missing)} wheels", left, say)
    )
    try:
        fetch_files(missing, streams, _accept)
    except FetchError as error:
        hosts = ", ".join(sorted({urlsplit(each.address).hostname or "this machine" for each in missing}))
        fix = "Run again to resume, or put proxy or CA settings in spark_download_env."
        if error.corrupt:
            fix = "It was thrown away. Check the mirror or proxy."
        raise SparkError(f"Could not download the wheels from {hosts}. {error.message} {fix}") from error
    return paths


def _download(file: File, path: Path) -> Download:
    path.parent.mkdir(exist_ok=True)
    entry = FileEntry(file.name, file.size, file.sha256 and f"sha256:{file.sha256}")
    return Download(entry, file.url, path.with_suffix(".part"), file.size or UNKNOWN, _login(file.url))


def _accept(download: Download) -> None:
    download.part.replace(download.part.with_name(download.entry.name))


def _login(url: str) -> dict[str, str]:
    """Return the header with the login in a private index's address, for that host alone. uv leaves it out."""
    for index in map(urlsplit, f"{os.environ.get('UV_DEFAULT_INDEX', '')} {os.environ.get('UV_INDEX', '')}".split()):
        login, _, host = index.netloc.rpartition("@")
        if login and (index.scheme, host) == urlsplit(url)[:2]:
            pair = unquote(login if ":" in login else f"{login}:")
            return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
    return {}


def _is_sound(path: Path, file: File) -> bool:
    if not file.sha256:
        return path.exists() and not file.url.startswith("file:")  # a local file may have been replaced
    return path.exists() and file_sha256(path) == file.sha256
