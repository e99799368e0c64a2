"""Hands a request to a back end, and passes its answer on as bytes. Parsing each token's chunk would cost far more."""

from __future__ import annotations

import asyncio
import socket
from contextlib import suppress

from aiohttp import web

from .._schema.gateway import DEPLOYMENT_HEADER, Address

_CONNECT_S, _SEND_S = 2, 120
_FRAMING = (b"content-length", b"transfer-encoding", b"expect")
_SOCKET_OPTIONS = (
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    # A node that loses power closes nothing.
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10),
    (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3),
)


async def connect(address: Address) -> socket.socket | None:
    """Return a new connection, or None. One that fails has sent nothing, so the request can go to another replica."""
    backend = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
    backend.setblocking(False)
    for option in _SOCKET_OPTIONS:
        backend.setsockopt(*option)
    try:
        await asyncio.wait_for(asyncio.get_running_loop().sock_connect(backend, address), _CONNECT_S)
    except (OSError, asyncio.TimeoutError):
        backend.close()
        return None
    return backend


async def send(backend: socket.socket, request: web.BaseRequest, body: bytearray) -> None:
    lines = [f"{request.method} {request.raw_path} HTTP/1.1".encode(errors="surrogateescape")]
    lines += [b"%s: %s" % header for header in request.raw_headers if header[0].lower() not in _FRAMING]
    if body or "Content-Length" in request.headers:
        lines.append(b"content-length: %d" % len(body))
    loop = asyncio.get_running_loop()
    with suppress(ConnectionError):  # it may have answered without reading all
        await loop.sock_sendall(backend, b"\r\n".join([*lines, b"", b""]))
        await asyncio.wait_for(loop.sock_sendall(backend, body), _SEND_S)


async def join(request: web.BaseRequest, backend: socket.socket, deployment: str) -> None:
    """Take the connection from aiohttp, and relay both ways until one side hangs up. That makes vLLM stop the work."""
    client = request.transport
    if not client or client.is_closing():
        return
    loop, handler = asyncio.get_running_loop(), client.get_protocol()
    near, far = _End(), _End(f"\r\n{DEPLOYMENT_HEADER}: {deployment}\r\n".encode())
    near.other, far.other = far, near
    near.connection_made(client)
    client.pause_reading()
    client.set_protocol(near)
    try:
        await loop.create_connection(lambda: far, sock=backend)
        client.resume_reading()
        await near.closed.wait()
    finally:
        client.close()
        if far.transport:
            far.transport.abort()
        handler.connection_lost(None)


class _End(asyncio.BufferedProtocol):
    """One side of a relay. `mark` takes the place of the first line's end in what it receives."""

    _buffer = memoryview(bytearray(1 << 16))  # for all, since each read is passed on at once
    other: _End

    def __init__(self, mark: bytes = b"") -> None:
        self.transport: asyncio.Transport | None = None
        self.closed, self._mark = asyncio.Event(), mark

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        data = bytes(self._buffer[:nbytes])
        if self._mark:
            data, self._mark = data.replace(b"\r\n", self._mark, 1), b""
        self._peer.write(data)

    def pause_writing(self) -> None:
        self._peer.pause_reading()

    def resume_writing(self) -> None:
        self._peer.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        if self.other.transport:
            self.other.transport.close()

    @property
    def _peer(self) -> asyncio.Transport:
        assert self.other.transport
        return self.other.transport
