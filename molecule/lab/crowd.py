"""Load for the gateway on loopback: a back end that streams at a steady pace, its clients, and strangers."""

from __future__ import annotations

import asyncio
import json
import multiprocessing
import re
import resource
import socket
import ssl
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from multiprocessing.synchronize import Event
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.gateway import Backend
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import certificates

from .gateway import HOST, KEYS, LocalGateway

STREAMS, TOKENS_A_SECOND = 64, 100
_FORK = multiprocessing.get_context("fork")
_EVENT = b"data: %s\n\n" % json.dumps({"id": "c" * 160, "choices": [{"delta": {"content": "so"}}]}).encode()
_PHASE = json.dumps({"phase": "serving", "is_ready": True, "names": ["m"]}).encode()
_END = b"\r\n0\r\n\r\n"


def body(size: int) -> bytes:
    """Return a conversation of about this size, in an agent's proportions of text and escapes, with its model last."""
    turn = {"role": "user", "content": 'def add(a, b):\n    return a + b  # a "sum", and no more than that\n' * 13}
    return json.dumps({"messages": [turn] * max(size // len(json.dumps(turn)), 1), "model": "m"}).encode()


def upload(size: int) -> bytes:
    """Return a request that is mostly one picture."""
    return json.dumps({"messages": [{"image_url": "A" * size}], "model": "m"}).encode()


@dataclass(frozen=True)
class Client:
    port: int
    tls: ssl.SSLContext | None = None

    async def connect(self, source: str = HOST) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection(HOST, self.port, ssl=self.tls, local_addr=(source, 0))

    async def ask(self, content: bytes, tokens: int = 1) -> tuple[float, int]:
        """Return the seconds from the request's first byte to the first token, and how many tokens came."""
        reader, writer = await self.connect()
        try:
            began, head = time.perf_counter(), f"X-Api-Key: {KEYS['default']}\r\nContent-Length: {len(content)}"
            writer.write(f"POST /v1/chat/completions?{tokens} HTTP/1.1\r\nHost: x\r\n{head}\r\n\r\n".encode())
            for start in range(0, len(content), 1 << 20):
                writer.write(content[start : start + (1 << 20)])
                await writer.drain()
            received = bytearray(await reader.readuntil(b"data: "))
            waited = time.perf_counter() - began
            while not received.endswith(_END) and (piece := await reader.read(1 << 16)):
                received += piece
            return waited, received.count(b"\n\n") if received.endswith(_END) else 0
        finally:
            writer.transport.abort()


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        head = await reader.readuntil(b"\r\n\r\n")
        if head.startswith(b"GET"):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(_PHASE), _PHASE))
        else:
            left = int(re.findall(rb"(?i)content-length: (\d+)", head)[0])
            while left and (piece := await reader.read(1 << 20)):
                left -= len(piece)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
            began = time.monotonic()
            for token in range(int(re.findall(rb"\?(\d+) ", head)[0])):
                await asyncio.sleep(began + token / TOKENS_A_SECOND - time.monotonic())
                writer.write(b"%x\r\n%s\r\n" % (len(_EVENT), _EVENT))
                await writer.drain()
            writer.write(b"0\r\n\r\n")
    writer.close()


async def _serve(listeners: list[socket.socket], tls: ssl.SSLContext | None = None) -> None:
    servers = [await asyncio.start_server(_answer, sock=one, ssl=tls, limit=1 << 20, backlog=1024) for one in listeners]
    await asyncio.gather(*(server.serve_forever() for server in servers))


def _apart(stack: ExitStack, work: Callable[[], Coroutine[Any, Any, None]]) -> BaseProcess:
    process = _FORK.Process(target=lambda: asyncio.run(work()))
    process.start()
    stack.callback(process.join)
    stack.callback(process.kill)
    return process


def start(gateway: LocalGateway, *, has_tls: bool) -> tuple[Client, Client]:
    """Start the gateway before the back end. Return a client of it, and one of such a back end with no gateway."""
    listeners: list[socket.socket] = []
    while len(listeners) < 2:
        listeners = [gateway.stack.enter_context(socket.create_server((HOST, 0)))]
        with suppress(OSError):
            port = listeners[0].getsockname()[1]
            listeners.append(gateway.stack.enter_context(socket.create_server((HOST, port + 1))))
    _apart(gateway.stack, lambda: _serve(listeners))
    authority = certificates.new_authority()
    gateway.serve([Backend("default", HOST, port, ["m"])], certificates.issue(authority, [HOST]) if has_tls else "")
    if not has_tls:
        return Client(gateway.gateway.port), Client(port)
    trust = ssl.create_default_context(cadata=certificates.public_part(authority))
    own, direct = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), gateway.stack.enter_context(socket.create_server((HOST, 0)))
    own.load_cert_chain(gateway.paths.certificate)
    _apart(gateway.stack, lambda: _serve([direct], own))
    return Client(gateway.gateway.port, trust), Client(direct.getsockname()[1], trust)


