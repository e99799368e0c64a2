"""The services' lines in a node's journal, without secrets and safe to print, and which to show where not all fit."""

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
from .._core.safe_text import printable, redact, secrets_in
from .._deploy import gateway, secrets, store
from .._deploy.store import Deployment
from .._models import hub
from .._monitoring.store import COLLECTOR, EXPORTER, PROMETHEUS
from .._runtime import process
from .._schema.deployment import Setup
from .._schema.status import Phase

MOST_LINES = 10_000
_FRAME_LINES, _MESSAGE_LINES = 14, 4
_ROUTINE = re.compile(
    r"\.service: (Killing process \d+ |Consumed |Scheduled restart job|Deactivated successfully)"
    r'|HTTP/1\.\d" [123]\d\d| key=\S+ [A-Z]+ \S+ [123]\d\d server='
    r"|\d% Completed \||\d%\|.*\| *\d"
    r"|Engine \d+: Avg prompt throughput|\] Route: /"
    r"|Proxy \S+ stopped \(cumulated|^\[NOTICE\] +\(\d+\) : |Former worker \(\d+\) exited with code 0"
    r"|^(ts|time)=\S+ .*\blevel=(info|INFO) "
    r"|(^|[\])] ) +[~^]+$"  # a traceback's underlining
)
_PHASE = re.compile(rf"spark: ({'|'.join(phase.value for phase in Phase if phase is not Phase.FAILED)})(:|$)")
_ENDED = re.compile(r"\.service: (Main process exited|A process of this unit has been killed)|^\[ALERT\]")


@dataclass(frozen=True)
class Line:
    """One line of a log.

    `is_relayed`: Ray passed it on from `host` to another node. `skipped` lines were left out just before it.
    """

    time: float
    host: str
    service: str
    text: str
    is_relayed: bool = False
    skipped: int = 0


@dataclass
class _Error:
    """An exception. `lines` are its places in the log."""

    lines: list[int]
    signature: tuple[str, ...]
    is_consequence: bool
    is_from_worker: bool


@dataclass
class _Writer:
    """One process. Its `error` can go on for `room` more lines."""

    traceback: list[int] = field(default_factory=list)
    error: _Error | None = None
    room: int = 0


def is_routine(text: str) -> bool:
    """Return whether a line is routine.

    That is an answered request, a progress bar, statistics, a notice of HAProxy's or Prometheus's, or what systemd
    kills.
    """
    return bool(_ROUTINE.search(text[:1000]))


