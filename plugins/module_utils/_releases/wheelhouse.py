"""The folder of wheels that a release is installed from."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from .._core import files, versions
from .._core.digest import digest
from . import console, download, store
from .lock import Pin
from .uv import Package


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
        paths = download.fetch_all([package.wheels[0] for package in ready], self.cache, self.progress)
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
        return Pin(versions.package_name(name), version, sha256 or download.sha256(wheel)), self.folder / wheel.name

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