async def _loiter(client: Client, number: int, arrived: Callable[[], None], all_there: Event) -> None:
    """Be a stranger who is back within 5 s when sent away. Half share the owner's address, and half trickle."""
    source = HOST if number % 2 else f"127.0.1.{number // 2 % 25 + 1}"
    trickles, has_arrived = number % 4 < 2, False
    while True:
        with suppress(OSError):
            reader, writer = await (client if trickles else Client(client.port)).connect(source)
            if not has_arrived:
                has_arrived = True
                arrived()
            try:
                writer.write(b"GET /health HTTP/1.1\r\nHost: x\r\nCookie: " + b"a" * 8000 if trickles else b"")
                while not reader.at_eof():
                    with suppress(asyncio.TimeoutError):
                        await asyncio.wait_for(reader.read(), 3)
                    writer.write(b"a" * trickles)
            finally:
                writer.transport.abort()
        while has_arrived and not all_there.is_set():
            await asyncio.sleep(1)
        await asyncio.sleep(number % 47 / 10)


async def _crowd(client: Client, count: int, all_there: Event) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    arrivals = asyncio.Semaphore(0)
    strangers = []
    for number in range(count):
        strangers.append(asyncio.create_task(_loiter(client, number, arrivals.release, all_there)))
        if number >= 64:
            await arrivals.acquire()
    all_there.set()
    await asyncio.gather(*strangers)


@dataclass(frozen=True)
class Siege:
    """The streams and uploads that ended whole, and the new requests meanwhile."""

    streams: int
    uploads: int
    requests: int
    failed_requests: int
    slowest_request_s: float
    megabytes: float


def siege(gateway: LocalGateway, *, has_tls: bool, strangers: int, uploads: int) -> Siege:
    """Run streams and new requests of 1 kB and 1 MB beside strangers, and uploads of 31 MiB with the same key."""
    client, _ = start(gateway, has_tls=has_tls)
    all_there, uploaded, large = _FORK.Event(), _FORK.Value("i", 0), upload(31 << 20)

    async def send_all() -> None:
        sending = []
        for _ in range(uploads):
            sending.append(asyncio.create_task(client.ask(large)))
            await asyncio.sleep(0.01)  # or this one process would leave its first connections silent for seconds
        uploaded.value = sum(tokens for _, tokens in await asyncio.gather(*sending))

    async def observe(uploader: BaseProcess) -> Siege:
        tokens, bodies = (5 + uploads // 5) * TOKENS_A_SECOND, (body(1000), body(1_000_000))
        streams = asyncio.gather(*(client.ask(bodies[0], tokens) for _ in range(STREAMS)))
        waits: list[float] = []
        failed = 0
        while not streams.done() or uploader.is_alive():
            began = time.perf_counter()
            failed += (await client.ask(bodies[len(waits) % 2]))[1] != 1
            waits.append(time.perf_counter() - began)
            await asyncio.sleep(0.2)
        whole = sum(came == tokens for _, came in streams.result())
        return Siege(whole, uploaded.value, len(waits), failed, max(waits), gateway.peak_megabytes())

    with ExitStack() as stack:
        _apart(stack, lambda: _crowd(client, strangers, all_there))
        assert all_there.wait(120), "The strangers could not connect."
        return asyncio.run(asyncio.wait_for(observe(_apart(stack, send_all)), 300))
