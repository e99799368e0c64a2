"""The gateway's slow path. HAProxy has checked the key, and sends here what its fixed routes cannot place."""

from __future__ import annotations

import io
import json
import random
import select
import socket
import socketserver
import threading
from collections import Counter
from contextlib import ExitStack, nullcontext, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from .._core import records, systemd
from .._core.errors import SparkError
from .._deploy.gateway_files import FORMAT
from .._schema.gateway import KEYLESS_HEADER, MAX_BODY_BYTES, Backend, Gateway
from .._schema.status import Phase
from .request_model import model_of, task_of
from .routes import DOWN, Address, Route, Routes

_RETRY_AFTER_S, _CONNECT_S, _SEND_S = 10, 2, 120
_LARGE_BYTES = 1 << 20
_ERROR_TYPES = {404: "not_found_error", 503: "service_unavailable_error"}


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, record: Path, path: Path) -> None:
        path.unlink(missing_ok=True)
        super().__init__(str(path), _Handler)
        self._record = record
        self._backends: list[Backend] = []
        # Large bodies wait in HAProxy, which has them already.
        self.large_bodies = threading.Semaphore(2)
        self.relays: Counter[Address] = Counter()
        self.lock = threading.Lock()

    def backends(self) -> list[Backend]:
        """A record that is lost or damaged changes nothing."""
        with suppress(SparkError, OSError):
            if gateway := records.load(self._record, Gateway, FORMAT):
                self._backends = gateway.backends
        return self._backends


class _Handler(BaseHTTPRequestHandler):
    """One request a connection."""

    server: _Server
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        with suppress(OSError):  # one side has hung up
            self.handle_one_request()

    def _answer(self) -> None:
        is_chunked, length = "Transfer-Encoding" in self.headers, int(self.headers.get("Content-Length", 0))
        with ExitStack() as stack:
            with self.server.large_bodies if is_chunked or length > _LARGE_BYTES else nullcontext():
                backend = self._forward(self._read_chunks() if is_chunked else self._read(length), stack)
            if backend:
                _relay(self.connection, backend)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _answer

    def _read(self, size: int) -> bytes:
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionAbortedError
        return data

    def _read_chunks(self) -> bytes:
        """As HAProxy writes them. It has refused a body that is too large."""
        body = io.BytesIO()
        while (line := self.rfile.readline()) and (size := int(line, 16)) and body.tell() <= MAX_BODY_BYTES:
            body.write(self._read(size))
            self._read(2)
        if not line or size:
            raise ConnectionAbortedError
        while self.rfile.readline().strip():  # trailers
            pass
        return body.getvalue()

    def _forward(self, body: bytes, stack: ExitStack) -> socket.socket | None:
        """Send the request to a back end, which stays open with `stack`. Or answer it here."""
        path, _, query = self.path.partition("?")
        routes = Routes(self.server.backends(), self.headers.get("Authorization", ""))
        is_keyless = KEYLESS_HEADER in self.headers
        if (self.command, path) == ("GET", "/v1/models"):
            self._send_json(200, {"object": "list", "data": routes.cards()})
            return None
        # Open metrics show the models' names anyway. Nothing else may confirm one.
        model = "" if is_keyless and path != "/metrics" else model_of(self.headers, body, query)
        route = routes.to_model(model) if model else routes.to_default(task_of(path))
        if backend := self._connect(route, stack):
            with suppress(ConnectionError):  # it may have answered without reading all
                backend.sendall(self._head(len(body)))
                backend.sendall(body)
            backend.settimeout(None)
            return backend
        subject = f"The model `{model[:200]}`" if model else "The model"
        if route.addresses or route.phase:
            # One that still says that it serves is finishing its last requests, or has just ended.
            phase = DOWN if route.phase in ("", Phase.SERVING.value) else route.phase
            self._send_error(503, f"{subject} is not ready. Its phase is: {phase}.", phase=phase)
        else:
            known = "" if is_keyless else f" The models are: {', '.join(card['id'] for card in routes.cards())}."
            self._send_error(404, f"{subject} does not exist.{known}", param="model")
        return None

    def _connect(self, route: Route, stack: ExitStack) -> socket.socket | None:
        for address in sorted(route.addresses, key=lambda address: (self.server.relays[address], random.random())):
            try:
                backend = stack.enter_context(socket.create_connection(address, _CONNECT_S))
            except OSError:
                continue
            self._count(address, 1)
            stack.callback(self._count, address, -1)
            backend.settimeout(_SEND_S)
            backend.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # A node that loses power closes nothing.
            backend.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in ((socket.TCP_KEEPIDLE, 30), (socket.TCP_KEEPINTVL, 10), (socket.TCP_KEEPCNT, 3)):
                backend.setsockopt(socket.IPPROTO_TCP, option, value)
            return backend
        return None

    def _count(self, address: Address, step: int) -> None:
        with self.server.lock:
            self.server.relays[address] += step

    def _head(self, length: int) -> bytes:
        framing = ("content-length", "transfer-encoding")
        lines = [f"{name}: {value}" for name, value in self.headers.items() if name.lower() not in framing]
        if any(name in self.headers for name in framing):
            lines.append(f"content-length: {length}")
        return "\r\n".join([self.requestline, *lines, "", ""]).encode("latin-1")

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """For what http.server refuses by itself."""
        self._send_error(code, f"{self.responses[code][0]}.")

    def _send_error(self, status: int, message: str, **more: str) -> None:
        kind = _ERROR_TYPES.get(status, "invalid_request_error")
        self._send_json(status, {"error": {"message": message, "type": kind, "param": None, "code": status, **more}})

    def _send_json(self, status: int, content: object) -> None:
        body = json.dumps(content).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status == 503:
            self.send_header("Retry-After", str(_RETRY_AFTER_S))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """HAProxy logs each request, without its query."""


def _relay(client: socket.socket, backend: socket.socket) -> None:
    """Until either side hangs up. Closing the back end is what makes vLLM stop the work."""
    ends = {client.fileno(): (client, backend), backend.fileno(): (backend, client)}
    poll = select.poll()
    for descriptor in ends:
        poll.register(descriptor, select.POLLIN)
    while True:
        for descriptor, _ in poll.poll():
            source, target = ends[descriptor]
            if not (data := source.recv(65536)):
                return
            target.sendall(data)


def main(argv: list[str]) -> int:
    record, path = map(Path, argv)
    with _Server(record, path) as server:
        systemd.notify_ready()
        server.serve_forever(poll_interval=3600)
    return 0
