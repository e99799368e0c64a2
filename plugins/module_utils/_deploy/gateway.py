"""The gateway on the leader: its files and its units."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .._core import codec, files, records, systemd
from .._core.digest import digest
from .._core.errors import SparkError
from .._core.layout import Layout
from .._schema.gateway import Gateway
from . import haproxy, units
from .gateway_files import FORMAT, GatewayFiles

GATEWAY, ROUTERS = "spark-gateway.service", "spark-router*.service"
_WAIT_S = 30


@dataclass(frozen=True)
class Contents:
    """All that the leader stores. The configuration holds the back ends' key, and the certificate its own."""

    units: dict[str, str]
    gateway: Gateway
    config: str = field(repr=False)
    certificate: str = field(default="", repr=False)

    @property
    def stamp(self) -> str:
        return digest(codec.encode(self))[:16]

    @property
    def router(self) -> str:
        return next(name for name in self.units if name != GATEWAY)


def router_unit(release: str) -> str:
    """Return the unit of one release of the router. The next one starts beside it, so that no answer is cut off."""
    return ROUTERS.replace("*", f"-{release}")


def unit_names() -> list[str]:
    return [GATEWAY, *sorted(path.name for path in units.FOLDER.glob(ROUTERS))]


def stamp(layout: Layout) -> str:
    """That of the stored contents if they are in force, also after a reboot. Otherwise empty."""
    paths, stored = GatewayFiles(layout), _stored(layout)
    if not stored or _store(paths, stored, check_mode=True) or not _are_on(systemd.show(*stored.units)):
        return ""
    return stored.stamp if haproxy.running_edition(paths) == haproxy.edition(stored.config) else ""


def ensure(layout: Layout, contents: Contents, *, check_mode: bool, wait: bool = True) -> bool:
    """Returns whether anything differed, once the contents are in force.

    Without `wait` it returns at once, and HAProxy keeps trying until its port is free.
    """
    paths, before = GatewayFiles(layout), _stored(layout)
    if before == contents and stamp(layout):
        return False
    if check_mode:
        return True
    haproxy.check(paths, contents.config, contents.certificate)
    earlier_routers = [name for name in unit_names() if name not in contents.units]
    _start_router(paths, contents)
    # Stopped first, so that a run which is cut short leaves no process of an older unit.
    if files.read(units.FOLDER / GATEWAY) not in ("", contents.units[GATEWAY]):
        systemd.ctl("stop", GATEWAY, *earlier_routers)
    _store(paths, contents, check_mode=False)
    units.install(contents.units, check_mode=False)
    try:
        _start_haproxy(paths, contents, wait=wait)
    except SparkError:
        if before and haproxy.running_edition(paths) == haproxy.edition(before.config):
            _store(paths, before, check_mode=False)  # it still serves, and so it must after a reboot
        raise
    _remove_units(earlier_routers)
    return True


def stop(layout: Layout, check_mode: bool) -> bool:
    """Also for the next boot."""
    was_on = units.stop(*unit_names(), check_mode=check_mode)
    if not check_mode:
        systemd.ctl("stop", ROUTERS)  # those that were finishing their answers
    return was_on


def remove(layout: Layout, check_mode: bool) -> bool:
    present = [
        path for path in (GatewayFiles(layout).folder, *(units.FOLDER / name for name in unit_names())) if path.exists()
    ]
    was_on = stop(layout, check_mode)
    if present and not check_mode:
        for path in present:
            files.remove(path)
        systemd.ctl("daemon-reload")
    return was_on or bool(present)


def _stored(layout: Layout) -> Contents | None:
    paths = GatewayFiles(layout)
    try:
        gateway = paths.load()
    except records.DamagedFileError:
        return None
    texts, config = {name: files.read(units.FOLDER / name) for name in unit_names()}, files.read(paths.config)
    if not (gateway and config and len(texts) > 1 and all(texts.values())):
        return None
    return Contents(texts, gateway, config, files.read(paths.certificate))


