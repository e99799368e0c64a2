"""The services' lines in a node's journal, without secrets and safe to print."""

from __future__ import annotations

import json
import re
import subprocess
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from typing import Any
from urllib.parse import quote

from .._core.call import Call, Result
from .._core.errors import SparkError
from .._core.layout import Layout
from .._core.redact import redact, secrets_in
from .._core.terminal import printable
from .._deploy import gateway, secrets, store
from .._deploy.store import Deployment
from .._models import client_files
from .._monitoring.store import COLLECTOR, EXPORTER, PROMETHEUS
from .._runtime import log_errors
from .._schema.deployment import Setup
from . import log_excerpt
from .log_excerpt import MOST_LINES, Line

# Also those of deployments that have been removed since.
_ALL_UNITS = ("spark-vllm.service", "spark-ray.service", "spark-vllm@*", "spark-ray@*", PROMETHEUS, EXPORTER, COLLECTOR)
_UNIT_FIELDS = ("UNIT", "COREDUMP_UNIT", "_SYSTEMD_UNIT")
_MOST_ENTRIES, _PATIENCE_S = 200_000, 30
_LONGEST, _LONGEST_OF_ALL = 600, 4000
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_RAYS_PREFIX = re.compile(r"\((?:Ray\w+ )?pid=\d+(?:, ip=([\d.]+))?\) ?")
_SERVER = re.compile(r" server=([\w-]+)")

Entry = Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    """Which lines to read. No `deployments` means all. `secrets` are the inventory's, and `home` the login user's."""

    host: str
    seconds: int
    deployments: list[str] = field(default_factory=list)
    with_routine: bool = False
    secrets: list[str] = field(default_factory=list, repr=False)
    download_env: dict[str, str] = field(default_factory=dict, repr=False)
    home: str = ""


@dataclass(frozen=True)
class Journal(Result):
    """One node's lines.

    `routine` lines were left out. The reading stopped early at `read_back_to`, if at all. Times are this node's.
    """

    lines: list[Line] = field(default_factory=list)
    routine: int = 0
    read_back_to: float = 0
    began: float = 0
    ended: float = 0


def read(call: Call, request: Request) -> Journal:
    began = time.time()
    units = [unit for name in request.deployments for unit in Deployment(call.layout, name).units] or _ALL_UNITS
    with closing(_entries([*units, gateway.GATEWAY, gateway.ROUTERS], began - request.seconds)) as entries:
        found = excerpt(call.layout, request, entries)
    return replace(found, began=began, ended=time.time())


