"""Locks: one line a package, with the hash of its one wheel and no address."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from .._core.errors import SparkError
from .uv import Package


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    sha256: str


def render(pins: Iterable[Pin]) -> str:
    lines = (f"{pin.name}=={pin.version} --hash=sha256:{pin.sha256}\n" for pin in pins)
    return "".join(sorted(lines))


def parse(text: str) -> dict[str, Pin]:
    pins = {}
    for line in text.splitlines():
        if line and not line.startswith("#"):
            requirement, _, sha256 = line.partition(" --hash=sha256:")
            name, _, version = requirement.partition("==")
            pins[name] = Pin(name, version, sha256)
    return pins


def enforce(packages: Mapping[str, Package], pins: Mapping[str, Pin]) -> dict[str, Package]:
    """Narrow each package that is at its locked version to the locked wheel."""
    narrowed = dict(packages)
    for name, package in packages.items():
        pin = pins.get(name)
        if pin and pin.version == package.version:
            offered = [wheel for wheel in package.wheels if wheel.sha256 == pin.sha256]
            # Some mirrors list no hashes. The download is checked against the lock all the same.
            offered += [replace(wheel, sha256=pin.sha256) for wheel in package.wheels if not wheel.sha256]
            if not offered:
                raise SparkError(
                    f"The index has no wheel of {name} {pin.version} with the locked hash {pin.sha256}, "
                    "so it is not the file that was tested. Check the index or mirror in spark_download_env."
                )
            narrowed[name] = replace(package, wheels=(offered[0],))
    return narrowed
