"""What a supervisor tells others: its heartbeat to the other ranks', and its phase to the gateway.

The leader has a connection to each follower, on which both ends speak every second. It lets all ranks start together,
and stop together when one of them fails or falls silent.
"""

from __future__ import annotations

import hashlib
import hmac
import json
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from .._core import codec
from .._core.clock import Clock
from .._schema.gateway import PHASE_PATH, Readiness
from .._schema.status import Heartbeat

_BEAT_S = 1
_CONNECT_S = 2
_LONGEST_LINE = 1 << 20
_UNREADABLE = (OSError, ValueError, codec.CodecError)


def password(token: str, setup_id: str, *, of_leader: bool) -> str:
    """Return what a heartbeat proves itself with.

    Only a node with the cluster's token can make it. The leader tells its own to anyone, so that one differs.
    """
    return hmac.new(token.encode(), f"{setup_id} {of_leader}".encode(), hashlib.sha256).hexdigest()


def is_genuine(beat: Heartbeat, token: str, *, of_leader: bool) -> bool:
    expected = password(token, beat.setup, of_leader=of_leader)
    return bool(token) and hmac.compare_digest(beat.password.encode(errors="replace"), expected.encode())


class Peer:
    """One connection. `local` is sent again and again as it then is. `remote` is the other end's latest."""

    def __init__(self, connection: socket.socket, local: Heartbeat, clock: Clock) -> None:
        self.remote = Heartbeat()
        self.closed = False
        self._connection, self._local, self._clock = connection, local, clock
        self._heard_at = clock.now()
        self._sending = threading.Lock()
        connection.settimeout(None)
        for work in (self._listen, self._beat):
            threading.Thread(target=work, daemon=True).start()

    @property
    def silence(self) -> float:
        return self._clock.now() - self._heard_at

    def send(self) -> None:
        with self._sending, suppress(OSError):
            self._connection.send(json.dumps(codec.encode(self._local)).encode() + b"\n", socket.MSG_DONTWAIT)

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def _beat(self) -> None:
        while not self.closed:
            self.send()
            self._clock.sleep(_BEAT_S)

    def _listen(self) -> None:
        with suppress(*_UNREADABLE), self._connection, self._connection.makefile("rb") as stream:
            last = b""
            while line := stream.readline(_LONGEST_LINE):
                if line != last:  # while a model serves, none differs
                    self.remote, last = codec.decode(Heartbeat, json.loads(line)), line
                self._heard_at = self._clock.now()
        self.closed = True


class Listener:
    """The leader's end of all connections."""

    def __init__(self, address: str, port: int, local: Heartbeat, clock: Clock) -> None:
        self._server = socket.create_server((address, port))
        self._server.setblocking(False)
        self._local, self._clock = local, clock
        self._peers: list[Peer] = []

    def followers(self, token: str, patience: float) -> dict[str, Peer]:
        """Return, by host, the followers that are there with this set-up. A newer connection replaces an older one."""
        with suppress(BlockingIOError):
            while True:
                self._peers.append(Peer(self._server.accept()[0], self._local, self._clock))
        found = {}
        self._peers = [peer for peer in self._peers if not peer.closed]
        for peer in self._peers:
            beat = peer.remote
            if (
                peer.silence <= patience
                and beat.setup == self._local.setup
                and is_genuine(beat, token, of_leader=False)
            ):
                found[beat.host] = peer
            elif peer.silence > patience or beat != Heartbeat():
                peer.close()
        return found

    def close(self) -> None:
        """Take no more followers. One that comes back later waits for the next start."""
        self._server.close()


def dial(source: str, leader: str, port: int, local: Heartbeat, clock: Clock) -> Peer | None:
    try:
        return Peer(socket.create_connection((leader, port), _CONNECT_S, (source, 0)), local, clock)
    except OSError:
        return None


def ask(leader: str, port: int, token: str) -> str:
    """Return the id of the set-up that a leader is gathering followers for, or nothing."""
    with (
        suppress(*_UNREADABLE),
        socket.create_connection((leader, port), _CONNECT_S) as connection,
        connection.makefile("rb") as stream,
    ):
        beat = codec.decode(Heartbeat, json.loads(stream.readline(_LONGEST_LINE)))
        return beat.setup if is_genuine(beat, token, of_leader=True) else ""
    return ""


class PhaseServer:
    """Tells the gateway a deployment's phase, also while vLLM does not listen.

    It listens from its making until `close`. `report` is called from other threads.
    """

    def __init__(self, address: str, port: int, report: Callable[[], Readiness]) -> None:
        class Handler(BaseHTTPRequestHandler):
            timeout = 5

            def handle(self) -> None:
                with suppress(OSError):  # the router has stopped waiting
                    super().handle()

            def do_GET(self) -> None:
                body = json.dumps(codec.encode(report())).encode() if self.path == PHASE_PATH else b""
                self.send_response(200 if body else 404)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                """Log nothing, since the router's checks would flood the journal."""

        # Not HTTPServer, which looks its own name up in the DNS.
        class Server(socketserver.ThreadingTCPServer):
            address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
            allow_reuse_address = daemon_threads = True
            request_queue_size = 256

        self._server, self._is_closing = Server((address, port), Handler), False
        self._thread = threading.Thread(target=self._serve, name="phase", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        """Answer until closed. serve_forever would poll, and each waking takes a core from vLLM."""
        while not self._is_closing:
            self._server.handle_request()

    def close(self) -> None:
        self._is_closing = True
        with suppress(OSError):  # closed before
            self._server.socket.shutdown(socket.SHUT_RDWR)  # wakes the thread
        self._thread.join()
        self._server.server_close()