def _entries(units: Iterable[str], since: float) -> Generator[Entry, None, None]:
    """Yield the journal's entries, newest first, as a stream, since a busy server logs two lines for each request."""
    argv = [
        "journalctl",
        "--no-pager",
        "--quiet",
        "--all",
        "--reverse",
        "--output=json",
        f"--since=@{max(since, 1):.0f}",
    ]
    argv += [f"--output-fields=MESSAGE,_LINE_BREAK,{','.join(_UNIT_FIELDS)}", *(f"--unit={unit}" for unit in units)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        said = b""
        try:
            for row in process.stdout or ():
                if row.startswith(b"{"):
                    yield json.loads(row.decode(errors="replace"))
                else:
                    said = row
            if process.wait() and said:
                raise SparkError(f"journalctl exited {process.returncode}: {said.decode(errors='replace').strip()}")
        finally:
            process.kill()


def excerpt(layout: Layout, request: Request, entries: Iterable[Entry]) -> Journal:
    """Return the lines to show of the journal's entries, which come newest first."""
    setups = list(_setups(layout))
    hosts = {node.address: node.host for setup in setups for node in setup.nodes if node.address}
    lines: list[Line] = []
    routine, read_back_to, deadline = 0, 0.0, time.monotonic() + _PATIENCE_S
    later: dict[str, int] = {}  # by unit, the place of the line after this one
    for entry in entries:
        line = _line(entry, request.host, hosts)
        if len(lines) >= (MOST_LINES if request.with_routine else _MOST_ENTRIES) or time.monotonic() > deadline:
            read_back_to = line.time
            break
        # journald splits a very long line, which may be in the middle of a secret. Its rest goes.
        rest = later.pop(line.service, None)
        if rest is not None and entry.get("_LINE_BREAK") == "line-max":
            lines[rest] = replace(lines[rest], text="")
        if not _concerns(line, request.deployments):
            continue
        if not request.with_routine and log_excerpt.is_routine(line.text):
            routine += 1
        else:
            later[line.service] = len(lines)
            lines.append(line)
    rows = [replace(line, text=row) for line in reversed(lines) for row in line.text.split("\n") if row.strip()]
    rows = list(_where_raised(rows, hosts))
    chosen = (log_excerpt.newest if request.with_routine else log_excerpt.choose)(rows, MOST_LINES)
    known = _secrets(layout, request, setups)
    known |= secrets.past_ones_in(layout, (line.text for line in chosen), known)
    known |= {spelt for secret in known for spelt in (quote(secret, safe=""), json.dumps(secret)[1:-1])}
    longest = _LONGEST_OF_ALL if request.with_routine else _LONGEST
    safe = [replace(line, text=_printable(redact(line.text, known), longest)) for line in chosen]
    return Journal(safe, routine, read_back_to)


def _setups(layout: Layout) -> Iterator[Setup]:
    for deployment in store.deployments(layout):
        yield from deployment.setups().values()


def _secrets(layout: Layout, request: Request, setups: Sequence[Setup]) -> set[str]:
    held = secrets.load_all(layout)
    known = [*request.secrets, *held.texts, *(secret for setup in setups for secret in secrets_in(setup.env))]
    with suppress(SparkError, OSError):
        known.append(client_files.saved_token(request.download_env, request.home) if request.home else "")
    return {row for secret in known for row in secret.splitlines()}


def _field(entry: Entry, name: str) -> str:
    """Return a field as text. journalctl lists the bytes of one with control characters, and the values of a repeat."""
    value = entry.get(name) or ""
    if isinstance(value, list):
        return bytes(value).decode(errors="replace") if isinstance(value[0], int) else _field({name: value[0]}, name)
    return str(value)


def _line(entry: Entry, host: str, hosts: Mapping[str, str]) -> Line:
    unit = next(filter(None, (_field(entry, name) for name in _UNIT_FIELDS)), "")
    name = "router" if fnmatch(unit, gateway.ROUTERS) else unit.removeprefix("spark-").removesuffix(".service")
    service = _printable(name, 40)
    text, origin = _ESCAPE.sub("", _field(entry, "MESSAGE")).rstrip(), host
    # Without Ray's prefix, a relayed line reads as it does on its own node.
    if (prefix := _RAYS_PREFIX.match(text)) and prefix[1] in (None, *hosts):
        text, origin = text[prefix.end() :], hosts.get(prefix[1], host)
    return Line(int(entry["__REALTIME_TIMESTAMP"]) / 1e6, origin, service, text, is_relayed=origin != host)


def _where_raised(lines: Iterable[Line], hosts: Mapping[str, str]) -> Iterator[Line]:
    """Yield the lines, each under the host that it came from.

    Ray raises a worker's error again in the engine, and prints its traceback below a line with its address.
    """
    raised_on: dict[tuple[str, str], str] = {}
    for line in lines:
        if line.is_relayed or line.text.startswith("spark: ") or not (raised_on or "RayTaskError" in line.text):
            yield line
            continue
        source, _, text = log_errors.parts(line.text)
        host = raised_on.pop(writer := (line.service, source), line.host)
        if text.startswith("ray.exceptions.RayTaskError"):
            raised_on[writer] = hosts.get(log_errors.remote_address(text), line.host)
        elif host != line.host and text.startswith(" "):
            raised_on[writer] = host
        yield replace(line, host=host, is_relayed=host != line.host)


def _concerns(line: Line, deployments: Sequence[str]) -> bool:
    """Return whether a line is about these deployments. The gateway's lines about others are not."""
    server = _SERVER.search(line.text) if deployments and line.service == "gateway" else None
    return not server or server[1] in (*deployments, "router")


def _printable(text: str, longest: int) -> str:
    """Return a line that is short, and safe to print. A client's request can put anything into a log."""
    return printable(text.expandtabs() if len(text) <= longest else f"{text[:longest].expandtabs()} [...]")
