"""The latest logs of Ray and vLLM on a node: of units, of Docker containers, and of programs started by hand."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .._core import files, proc, systemd
from .servers import Server

_LINES = 3000
_BYTES = 1 << 20
_CONTAINERS = 3
_PATIENCE = 30
_SERVER_UNIT = re.compile(r"vllm|(^|[-_])ray[-_.@]")
_OUR_JOB = re.compile(r"spark-job-")


@dataclass(frozen=True)
class Log:
    source: str
    current: bool  # false where its writer was stopped, so that what it shows is past
    text: str


def read_logs(servers: Iterable[Server]) -> list[Log]:
    running = list(servers)
    # A program started from a login may live in a unit such as sshd's, which has no stop of its own and another's log.
    hosting = {server.process.unit for server in running if server.process.group_stop and server.process.unit}
    logs = [*_units(hosting), *_containers(), *_files(running)]
    return [Log(log.source, log.current, log.text[-_BYTES:]) for log in logs if log.text.strip()]


def _units(hosting: set[str]) -> Iterator[Log]:
    """Yield the logs of the units that are named for Ray or vLLM, or that hold one of them."""
    listings = (
        systemd.ctl(verb, "--all", "--type=service", "--plain", "--no-legend", "*vllm*", "*ray*", check=False).stdout
        for verb in ("list-units", "list-unit-files")
    )
    listed = {line.split()[0] for listing in listings for line in listing.splitlines() if line.strip()}
    named = {unit for unit in listed if _SERVER_UNIT.search(unit) and not _OUR_JOB.match(unit) and "@." not in unit}
    units = sorted(named | hosting)
    for unit, state in (systemd.show(*units) if units else {}).items():
        # In a loop of restarts, the latest start has not failed yet.
        looping = state.get("NRestarts", "0") not in ("", "0")
        text = systemd.journal(unit, lines=_LINES, invocation="" if looping else state.get("InvocationID", ""))
        yield Log(unit, state.get("ActiveState") != "inactive", text)


def _containers() -> Iterator[Log]:
    if not Path("/run/docker.pid").exists():  # asking would start the daemon through its socket
        return
    listing = ["docker", "ps", "--all", "--format={{.Names}} {{.State}} {{.Image}} {{.Status}}"]
    rows = [row for row in proc.run(listing, check=False, timeout=_PATIENCE).stdout.splitlines() if "vllm" in row]
    for row in rows[:_CONTAINERS]:  # newest first
        name, state = row.split()[:2]
        done = proc.run(["docker", "logs", f"--tail={_LINES}", name], check=False, timeout=_PATIENCE)
        yield Log(f"container {name}", state != "exited" or "Exited (1)" in row, f"{done.stdout}\n{done.stderr}")


def _files(servers: Iterable[Server]) -> Iterator[Log]:
    """Yield the files that vLLM logs to, through /proc, which reaches one that is in a container or was deleted."""
    outputs = {
        os.path.realpath(server.output): server.output
        for server in servers
        if server.output and server.program == "vllm"
    }
    for name, output in outputs.items():
        yield Log(name, True, files.tail(output, _BYTES))
