"""Puts monitoring's files and units in force, asks Prometheus how its scrapes fare, and takes all away again.

The packages' own services are kept off. Each would enable itself, and listen on every address.
"""

from __future__ import annotations

import http.client
import json
import shutil
import time
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .._core import account, files, proc, records, systemd
from .._core.errors import SparkError
from .._core.layout import Layout
from .._deploy import managed, secrets, units
from .._deploy.managed import Diff, File, FileSet
from .._deploy.secrets import metrics_key
from .._host import firewall, host
from .._schema.deployment import LOOPBACK
from .store import ACCOUNT, FORMAT, NODE_JOB, PROMETHEUS, TABLE, UNITS, VLLM_JOB, Monitored, MonitoringFiles


@dataclass(frozen=True)
class MonitoringContents(managed.Contents):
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
        is_scraping=bool(port) and failing_targets(port, NODE_JOB) == [],
        history_bytes=_size(paths.history),
        lacks_firewall=bool(stored) and not stamp and not firewall.is_loaded(TABLE),
    )


def ensure(layout: Layout, contents: MonitoringContents, *, check_mode: bool) -> Diff:
    """Store the contents, load their firewall and start their units."""
    paths = MonitoringFiles(layout)
    before, file_set = _stored(paths), contents.file_set(paths)
    if before == contents and _is_in_force(paths, contents):
        return []
    diff = file_set.diff() or managed.change("monitoring", "not in force", "running behind its firewall, and enabled")
    if check_mode:
        return diff
    _release_packages()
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
        for package in _held_packages():
            diff += managed.change(f"{package}.service", "held", "disabled")
        diff += managed.stop(*UNITS, check_mode=check_mode)
        if not check_mode:
            _release_packages()
            proc.run(["nft", f"delete table {TABLE}"], check=False)
        diff += FileSet([File.absent(paths.folder)], dict.fromkeys(UNITS, "")).write(check_mode=check_mode)
    if with_history:
        diff += File.absent(paths.history).write(check_mode=True)
        if not check_mode:
            account.remove_folder(paths.history)
    return diff


def _is_present(paths: MonitoringFiles) -> bool:
    return paths.folder.exists() or any((units.FOLDER / name).exists() for name in UNITS) or bool(_held_packages())


def _stored(paths: MonitoringFiles) -> MonitoringContents | None:
    with suppress(records.DamagedFileError):
        if monitored := records.load(paths.record, Monitored, FORMAT):
            unit_texts = {name: text for name in UNITS if (text := files.read(units.FOLDER / name))}
            texts = {path.name: text for path in _plain_files(paths) if (text := files.read(path))}
            return MonitoringContents(unit_texts, monitored, texts)
    return None


def _plain_files(paths: MonitoringFiles) -> tuple[Path, ...]:
    return paths.firewall, paths.config, paths.alerts


def _is_in_force(paths: MonitoringFiles, contents: MonitoringContents) -> bool:
    return contents.file_set(paths).is_in_force() and not _held_packages() and firewall.is_loaded(TABLE)


def _size(folder: Path) -> int:
    size = 0
    with suppress(OSError):  # Prometheus removes files meanwhile
        for path in folder.rglob("*"):
            size += path.lstat().st_size
    return size


PACKAGES = PROMETHEUS_PACKAGE, EXPORTER_PACKAGE = "prometheus", "prometheus-node-exporter"
# The packages give these to their account.
_FOLDERS = Path("/var/lib/prometheus"), Path("/var/lib/prometheus/metrics2")


def hold_packages(packages: Collection[str]) -> None:
    """Keep the packages' services from starting when they are installed.

    If the run is cut short, the hold outlasts a reboot, and the next run ends it.
    """
    for package in packages:
        # An owner's own build can have a unit of the same name.
        if systemd.ctl("is-enabled", f"{package}.service", check=False).stdout.strip() not in ("enabled", "masked"):
            path = _hold_file(package)
            files.write(path, f"# Managed by dgx_spark.vllm, until apt is done.\n[Unit]\nConditionPathExists=!{path}\n")
    for folder in _FOLDERS if packages else ():
        if host.owner_of(str(folder)) != ACCOUNT and folder.is_dir():
            _keep_owner(folder)


def _release_packages() -> bool:
    """End each hold, and leave its service disabled, as it was. Return whether there was any."""
    found = _held_packages()
    for package in found:
        systemd.ctl("disable", f"{package}.service", check=not host.missing_packages([package]))
        _hold_file(package).unlink()
        with suppress(OSError):
            _hold_file(package).parent.rmdir()
    if found:
        systemd.ctl("daemon-reload")
    return bool(found)


def _held_packages() -> list[str]:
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


_WAIT_S = 60


def _ask(port: int, path: str, part: str) -> list[Any]:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", f"/api/v1/{path}")
            return list(json.load(connection.getresponse())["data"][part])
    except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
        return []


def failing_targets(port: int, job: str) -> list[str] | None:
    """Return each target that is not up, and why, or None while Prometheus does not answer or knows of no target."""
    own = [one for one in _ask(port, "targets?state=active", "activeTargets") if one["scrapePool"] == job]
    down = [
        f"{one['labels'].get('deployment') or one['labels']['instance']}: {one['lastError'] or 'not scraped yet'}"
        for one in own
        if one["health"] != "up"
    ]
    return down if own else None


def prove_scrapes(port: int) -> list[str]:
    """Wait until every node has been scraped, and return what else is missing. A deployment may just be restarting."""
    deadline = time.monotonic() + _WAIT_S
    while True:
        nodes, servers = failing_targets(port, NODE_JOB), failing_targets(port, VLLM_JOB)
        if nodes == servers == [] or time.monotonic() > deadline:
            break
        time.sleep(0.25)
    if nodes is None:
        said = systemd.journal(PROMETHEUS, lines=10).strip()
        raise SparkError(f"Prometheus does not answer on port {port}. Its log ends:\n{said}")
    if nodes:
        raise SparkError(
            "\n".join(["The model is served, but Prometheus cannot read these nodes:", *nodes])
            + "\nWith ufw on, allow that port from the leader. Otherwise see --tags logs."
        )
    failed = [one["metric"] for one in _ask(port, f"query?query={quote('sparks_collector_success == 0')}", "result")]
    return [
        *(["no deployment is listed: see --tags logs"] if servers is None else servers),
        *(f"{one['source']} of {one['instance']}: see --tags logs" for one in failed),
    ]