def choose(lines: Sequence[Line], limit: int) -> list[Line]:
    """Return at most `limit` lines. Errors get up to half, the services' own a quarter, and the newest the rest."""
    if len(lines) <= limit:
        return list(lines)
    errors, remarks = _errors_and_remarks(lines)
    chosen = {len(lines) - 1}
    for error in _most_telling(errors):
        if len(chosen) + len(error.lines) <= limit // 2:
            chosen.update(error.lines)
    _fill(chosen, _most_notable(lines, remarks), len(chosen) + limit // 4)
    _fill(chosen, reversed(range(len(lines))), limit)
    return _only(lines, chosen)


def newest(lines: Sequence[Line], limit: int) -> list[Line]:
    return _only(lines, set(range(len(lines))[-limit:]))


def _fill(chosen: set[int], places: Iterable[int], size: int) -> None:
    for at in places:
        if len(chosen) >= size:
            return
        chosen.add(at)


def _only(lines: Sequence[Line], chosen: set[int]) -> list[Line]:
    kept, skipped = [], 0
    for at, line in enumerate(lines):
        if at in chosen:
            kept.append(replace(line, skipped=line.skipped + skipped))
        skipped = 0 if at in chosen else skipped + line.skipped + 1
    return kept


def _signature(line: Line, *texts: str) -> tuple[str, ...]:
    """Return what a line has in common with its repeats in a loop of restarts."""
    return (line.host, line.service, *(re.sub(r"[\da-f-]*\d[\da-f-]*", "", text[:300]) for text in texts))


def _errors_and_remarks(lines: Sequence[Line]) -> tuple[list[_Error], list[int]]:
    """Return the exceptions, and the places of other lines that tell what happened. Processes' lines interleave."""
    errors, remarks = [], []
    writers: dict[tuple[str, str, str], _Writer] = {}
    for at, line in enumerate(lines):
        source, level, text = process.parts(line.text)
        if line.text.startswith("spark: ") or _ENDED.search(text):
            remarks.append(at)
            continue
        writer = writers.setdefault((line.host, line.service, source), _Writer())
        if level not in ("", "ERROR", "CRITICAL"):
            writer.room = 0
        # The traceback that Ray has from a worker lacks the heading.
        elif text.startswith("Traceback (most") or (text.startswith('  File "') and not writer.traceback):
            writer.traceback, writer.room = [at], 0
        elif process.is_error(text) or (writer.traceback and re.match(r"[\w.]+(: |$)", text)):
            is_consequence = process.is_consequence(text)
            frames = [] if is_consequence else [*writer.traceback[:1], *writer.traceback[1:][-_FRAME_LINES:]]
            raised_by = process.plain(lines[frames[-1]].text) if frames else ""
            signature, is_from_worker = _signature(line, text, raised_by), "Worker" in source or line.is_relayed
            errors.append(_Error([*frames, at], signature, is_consequence, is_from_worker))
            writer.traceback, writer.error, writer.room = [], errors[-1], _MESSAGE_LINES if source else 0
        elif writer.traceback and text.startswith(" "):
            writer.traceback.append(at)
        elif writer.error and writer.room:
            writer.error.lines.append(at)
            writer.room -= 1
        elif level and not text.startswith(" "):
            remarks.append(at)
    return errors, remarks


def _most_telling(errors: Sequence[_Error]) -> list[_Error]:
    """Return each error once: the very latest cause, and then the workers' first, since the engine fails of theirs."""
    latest = sorted({error.signature: error for error in errors}.values(), key=lambda error: -error.lines[0])
    ranked = sorted(latest, key=lambda error: (error.is_consequence, not error.is_from_worker))
    causes = [error for error in latest if not error.is_consequence]
    return [*ranked[:1], *causes[:1], *ranked[1:]]


def _most_notable(lines: Sequence[Line], remarks: Sequence[int]) -> Iterator[int]:
    """Yield the places of the remarks.

    The latest of each fault that a service names go first, then the latest of each other remark, then the repeats.
    """
    latest = sorted({_signature(lines[at], lines[at].text): at for at in remarks}.values(), reverse=True)
    yield from (at for at in latest if lines[at].text.startswith("spark: ") and not _PHASE.match(lines[at].text))
    yield from latest
    yield from reversed(remarks)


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
class JournalRequest:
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


def read(call: Call, request: JournalRequest) -> Journal:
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


def excerpt(layout: Layout, request: JournalRequest, entries: Iterable[Entry]) -> Journal:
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
        if not request.with_routine and is_routine(line.text):
            routine += 1
        else:
            later[line.service] = len(lines)
            lines.append(line)
    rows = [replace(line, text=row) for line in reversed(lines) for row in line.text.split("\n") if row.strip()]
    rows = list(_where_raised(rows, hosts))
    chosen = (newest if request.with_routine else choose)(rows, MOST_LINES)
    known = _secrets(layout, request, setups)
    known |= secrets.past_ones_in(layout, (line.text for line in chosen), known)
    known |= {spelt for secret in known for spelt in (quote(secret, safe=""), json.dumps(secret)[1:-1])}
    longest = _LONGEST_OF_ALL if request.with_routine else _LONGEST
    safe = [replace(line, text=_printable(redact(line.text, known), longest)) for line in chosen]
    return Journal(safe, routine, read_back_to)


def _setups(layout: Layout) -> Iterator[Setup]:
    for deployment in store.deployments(layout):
        yield from deployment.setups().values()


def _secrets(layout: Layout, request: JournalRequest, setups: Sequence[Setup]) -> set[str]:
    held = secrets.load_all(layout)
    known = [*request.secrets, *held.texts, *(secret for setup in setups for secret in secrets_in(setup.env))]
    with suppress(SparkError, OSError):
        known.append(hub.saved_token(request.download_env, request.home) if request.home else "")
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
        source, _, text = process.parts(line.text)
        host = raised_on.pop(writer := (line.service, source), line.host)
        if text.startswith("ray.exceptions.RayTaskError"):
            raised_on[writer] = hosts.get(process.remote_address(text), line.host)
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
