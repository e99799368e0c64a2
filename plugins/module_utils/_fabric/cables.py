"""Traces the cables, by beacons that all nodes start and hear, and proves that each reaches its peer."""

from __future__ import annotations

import inspect
import json
import socket
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Literal

from .._core import lease
from .._core.call import Call, Result
from .._core.detached import POLL_S, Detached, all_named
from .._core.errors import Finding, SparkError
from .._core.layout import PYTHON
from .._core.records import digest
from .._rdma.links import HEADERS, ping
from . import beacon, rails

_BEACON = "fabric-beacon"
_BEACON_LIMIT_S = 300
_ECHO_S = 0.3  # so that the last peer to be heard hears us too

_LISTENER = "fabric-listener"
_LISTEN_S = 600
_CONNECT_S = 4


@dataclass(frozen=True)
class Survey:
    """What a node has heard on its rails.

    Each entry of `heard` is this node's netdev, the peer, and the peer's netdev.
    """

    heard: list[list[str]] = field(default_factory=list)
    carriers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TraceRequest:
    state: Literal["started", "stopped"]
    host: str
    raise_ports: bool = False
    peers: list[str] = field(default_factory=list)
    patience: int = 0


@dataclass(frozen=True)
class TraceResult(Result):
    """The result of a beacon's start or stop. `raised` has the ports that were switched on for this."""

    raised: list[str] = field(default_factory=list)
    survey: Survey | None = None


def trace(call: Call, wanted: TraceRequest) -> TraceResult:
    return _start(call, wanted) if wanted.state == "started" else _stop(call, wanted)


def _beacon_of(call: Call) -> Detached:
    """Return this run's own. A check takes no lease, so two runs can trace at once."""
    return Detached.named(f"{_BEACON}-{digest(call.run)[:12]}")


def _start(call: Call, wanted: TraceRequest) -> TraceResult:
    for left in all_named(_BEACON):
        with suppress(FileNotFoundError):
            if time.time() - left.folder.stat().st_mtime > 2 * _BEACON_LIMIT_S:  # by a run that was killed
                left.remove()
    found, process = rails.read_rails(rails.read_states()), _beacon_of(call)
    raised = [rail.netdev for rail in found if not rail.enabled and wanted.raise_ports]
    for netdev in raised:
        rails.switch(netdev, on=True)
    argv = [PYTHON, "-I", "-", call.run, wanted.host, *(rail.netdev for rail in found)]
    process.start(argv, _BEACON_LIMIT_S, stdin=inspect.getsource(beacon), notes=raised)
    return TraceResult(raised)


def _stop(call: Call, wanted: TraceRequest) -> TraceResult:
    """Wait until every peer is heard, or for `patience` seconds. Ports that were down go down again."""
    process = _beacon_of(call)
    deadline = time.monotonic() + wanted.patience
    try:
        while {peer for _, peer, _ in _heard(process)} < set(wanted.peers) and time.monotonic() < deadline:
            time.sleep(POLL_S)
        time.sleep(_ECHO_S)
        if not process.running():
            raise SparkError(f"The cables could not be traced: {process.log().strip()[-300:] or 'time ran out'}")
        return TraceResult(survey=Survey(sorted(_heard(process)), rails.carriers()))
    finally:
        # A run that is changing the node has found them on, and counts on that.
        if (raised := process.notes(list[str])) and not lease.other_holder(call.run):
            for netdev in raised:
                rails.switch(netdev, on=False)
        process.remove()


def _heard(process: Detached) -> list[list[str]]:
    return [json.loads(line) for line in process.log().splitlines() if line.startswith('["') and line.endswith('"]')]


@dataclass(frozen=True)
class Route:
    """A way from `source` on our `netdev` to `target` on the peer's. The peer listens on `port` for one check."""

    netdev: str
    source: str
    peer: str
    peer_netdev: str
    target: str
    mtu: int
    port: int = 0


def listen(addresses: Iterable[str]) -> dict[str, int]:
    """Open a port on each address. The kernel answers for a process that only holds the sockets."""
    with ExitStack() as stack:
        sockets = {address: stack.enter_context(socket.create_server((address, 0))) for address in addresses}
        held = [server.fileno() for server in sockets.values()]
        Detached.named(_LISTENER).start(["sleep", str(_LISTEN_S)], _LISTEN_S, keep_open=held)
        return {address: server.getsockname()[1] for address, server in sockets.items()}


def stop_listening() -> None:
    Detached.named(_LISTENER).remove()


def prove(paths: Sequence[Route], patience: float) -> list[Finding]:
    deadline = time.monotonic() + patience
    with ThreadPoolExecutor(16) as pool:
        return [finding for finding in pool.map(lambda path: _fault(path, deadline), paths) if finding]


def _fault(path: Route, deadline: float) -> Finding | None:
    source, target, peer = path.source, path.target, path.peer
    way = f"from {source} on {path.netdev} to {peer} at {target}"
    while not ping(source, target, tries=2):
        if time.monotonic() > deadline:
            fix = f"Check the cable, and that no firewall on {peer} drops pings on {path.peer_netdev}."
            return Finding("qp-peer-unreachable", "error", f"No ping gets {way}.", fix)
        time.sleep(0.3)
    if not ping(source, target, path.mtu, tries=3):
        return Finding(
            "rdma-retry-exceeded",
            "error",
            f"A small ping gets {way}, and one of {path.mtu - HEADERS} bytes does not. RDMA would fail.",
            f"Give both ends and any switch between them an MTU of {path.mtu} or more, or lower cx7_netplan_mtu.",
        )
    try:
        socket.create_connection((target, path.port), _CONNECT_S, (source, 0)).close()
    except OSError as error:
        return Finding(
            "firewall-blocks-peer",
            "error",
            f"A ping gets {way}, and a TCP connection does not ({error}). Ray and NCCL use ports of their own choice.",
            f"Allow the fabric on {peer}. With ufw: sudo ufw allow in on {path.peer_netdev}",
        )
    return None
