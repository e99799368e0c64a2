"""Putting monitoring's files and units in force, and taking them away."""

from __future__ import annotations

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._core import account, codec, files, proc, records, systemd
from .._core.digest import digest
from .._core.errors import SparkError
from .._core.layout import Layout
from .._deploy import secrets, units
from .._deploy.gateway_key import metrics_key
from .._host import firewall
from . import packages, scrapes
from .store import ACCOUNT, FORMAT, NODE_JOB, PROMETHEUS, TABLE, UNITS, Monitored, MonitoringFiles


@dataclass(frozen=True)
class Contents:
    """All that a node stores but the key. A unit's text changes with the files that it reads."""

    monitored: Monitored
    units: dict[str, str]
    files: dict[str, str]

    @property
    def stamp(self) -> str:
        return digest(codec.encode(self.monitored), sorted(self.units.items()), sorted(self.files.items()))[:16]


@dataclass(frozen=True)
class MonitoringFacts:
    """`stamp` is that of the stored contents if they are in force. `is_scraping`: Prometheus reaches every node."""

    is_present: bool = False
    stamp: str = ""
    is_scraping: bool = False
    history_bytes: int = 0
    lacks_firewall: bool = False


def read(layout: Layout) -> MonitoringFacts:
    """Runs no program on a node that has no monitoring."""
    paths = MonitoringFiles(layout)
    if not _is_present(paths):
        return MonitoringFacts()
    stored = _stored(paths)
    port = stored.monitored.prometheus_port if stored else 0
    stamp = stored.stamp if stored and _is_in_force(paths, stored) else ""
    return MonitoringFacts(
        is_present=True,
        stamp=stamp,
        is_scraping=bool(port) and scrapes.failing(port, NODE_JOB) == [],
        history_bytes=_size(paths.history),
        lacks_firewall=bool(stored) and not stamp and not firewall.is_loaded(TABLE),
    )


def ensure(layout: Layout, contents: Contents, *, check_mode: bool) -> bool:
    """Returns whether anything differed."""
    paths = MonitoringFiles(layout)
    before = _stored(paths)
    if before == contents and _is_in_force(paths, contents):
        return False
    if check_mode:
        return True
    packages.release()
    # Stopped first, so that a run which is cut short leaves no process with older settings. Where the units are as
    # planned, it is not known which of them has read a damaged file.
    outdated = [name for name in UNITS if files.read(units.FOLDER / name) != contents.units.get(name, "")]
    if before != contents:
        units.stop(*(outdated or UNITS))
    _store(paths, contents)
    try:
        proc.run(["nft", "--file", paths.firewall])
        systemd.ctl("enable", "--now", *contents.units)
    except SparkError as error:
        raise SparkError(f"The model is served, but monitoring could not start. {error.message}") from error
    return True


def remove(layout: Layout, *, with_history: bool, check_mode: bool) -> bool:
    """The packages stay, with their own services off."""
    paths = MonitoringFiles(layout)
    is_present, has_history = _is_present(paths), with_history and paths.history.exists()
    if is_present and not check_mode:
        packages.release()
        units.stop(*UNITS)
        proc.run(["nft", f"delete table {TABLE}"], check=False)
        for path in (*(units.FOLDER / name for name in UNITS), paths.folder):
            files.remove(path)
        systemd.ctl("daemon-reload")
    if has_history and not check_mode:
        account.remove_folder(paths.history)
    return is_present or has_history


def _is_present(paths: MonitoringFiles) -> bool:
    return paths.folder.exists() or any((units.FOLDER / name).exists() for name in UNITS) or bool(packages.held())


def _stored(paths: MonitoringFiles) -> Contents | None:
    with suppress(records.DamagedFileError):
        if monitored := records.load(paths.record, Monitored, FORMAT):
            unit_texts = {name: text for name in UNITS if (text := files.read(units.FOLDER / name))}
            texts = {path.name: text for path in _plain_files(paths) if (text := files.read(path))}
            return Contents(monitored, unit_texts, texts)
    return None


def _plain_files(paths: MonitoringFiles) -> tuple[Path, ...]:
    return paths.firewall, paths.config, paths.alerts


def _is_in_force(paths: MonitoringFiles, contents: Contents) -> bool:
    states = systemd.show(*contents.units).values() if contents.units else ()
    return (
        all((state["SubState"], state["UnitFileState"]) == ("running", "enabled") for state in states)
        and not packages.held()
        and files.read(paths.key) == _key(paths, contents)
        and firewall.is_loaded(TABLE)
    )


def _key(paths: MonitoringFiles, contents: Contents) -> str:
    return metrics_key(secrets.load(paths.layout).token) if PROMETHEUS in contents.units else ""


def _store(paths: MonitoringFiles, contents: Contents) -> None:
    paths.folder.mkdir(parents=True, exist_ok=True)
    paths.folder.chmod(0o755)
    records.save(paths.record, contents.monitored, FORMAT)
    texts = {path: contents.files.get(path.name, "") for path in _plain_files(paths)}
    texts.update({units.FOLDER / name: contents.units.get(name, "") for name in UNITS})
    for path, text in texts.items():
        if text:
            files.write(path, text)
        else:
            files.remove(path)
    if PROMETHEUS in contents.units:
        files.write(paths.key, _key(paths, contents), mode=0o440, group=ACCOUNT)
        paths.history.mkdir(mode=0o700, exist_ok=True)
        shutil.chown(paths.history, ACCOUNT)
    else:
        files.remove(paths.key)
    systemd.ctl("daemon-reload")


def _size(folder: Path) -> int:
    size = 0
    with suppress(OSError):  # Prometheus removes files meanwhile
        for path in folder.rglob("*"):
            size += path.lstat().st_size
    return size
