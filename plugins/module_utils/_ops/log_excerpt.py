"""Which lines of a log to show where not all fit: errors with their tracebacks, the services' own, and the newest."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from .._runtime import log_errors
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
    errors, remarks = _read(lines)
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


def _read(lines: Sequence[Line]) -> tuple[list[_Error], list[int]]:
    """Return the exceptions, and the places of other lines that tell what happened. Processes' lines interleave."""
    errors, remarks = [], []
    writers: dict[tuple[str, str, str], _Writer] = {}
    for at, line in enumerate(lines):
        source, level, text = log_errors.parts(line.text)
        if line.text.startswith("spark: ") or _ENDED.search(text):
            remarks.append(at)
            continue
        writer = writers.setdefault((line.host, line.service, source), _Writer())
        if level not in ("", "ERROR", "CRITICAL"):
            writer.room = 0
        # The traceback that Ray has from a worker lacks the heading.
        elif text.startswith("Traceback (most") or (text.startswith('  File "') and not writer.traceback):
            writer.traceback, writer.room = [at], 0
        elif log_errors.is_error(text) or (writer.traceback and re.match(r"[\w.]+(: |$)", text)):
            is_consequence = log_errors.is_consequence(text)
            frames = [] if is_consequence else [*writer.traceback[:1], *writer.traceback[1:][-_FRAME_LINES:]]
            raised_by = log_errors.plain(lines[frames[-1]].text) if frames else ""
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