def _store(paths: GatewayFiles, contents: Contents, *, check_mode: bool) -> bool:
    """In an order that leaves a configuration which starts, wherever it is cut short."""
    if not check_mode:
        paths.folder.mkdir(parents=True, exist_ok=True)
        paths.folder.chmod(0o755)
    texts = {paths.certificate: contents.certificate, paths.config: contents.config}
    written = [
        files.write(path, text, mode=0o440, group=paths.layout.user, check_mode=check_mode)
        for path, text in texts.items()
        if text
    ]
    if not contents.certificate and not check_mode:
        files.remove(paths.certificate)
    return records.save(paths.record, contents.gateway, FORMAT, check_mode=check_mode) or any(written)


def _are_on(states: Mapping[str, Mapping[str, str]]) -> bool:
    return all(state["SubState"] == "running" and state["UnitFileState"] == "enabled" for state in states.values())


def _enable(unit: str) -> dict[str, str]:
    """Have a unit start at boot, and return its state."""
    state = systemd.show(unit)[unit]
    if state["NeedDaemonReload"] == "yes":
        systemd.ctl("daemon-reload")
    if state["UnitFileState"] != "enabled":
        systemd.ctl("enable", unit)
    return state


def _remove_units(names: list[str]) -> None:
    """Remove units, and leave their processes to end by themselves."""
    if names:
        systemd.ctl("disable", "--no-reload", *names)
        for name in names:
            files.remove(units.FOLDER / name)
        systemd.ctl("daemon-reload")


def _start_router(paths: GatewayFiles, contents: Contents) -> None:
    """Start it before all else is touched, so that one which fails leaves the gateway as it was."""
    began, unit = time.time(), contents.router
    is_new = units.install({unit: contents.units[unit]}, check_mode=False)
    _enable(unit)
    systemd.ctl("start", unit, check=False)  # its journal tells more
    if _until(lambda: _listens(paths.router_socket(unit))):
        return
    said = systemd.journal(unit, lines=20, since=f"@{began:.6f}").strip()
    if is_new:
        units.stop(unit)
        _remove_units([unit])
    raise SparkError(f"The gateway's router did not start. Its log, which --tags logs shows, ends:\n{said}")


def _start_haproxy(paths: GatewayFiles, contents: Contents, *, wait: bool) -> None:
    began, state = time.time(), _enable(GATEWAY)
    earlier = haproxy.reloads(paths) if state["ActiveState"] in ("active", "reloading") else None
    has_failed = False
    if not earlier:
        has_failed = bool(systemd.ctl("restart", *([] if wait else ["--no-block"]), GATEWAY, check=False).returncode)
    elif haproxy.running_edition(paths) != haproxy.edition(contents.config):
        systemd.ctl("reload", "--no-block", GATEWAY)
        if wait:
            _until(lambda: (haproxy.reloads(paths) or earlier)[0] > earlier[0])
            has_failed = (haproxy.reloads(paths) or (0, False))[1]
    if wait and (has_failed or not _until(lambda: haproxy.is_in_force(paths, contents.config))):
        raise _failure(contents.gateway, began)


def _failure(gateway: Gateway, began: float) -> SparkError:
    def journal() -> str:
        return systemd.journal(GATEWAY, lines=200, since=f"@{began:.6f}")

    _until(lambda: bool(haproxy.alerts(journal())), seconds=2)  # the journal can lag
    said = haproxy.alerts(journal()) or journal().strip()[-2000:]
    if "Address already in use" in said:
        fix = f"Stop the program that `sudo ss -ltnp sport = {gateway.port}` shows, or change vllm_serve_port."
    elif "Cannot assign requested address" in said:
        fix = "Set vllm_serve_host to an address of the leader."
    else:
        fix = "--tags logs shows more."
    return SparkError(f"The gateway could not start on {gateway.host}, port {gateway.port}:\n{said}\n{fix}")


def _listens(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as router:
        return not router.connect_ex(str(path))


def _until(condition: Callable[[], bool], seconds: float = _WAIT_S) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
