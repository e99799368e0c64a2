"""Asking and telling systemd."""

from __future__ import annotations

import os
import socket
import subprocess

from . import proc

_PROPERTIES = (
    "LoadState,ActiveState,SubState,UnitFileState,Result,MainPID,ExecMainStatus,NRestarts,"
    "InvocationID,StatusText,ActiveEnterTimestamp,ActiveEnterTimestampMonotonic,NeedDaemonReload"
)
_BUSY = ("active", "activating", "deactivating", "reloading")


def ctl(*arguments: str, check: bool = True, timeout: float | None = None) -> subprocess.CompletedProcess[str]:
    return proc.run(["systemctl", *arguments], check=check, timeout=timeout)


def show(*units: str) -> dict[str, dict[str, str]]:
    """Return the properties of each unit. One that does not exist has LoadState not-found."""
    blocks = ctl("show", f"--property={_PROPERTIES}", "--", *units).stdout.strip().split("\n\n")
    return {
        unit: {name: value for name, _, value in (line.partition("=") for line in block.splitlines())}
        for unit, block in zip(units, blocks, strict=True)
    }


def is_running(unit: str) -> bool:
    return show(unit)[unit]["ActiveState"] in _BUSY


def notify_ready() -> None:
    """Tell systemd that the main process of a unit with Type=notify is ready."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", f"\0{address[1:]}" if address[0] == "@" else address)


def journal(*units: str, lines: int = 2000, since: str = "", invocation: str = "", with_systemds: bool = True) -> str:
    """Return the units' last lines, oldest first. `since` is as for journalctl, such as "@1700000000".

    `with_systemds` keeps the lines that systemd logs about them.
    """
    argv = ["journalctl", "--no-pager", "--quiet", "--all", "--output=cat", f"--lines={lines}"]
    argv += [f"--since={since}"] if since else []
    if invocation:
        argv.append(f"_SYSTEMD_INVOCATION_ID={invocation}")
    else:
        argv += [f"--unit={unit}" if with_systemds else f"_SYSTEMD_UNIT={unit}" for unit in units]
    return proc.run(argv, check=False).stdout
