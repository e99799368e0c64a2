"""The gateway on the leader: its files and its units, and what HAProxy says of a configuration and of its workers."""

from __future__ import annotations

import re
import socket
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .._core import files, proc, records, systemd
from .._core.errors import SparkError
from .._core.layout import Layout
from .._core.safe_text import MASK
from .._schema.gateway import Gateway
from . import managed, secrets, units
from .gateway_files import FORMAT, HAPROXY, GatewayFiles
from .managed import Diff, File, FileSet

GATEWAY, ROUTERS = "spark-gateway.service", "spark-router*.service"
_WAIT_S = 30
# In HAProxy's configuration: a key's digest, which begins with its fingerprint, and the back ends' key.
_DIGEST = re.compile(r"(?<=-m str )(?P<fingerprint>[0-9a-f]{6})[0-9a-f]{10,}\b|\b[0-9a-f]{16,}\b")


@dataclass(frozen=True)
class GatewayContents(managed.Contents):
    """All that the leader stores. The configuration holds the back ends' key, and the certificate its own."""

    gateway: Gateway
    config: str = field(repr=False)
    certificate: str = field(default="", repr=False)

    def file_set(self, paths: GatewayFiles) -> FileSet:
        """Return the files in an order that leaves a configuration which starts, wherever it is cut short."""
        certificate = File(paths.certificate, self.certificate, 0o440, paths.layout.user, secrets.describe_certificate)
        config = File(paths.config, self.config, 0o440, paths.layout.user, _without_keys)
        in_order = [certificate, config] if self.certificate else [config, certificate]
        return FileSet([*in_order, File.of_record(paths.record, self.gateway, FORMAT)], self.units)

    @property
    def router(self) -> str:
        return next(name for name in self.units if name != GATEWAY)


def router_unit(release: str) -> str:
    """Return the unit of one release of the router. The next one starts beside it, so that no answer is cut off."""
    return ROUTERS.replace("*", f"-{release}")


def unit_names() -> list[str]:
    return [GATEWAY, *sorted(path.name for path in units.FOLDER.glob(ROUTERS))]


def stamp(layout: Layout) -> str:
    """Return the stamp of the stored contents if they are in force, also after a reboot. Otherwise return nothing."""
    paths, stored = GatewayFiles(layout), _stored(layout)
    if not stored or not stored.file_set(paths).is_in_force():
        return ""
    return stored.stamp if running_config_digest(paths) == config_digest(stored.config) else ""


def ensure(layout: Layout, contents: GatewayContents, *, check_mode: bool) -> Diff:
    """Put the contents in force. If HAProxy or the router does not take them, the old ones go on serving."""
    paths, before = GatewayFiles(layout), _stored(layout)
    if before == contents and stamp(layout):
        return []
    earlier_routers = [name for name in unit_names() if name not in contents.units]
    diff = [*contents.file_set(paths).diff(), *FileSet(units=dict.fromkeys(earlier_routers, "")).diff()]
    diff = diff or managed.change(GATEWAY, "not in force", "running and enabled")
    if check_mode:
        return diff
    check_config(paths, contents.config, contents.certificate)
    _start_router(paths, contents)
    # Stopped first, so that a run which is cut short leaves no process of an older unit.
    if files.read(units.FOLDER / GATEWAY) not in ("", contents.units[GATEWAY]):
        systemd.ctl("stop", GATEWAY, *earlier_routers)
    paths.folder.mkdir(parents=True, exist_ok=True)
    paths.folder.chmod(0o755)
    contents.file_set(paths).write(check_mode=False)
    try:
        _start_haproxy(paths, contents)
    except SparkError:
        if before and running_config_digest(paths) == config_digest(before.config):
            # It still serves, and so it must after a reboot.
            FileSet(before.file_set(paths).files).write(check_mode=False)
        raise
    _remove_units(earlier_routers)
    return diff


def stop(layout: Layout, check_mode: bool) -> Diff:
    """Stop the gateway, also for the next boot."""
    diff = managed.stop(*unit_names(), check_mode=check_mode)
    if not check_mode:
        systemd.ctl("stop", ROUTERS)  # those that were finishing their answers
    return diff


def remove(layout: Layout, check_mode: bool) -> Diff:
    stored = FileSet([File.absent(GatewayFiles(layout).folder)], dict.fromkeys(unit_names(), ""))
    return [*stop(layout, check_mode), *stored.write(check_mode=check_mode)]


def _without_keys(config: str) -> str:
    """Return HAProxy's configuration with a fingerprint in place of each key, and no other digest."""
    return _DIGEST.sub(lambda found: f"[fingerprint {found[1]}]" if found[1] else MASK, config)


def _stored(layout: Layout) -> GatewayContents | None:
    paths = GatewayFiles(layout)
    try:
        gateway = paths.load()
    except records.DamagedFileError:
        return None
    texts, config = {name: files.read(units.FOLDER / name) for name in unit_names()}, files.read(paths.config)
    if not (gateway and config and len(texts) > 1 and all(texts.values())):
        return None
    return GatewayContents(texts, gateway, config, files.read(paths.certificate))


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
        FileSet(units=dict.fromkeys(names, "")).write(check_mode=False)


