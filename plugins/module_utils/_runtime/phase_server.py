"""Tells the gateway a deployment's phase, also while vLLM does not listen."""

from __future__ import annotations

import json
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from .._core import codec
from .._schema.gateway import PHASE_PATH, Readiness


class PhaseServer:
    """A server that listens from its making until `close`. `report` is called from other threads."""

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
                """Log nothing, since two checks a second would flood the journal."""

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
