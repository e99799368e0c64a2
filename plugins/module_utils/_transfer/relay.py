"""The job that passes a copy on between two neighbours that share no cable. It stores nothing, and has no secret.

systemd-socket-proxyd would forward for anyone who can reach it, and cannot pick a free port.
"""

from __future__ import annotations

import socket
import socketserver
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .._core import jobs
from .._core.call import Nothing
from . import offer
from .offer import PeerServer, serving

JOB = "relay"
_BLOCK = 1 << 20
_SILENCE_S = 60


@dataclass(frozen=True)
class Forward:
    """What `peer` sends to this node's `address` goes on to an offer at `source` and `port`."""

    address: str
    peer: str
    source: str
    port: int


@dataclass(frozen=True)
class Forwards:
    id: str
    forwards: list[Forward]


class Relay:
    def __init__(self, forwards: Sequence[Forward]) -> None:
        self.forwards = {forward.address: forward for forward in forwards}
        self.last_used = time.monotonic()

    def pump(self, source: socket.socket, target: socket.socket) -> None:
        """Pass on all that `source` sends. After a break, the node that copies asks again from where it was."""
        block = memoryview(bytearray(_BLOCK))
        with suppress(OSError):
            while size := source.recv_into(block):
                target.sendall(block[:size])
                self.last_used = time.monotonic()


class _Server(PeerServer):
    relay: Relay
    forward: Forward


class _Handler(socketserver.BaseRequestHandler):
    server: _Server

    def handle(self) -> None:
        relay, forward, peer = self.server.relay, self.server.forward, self.request
        peer.settimeout(_SILENCE_S)
        with socket.create_connection((forward.source, forward.port), _SILENCE_S) as source:
            # An offer closes the connection after its answer, so the answer alone says when all is over.
            threading.Thread(target=relay.pump, args=(peer, source), daemon=True).start()
            relay.pump(source, peer)


@contextmanager
def listening(relay: Relay) -> Iterator[dict[str, int]]:
    """Forward from a free port of each address, and give those ports."""

    def bind(address: str) -> _Server:
        server = _Server(address, [relay.forwards[address].peer], _Handler)
        server.relay, server.forward = relay, relay.forwards[address]
        return server

    with serving(relay.forwards, bind) as ports:
        yield ports


def _serve(job: jobs.Job, spec: Forwards) -> Nothing:
    relay = Relay(spec.forwards)
    with listening(relay) as ports:
        return offer.stay(job, ports, lambda: relay.last_used)


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, Forwards, _serve)