def _start_router(paths: GatewayFiles, contents: GatewayContents) -> None:
    """Start it before all else is touched, so that one which fails leaves the gateway as it was."""
    began, unit = time.time(), contents.router
    is_new = FileSet(units={unit: contents.units[unit]}).write(check_mode=False)
    _enable(unit)
    systemd.ctl("start", unit, check=False)  # its journal tells more
    if _until(lambda: _listens(paths.router_socket(unit))):
        return
    said = systemd.journal(unit, lines=20, since=f"@{began:.6f}").strip()
    if is_new:
        units.stop(unit)
        _remove_units([unit])
    raise SparkError(f"The gateway's router did not start. Its log, which --tags logs shows, ends:\n{said}")


def _start_haproxy(paths: GatewayFiles, contents: GatewayContents) -> None:
    began, state = time.time(), _enable(GATEWAY)
    earlier = reloads(paths) if state["ActiveState"] in ("active", "reloading") else None
    has_failed = False
    if not earlier:
        has_failed = bool(systemd.ctl("restart", GATEWAY, check=False).returncode)
    elif running_config_digest(paths) != config_digest(contents.config):
        systemd.ctl("reload", "--no-block", GATEWAY)
        _until(lambda: (reloads(paths) or earlier)[0] > earlier[0])
        has_failed = (reloads(paths) or (0, False))[1]
    if has_failed or not _until(lambda: is_in_force(paths, contents.config)):
        raise _failure(contents.gateway, began)


def _failure(gateway: Gateway, began: float) -> SparkError:
    def journal() -> str:
        return systemd.journal(GATEWAY, lines=200, since=f"@{began:.6f}")

    _until(lambda: bool(alerts(journal())), seconds=2)  # the journal can lag
    said = alerts(journal()) or journal().strip()[-2000:]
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


def check_config(paths: GatewayFiles, config: str, certificate: str) -> None:
    """Raise if HAProxy refuses the configuration or the certificate. The stored files are not touched."""
    with tempfile.TemporaryDirectory() as folder:
        files.write(draft := Path(folder, paths.config.name), config, mode=0o400)
        files.write(Path(folder, paths.certificate.name), certificate, mode=0o400)
        done = proc.run([HAPROXY, "-c", "-f", draft], check=False, timeout=60)
    if done.returncode == proc.NOT_FOUND:
        raise SparkError(f"{HAPROXY} cannot be run. Install it with `sudo apt install haproxy`.")
    if done.returncode:
        said = (alerts(done.stderr) or done.stderr.strip()).replace(folder, str(paths.folder))
        raise SparkError(f"HAProxy refuses the gateway's new configuration, so nothing was changed:\n{said}")


def alerts(output: str) -> str:
    """Return the errors in HAProxy's output, each once."""
    return "\n".join(dict.fromkeys(re.findall(r"^\[ALERT\][^:\n]*: (.*)", output, re.MULTILINE)))


def config_digest(config: str) -> str:
    """Return the digest that a configuration carries of itself and its certificate."""
    return _found(r"^\s*description (\w+)$", config)


def running_config_digest(paths: GatewayFiles) -> str:
    """Return the digest of the newest worker's configuration, or nothing if none answers."""
    return _found(r"^description: (\w+)$", _ask(paths, "@1 show info"))


def is_in_force(paths: GatewayFiles, config: str) -> bool:
    """Return whether every new connection meets this configuration. Older workers only finish what they have."""
    if running_config_digest(paths) != config_digest(config) or not (listing := _ask(paths, "show proc")):
        return False
    older = re.findall(r"^(\d+)\s+worker", listing.partition("# old workers")[2], re.MULTILINE)
    return not any("\nStopping: 0" in _ask(paths, f"@!{pid} show info") for pid in older)


def reloads(paths: GatewayFiles) -> tuple[int, bool] | None:
    """Return how many reloads the master has ended, and whether the last one failed. None while it does not answer."""
    found = re.search(r"^\d+\s+master\s+(\d+) \[failed: (\d+)\]", _ask(paths, "show proc"), re.MULTILINE)
    return (int(found[1]), found[2] != "0") if found else None


def _found(pattern: str, text: str) -> str:
    return found[1] if (found := re.search(pattern, text, re.MULTILINE)) else ""


def _ask(paths: GatewayFiles, command: str) -> str:
    try:
        with socket.socket(socket.AF_UNIX) as master:
            master.settimeout(3)
            master.connect(str(paths.master_socket))
            master.sendall(f"{command}\n".encode())
            master.shutdown(socket.SHUT_WR)
            return b"".join(iter(lambda: master.recv(65536), b"")).decode(errors="replace")
    except OSError:
        return ""
