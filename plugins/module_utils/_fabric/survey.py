"""Finding out which rail reaches which: all nodes start their beacons, and then each reports what it heard."""

from __future__ import annotations

import inspect
import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from .._core import lease
from .._core.call import Call, Result
from .._core.detached import POLL_S, Detached, all_named
from .._core.digest import digest
from .._core.errors import SparkError
from .._core.layout import PYTHON
from . import beacon, rails

_NAME = "fabric-beacon"
_LIMIT_S = 300
_ECHO_S = 0.3  # so that the last peer to be heard hears us too


@dataclass(frozen=True)
class Survey:
    """What a node has heard on its rails.

    Each entry of `heard` is this node's netdev, the peer, and the peer's netdev.
    """

    heard: list[list[str]] = field(default_factory=list)
    carriers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Beacon:
    state: Literal["started", "stopped"]
    host: str
    raise_ports: bool = False
    peers: list[str] = field(default_factory=list)
    patience: int = 0


@dataclass(frozen=True)
class Traced(Result):
    """The result of a beacon's start or stop. `raised` has the ports that were switched on for this."""

    raised: list[str] = field(default_factory=list)
    survey: Survey | None = None


def apply(call: Call, wanted: Beacon) -> Traced:
    return _start(call, wanted) if wanted.state == "started" else _stop(call, wanted)


def _beacon_of(call: Call) -> Detached:
    """Return this run's own. A check takes no lease, so two runs can trace at once."""
    return Detached.named(f"{_NAME}-{digest(call.run)[:12]}")


def _start(call: Call, wanted: Beacon) -> Traced:
    for left in all_named(_NAME):
        with suppress(FileNotFoundError):
            if time.time() - left.folder.stat().st_mtime > 2 * _LIMIT_S:  # by a run that was killed
                left.remove()
    found, process = rails.read_rails(rails.read_states()), _beacon_of(call)
    raised = [rail.netdev for rail in found if not rail.enabled and wanted.raise_ports]
    for netdev in raised:
        rails.switch(netdev, on=True)
    argv = [PYTHON, "-I", "-", call.run, wanted.host, *(rail.netdev for rail in found)]
    process.start(argv, _LIMIT_S, stdin=inspect.getsource(beacon), notes=raised)
    return Traced(raised)


def _stop(call: Call, wanted: Beacon) -> Traced:
    """Wait until every peer is heard, or for `patience` seconds. Ports that were down go down again."""
    process = _beacon_of(call)
    deadline = time.monotonic() + wanted.patience
    try:
        while {peer for _, peer, _ in _heard(process)} < set(wanted.peers) and time.monotonic() < deadline:
            time.sleep(POLL_S)
        time.sleep(_ECHO_S)
        if not process.running():
            raise SparkError(f"The cables could not be traced: {process.log().strip()[-300:] or 'time ran out'}")
        return Traced(survey=Survey(sorted(_heard(process)), rails.carriers()))
    finally:
        # A run that is changing the node has found them on, and counts on that.
        if (raised := process.notes(list[str])) and not lease.other_holder(call.run):
            for netdev in raised:
                rails.switch(netdev, on=False)
        process.remove()


def _heard(process: Detached) -> list[list[str]]:
    return [json.loads(line) for line in process.log().splitlines() if line.startswith('["') and line.endswith('"]')]
