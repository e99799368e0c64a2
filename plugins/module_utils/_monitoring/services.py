"""Putting monitoring's files and units in force, and taking them away."""

from __future__ import annotations

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._core import account, files, proc, records, systemd
from .._core.errors import SparkError
from .._core.layout import Layout
from .._deploy import managed, secrets, units
from .._deploy.gateway_key import metrics_key
from .._deploy.managed import Diff, File, FileSet
from .._host import firewall
from . import packages, scrapes
from .store import ACCOUNT, FORMAT, NODE_JOB, PROMETHEUS, TABLE, UNITS, Monitored, MonitoringFiles


@dataclass(frozen=True)
class Contents(managed.Contents):
    """All that a node stores but the key. A unit's text changes with the files that it reads."""

    monitored: Monitored
    files: dict[str, str]

    def file_set(self, paths: MonitoringFiles) -> FileSet:
        key = metrics_key(secrets.load(paths.layout).token) if PROMETHEUS in self.units else ""
        listed = [
            File.of_record(paths.record, self.monitored, FORMAT),
            *(File(path, self.files.get(path.name, "")) for path in _plain_files(paths)),
            File(paths.key, key, 0o440, ACCOUNT, shown=lambda text: f"fingerprint {secrets.fingerprint(text)}"),
        ]
        return FileSet(listed, {name: self.units.get(name, "") for name in UNITS})


@dataclass(frozen=True)
class MonitoringFacts:
    """What a node has of monitoring.

    `stamp` is that of the stored contents if they are in force. `is_scraping`: Prometheus reaches every node.
    """

    is_present: bool = False
    stamp: str = ""
    is_scraping: bool = False
    history_bytes: int = 0
    lacks_firewall: bool = False


def read(layout: Layout) -> MonitoringFacts:
    """Return the facts. No program is run on a node that has no monitoring."""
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


def ensure(layout: Layout, contents: Contents, *, check_mode: bool) -> Diff:
    """Store the contents, load their firewall and start their units."""
    paths = MonitoringFiles(layout)
    before, file_set = _stored(paths), contents.file_set(paths)
    if before == contents and _is_in_force(paths, contents):
        return []
    diff = file_set.diff() or managed.change("monitoring", "not in force", "running behind its firewall, and enabled")
    if check_mode:
        return diff
    packages.release()
    # Stopped first, so that a run which is cut short leaves no process with older settings. Where the units are as
    # planned, it is not known which of them has read a damaged file.
    outdated = [name for name, text in file_set.units.items() if files.read(units.FOLDER / name) != text]
    if before != contents:
        units.stop(*(outdated or UNITS))
    paths.folder.mkdir(parents=True, exist_ok=True)
    paths.folder.chmod(0o755)
    file_set.write(check_mode=False)
    if PROMETHEUS in contents.units:
        paths.history.mkdir(mode=0o700, exist_ok=True)
        shutil.chown(paths.history, ACCOUNT)
    try:
        systemd.ctl("daemon-reload")  # a run that was cut short may have written the units
        proc.run(["nft", "--file", paths.firewall])
        systemd.ctl("enable", "--now", *contents.units)
    except SparkError as error:
        raise SparkError(f"The model is served, but monitoring could not start. {error.message}") from error
    return diff


def remove(layout: Layout, *, with_history: bool, check_mode: bool) -> Diff:
    """Take monitoring off the node. The packages stay, with their own services off."""
    paths, diff = MonitoringFiles(layout), []
    if _is_present(paths):
        for package in packages.held():
            diff += managed.change(f"{package}.service", "held", "disabled")
        diff += managed.stop(*UNITS, check_mode=check_mode)
        if not check_mode:
            packages.release()
            proc.run(["nft", f"delete table {TABLE}"], check=False)
        diff += FileSet([File.absent(paths.folder)], dict.fromkeys(UNITS, "")).write(check_mode=check_mode)
    if with_history:
        diff += File.absent(paths.history).write(check_mode=True)
        if not check_mode:
            account.remove_folder(paths.history)
    return diff


def _is_present(paths: MonitoringFiles) -> bool:
    return paths.folder.exists() or any((units.FOLDER / name).exists() for name in UNITS) or bool(packages.held())


def _stored(paths: MonitoringFiles) -> Contents | None:
    with suppress(records.DamagedFileError):
        if monitored := records.load(paths.record, Monitored, FORMAT):
            unit_texts = {name: text for name in UNITS if (text := files.read(units.FOLDER / name))}
            texts = {path.name: text for path in _plain_files(paths) if (text := files.read(path))}
            return Contents(unit_texts, monitored, texts)
    return None


def _plain_files(paths: MonitoringFiles) -> tuple[Path, ...]:
    return paths.firewall, paths.config, paths.alerts


def _is_in_force(paths: MonitoringFiles, contents: Contents) -> bool:
    return contents.file_set(paths).is_in_force() and not packages.held() and firewall.is_loaded(TABLE)


def _size(folder: Path) -> int:
    size = 0
    with suppress(OSError):  # Prometheus removes files meanwhile
        for path in folder.rglob("*"):
            size += path.lstat().st_size
    return size
