"""Keeping the packages' own services off. Each would enable itself, and listen on every address."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from .._core import files, proc, systemd
from .._deploy import units
from .._host import host
from .store import ACCOUNT

PACKAGES = PROMETHEUS, EXPORTER = "prometheus", "prometheus-node-exporter"
# The packages give these to their account.
_FOLDERS = Path("/var/lib/prometheus"), Path("/var/lib/prometheus/metrics2")


def hold(packages: Collection[str]) -> None:
    """Keep the packages' services from starting when they are installed.

    If the run is cut short, the hold outlasts a reboot, and the next run ends it.
    """
    for package in packages:
        # An owner's own build can have a unit of the same name.
        if systemd.ctl("is-enabled", f"{package}.service", check=False).stdout.strip() not in ("enabled", "masked"):
            path = _hold_file(package)
            files.write(path, f"# Managed by dgx_spark.vllm, until apt is done.\n[Unit]\nConditionPathExists=!{path}\n")
    for folder in _FOLDERS if packages else ():
        if host.owner(str(folder)) != ACCOUNT and folder.is_dir():
            _keep_owner(folder)


def release() -> bool:
    """End each hold, and leave its service disabled, as it was. Return whether there was any."""
    found = held()
    for package in found:
        systemd.ctl("disable", f"{package}.service", check=not host.missing_packages([package]))
        _hold_file(package).unlink()
        with suppress(OSError):
            _hold_file(package).parent.rmdir()
    if found:
        systemd.ctl("daemon-reload")
    return bool(found)


def held() -> list[str]:
    return [package for package in PACKAGES if _hold_file(package).exists()]


def _hold_file(package: str) -> Path:
    return units.FOLDER / f"{package}.service.d" / "spark-vllm-hold.conf"


def _keep_owner(folder: Path) -> None:
    """Keep the packages from taking a folder, which may hold the data of an owner's container.

    They leave alone one that has an override.
    """
    if proc.run(["dpkg-statoverride", "--list", folder], check=False).returncode:
        found = folder.stat()
        rights = f"#{found.st_uid}", f"#{found.st_gid}", f"{found.st_mode & 0o7777:o}"
        proc.run(["dpkg-statoverride", "--add", *rights, folder])
