"""The nodes' journals as one log."""

from __future__ import annotations

import base64
import heapq
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from ...module_utils._core import codec
from ...module_utils._ops import journal
from ...module_utils._ops.journal import MOST_LINES, Journal, Line
from .._config.settings import ClusterSettings
from .._core.wording import count

# A smaller difference cannot be told from the time that an answer travels.
_SAME_CLOCK_S = 1


@dataclass(frozen=True)
class Fetched:
    """A node's answer, with the controller's time before and after it, or the `fault` that it has none for.

    The journal is packed, so that Ansible neither templates its text nor walks its thousands of lines.
    """

    packed: str = ""
    asked: float = 0
    answered: float = 0
    fault: str = ""


@dataclass(frozen=True)
class Merged:
    """All nodes' lines. `missing` says why a node has no lines, and `ahead` by how many seconds its clock was."""

    lines: list[Line]
    routine: int
    missing: dict[str, str]
    ahead: dict[str, float]
    read_back_to: dict[str, float]

    @property
    def left_out(self) -> int:
        return sum(line.skipped for line in self.lines)

    def public(self) -> dict[str, Any]:
        return {
            "lines": [
                {"time": _iso(one.time), "host": one.host, "service": one.service, "text": one.text}
                for one in self.lines
            ],
            "left_out": self.left_out,
            "routine": self.routine,
            "missing": self.missing,
            "clock_ahead_seconds": {host: round(seconds, 1) for host, seconds in self.ahead.items()},
            "read_back_to": {host: _iso(time) for host, time in self.read_back_to.items()},
        }


def pack(journal: Journal) -> str:
    return base64.b64encode(zlib.compress(json.dumps(codec.encode(journal)).encode())).decode()


def _unpack(packed: str) -> Journal:
    return codec.decode(Journal, json.loads(zlib.decompress(base64.b64decode(packed))))


def merge(hosts: Sequence[str], fetched: Mapping[str, Fetched], settings: ClusterSettings) -> Merged:
    """Return one log, by the clock of the first node that has answered. Each node's own order is kept."""
    answers = {host: fetched.get(host, Fetched(fault="it does not answer")) for host in hosts}
    journals = {host: _unpack(answer.packed) for host, answer in answers.items() if not answer.fault}
    ahead = _clocks_ahead(journals, answers)
    own = Counter(_identity(line) for one in journals.values() for line in one.lines if not line.is_relayed)
    streams = [list(_without_copies(one.lines, own, ahead.get(host, 0))) for host, one in journals.items()]
    lines = list(heapq.merge(*streams, key=lambda line: line.time))
    return Merged(
        lines=(journal.newest if settings.spark_logs_all else journal.choose)(lines, settings.spark_logs_lines),
        routine=sum(one.routine for one in journals.values()),
        missing={host: answer.fault for host, answer in answers.items() if answer.fault},
        ahead=ahead,
        read_back_to={
            host: one.read_back_to - ahead.get(host, 0) for host, one in journals.items() if one.read_back_to
        },
    )


def _clocks_ahead(journals: Mapping[str, Journal], answers: Mapping[str, Fetched]) -> dict[str, float]:
    """Return how far each clock is ahead of the first node's, where that shows.

    A node read its clock between the question and the answer. That bounds how far it is from the controller's.
    """
    bounds = {
        host: (one.ended - answers[host].answered, one.began - answers[host].asked) for host, one in journals.items()
    }
    least, most = next(iter(bounds.values()), (0, 0))
    return {
        host: low - least
        for host, (low, high) in bounds.items()
        if low - most > _SAME_CLOCK_S or least - high > _SAME_CLOCK_S
    }


def _identity(line: Line) -> tuple[str, str, str]:
    return line.host, line.service, line.text


def _without_copies(lines: Sequence[Line], own: Counter[tuple[str, str, str]], ahead: float) -> Iterator[Line]:
    """Yield the lines, less relayed ones that their own node has.

    The newest match: older releases had only the copy.
    """
    copies = set()
    for at in reversed(range(len(lines))):
        if lines[at].is_relayed and own[_identity(lines[at])]:
            own[_identity(lines[at])] -= 1
            copies.add(at)
    skipped = 0
    for at, line in enumerate(lines):
        skipped += line.skipped
        if at not in copies:
            yield replace(line, time=line.time - ahead, skipped=skipped)
            skipped = 0


def text(merged: Merged) -> Iterator[str]:
    hosts, services = (
        max((len(getattr(line, name)) for line in merged.lines), default=0) for name in ("host", "service")
    )
    for line in merged.lines:
        if line.skipped:
            yield f"{'':19} ... {count(line.skipped, 'line')}"
        moment = f"{_moment(line.time)}.{int(line.time % 1 * 1000):03}"
        yield f"{moment} {line.host:<{hosts}} {line.service:<{services}} {line.text}"


def notes(merged: Merged, settings: ClusterSettings) -> Iterator[str]:
    """Yield what was left out, and how to get it."""
    span, total = _span(settings.spark_logs_since), len(merged.lines) + merged.left_out
    if not merged.lines:
        yield f"The services have logged nothing{' but routine' * bool(merged.routine)} in the last {span}."
    elif merged.left_out:
        which = "the newest" if settings.spark_logs_all else "errors, the services' own lines, and the newest"
        yield f"These are {len(merged.lines)} of {total} lines from the last {span}: {which}."
    else:
        yield f"These are the {count(total, 'line')} from the last {span}."
    ways = []
    if merged.left_out and settings.spark_logs_lines < MOST_LINES:
        ways.append(
            f"-e spark_logs_lines={min(total, MOST_LINES)} shows {'all' if total <= MOST_LINES else 'more'} of them."
        )
    elif merged.left_out:
        ways.append("The rest is on each node, in: sudo journalctl -u 'spark-*'")
    if merged.routine:
        ways.append(f"-e spark_logs_all=true adds {merged.routine} routine ones: requests, progress bars and the like.")
    if not merged.left_out and settings.spark_logs_since < 7 * 86400:
        ways.append("-e spark_logs_since=7d looks further back.")
    yield from (f"  {way}" for way in ways)


def warnings(merged: Merged, hosts: Sequence[str]) -> Iterator[str]:
    first = next((host for host in hosts if host not in merged.missing), "")
    for host, fault in merged.missing.items():
        yield f"{host}: its log is missing, since {fault.rstrip('.')}."
    for host, seconds in merged.ahead.items():
        way = "ahead of" if seconds > 0 else "behind"
        yield f"{host}: its clock is {abs(seconds):.0f} s {way} {first}'s. The times at the left are corrected."
    for host, time in merged.read_back_to.items():
        yield f"{host}: its log is so long that it was read back only to {_moment(time)}. See sudo journalctl there."


def _span(seconds: int) -> str:
    unit, size = next(
        pair for pair in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)) if not seconds % pair[1]
    )
    return unit if seconds == size else count(seconds // size, unit)


def _moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time).astimezone():%b %d %H:%M:%S}"


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time).astimezone().isoformat(timespec="milliseconds")
