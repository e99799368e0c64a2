"""Whether a peer is reached on a rail: by a small packet, by the largest one, and by TCP."""

from __future__ import annotations

import socket
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from .._core.detached import Detached
from .._core.findings import Finding
from .._rdma.ping import HEADERS, ping

_LISTENER = "fabric-listener"
_LISTEN_S = 600
_CONNECT_S = 4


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
