"""The gateway on the leader: its files and its two units."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .._core import codec, files, records, systemd
from .._core.digest import digest
from .._core.errors import SparkError
from .._core.layout import Layout
from .._schema.gateway import Gateway
from . import haproxy, units
from .gateway_files import FORMAT, GatewayFiles

UNITS = GATEWAY, ROUTER = "spark-gateway.service", "spark-router.service"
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


def stamp(layout: Layout) -> str:
    """That of the stored contents if they are in force, also after a reboot. Otherwise empty."""
    paths, stored = GatewayFiles(layout), _stored(layout)
    if not stored or _store(paths, stored, check_mode=True) or not _are_on(systemd.show(*UNITS)):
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
    # Stopped first, so that a run which is cut short leaves no process of an older unit.
    outdated = [name for name, text in contents.units.items() if files.read(units.FOLDER / name) not in ("", text)]
    if outdated:
        systemd.ctl("stop", *outdated)
    _store(paths, contents, check_mode=False)
    units.install(contents.units, check_mode=False)
    try:
        _start(paths, contents, wait=wait)
    except SparkError:
        if before and haproxy.running_edition(paths) == haproxy.edition(before.config):
            _store(paths, before, check_mode=False)  # it still serves, and so it must after a reboot
        raise
    return True


def stop(layout: Layout, check_mode: bool) -> bool:
    """Also for the next boot."""
    return units.stop(*UNITS, check_mode=check_mode)


def remove(layout: Layout, check_mode: bool) -> bool:
    present = [
        path for path in (GatewayFiles(layout).folder, *(units.FOLDER / name for name in UNITS)) if path.exists()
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
    texts, config = {name: files.read(units.FOLDER / name) for name in UNITS}, files.read(paths.config)
    if not (gateway and config and all(texts.values())):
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


def _start(paths: GatewayFiles, contents: Contents, *, wait: bool) -> None:
    began, states = time.time(), systemd.show(*UNITS)
    if any(state["NeedDaemonReload"] == "yes" for state in states.values()):
        systemd.ctl("daemon-reload")
    if disabled := [name for name, state in states.items() if state["UnitFileState"] != "enabled"]:
        systemd.ctl("enable", *disabled)
    systemd.ctl("start", ROUTER, check=False)  # its journal tells more
    if wait and not _until(lambda: _router_listens(paths)):
        said = systemd.journal(ROUTER, lines=20, since=f"@{began:.6f}").strip()
        raise SparkError(f"The gateway's router did not start. Its log, which --tags logs shows, ends:\n{said}")

    earlier = haproxy.reloads(paths) if states[GATEWAY]["ActiveState"] in ("active", "reloading") else None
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


def _router_listens(paths: GatewayFiles) -> bool:
    with socket.socket(socket.AF_UNIX) as router:
        return not router.connect_ex(str(paths.router_socket))


def _until(condition: Callable[[], bool], seconds: float = _WAIT_S) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
