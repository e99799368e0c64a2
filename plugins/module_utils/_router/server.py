"""The router. HAProxy has checked the key, and all else about a request is decided here."""

from __future__ import annotations

import asyncio
import itertools
import logging
import math
import socket
import time
from collections import Counter
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from aiohttp import ClientSession, TCPConnector, web
from aiohttp.http import HttpProcessingError

from .._core import systemd
from .._schema.gateway import ANONYMOUS, KEY_HEADER, KEYLESS_HEADER, MAIN_KEY, MAX_BODY_BYTES, REFUSED, Address, Backend
from . import demand as demands
from . import relay
from .backends import DOWN, Backends
from .demand import RefusalError

_MAX_OPEN_REQUESTS = 1024  # of one key
_MAX_SEQUENCES = 2048  # OpenAI's limit on the inputs of one request
_MIB = 1 << 20
# A body up to the first size needs no share. Up to the second, which holds an agent's context, it waits for no upload.
_TINY_BYTES, _USUAL_BYTES = 32 << 10, 2 * _MIB
_BODY_S, _REFUSED_BODY_S = 600, 10
_REMEMBERED_CONVERSATIONS = 4096
_WORTH_OF_A_PREFIX = 4  # in open requests
_RETIRE_AFTER_S = 15  # longer than HAProxy waits for a request


@dataclass
class _Account:
    taken: int = 0
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)


class Shares:
    """An amount of which no holder gets more than `each`, so none keeps others waiting. Its requests wait in order."""

    def __init__(self, each: int, total: float = math.inf) -> None:
        self._each, self._free = each, total
        self._accounts: WeakValueDictionary[Hashable, _Account] = WeakValueDictionary()
        self._given_back = asyncio.Event()

    @asynccontextmanager
    async def take(self, holder: Hashable, amount: int) -> AsyncIterator[None]:
        account = self._accounts.setdefault(holder, _Account())
        async with account.queue:
            while amount > min(self._free, self._each - account.taken):
                self._given_back.clear()
                await self._given_back.wait()
        account.taken += amount
        self._free -= amount
        try:
            yield
        finally:
            account.taken -= amount
            self._free += amount
            self._given_back.set()


class Router:
    def __init__(self, backends: Backends) -> None:
        self._backends = backends
        self._usual_bodies = Shares(each=16 * _MIB, total=64 * _MIB)
        self._large_bodies = Shares(each=MAX_BODY_BYTES + 16 * _MIB, total=3 * MAX_BODY_BYTES)
        self._sequences = Shares(each=_MAX_SEQUENCES)
        self._open: Counter[Hashable] = Counter()  # requests, by key and by back end
        self._last_turn: dict[Address, int] = {}
        self._homes: dict[Hashable, Address] = {}  # the replica that has a conversation in its cache, oldest first
        self._turns = itertools.count(1)

    @property
    def is_idle(self) -> bool:
        return not any(self._open.values())

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        key = request.headers.get(KEY_HEADER, ANONYMOUS)
        try:
            if request.headers.get(KEYLESS_HEADER) == REFUSED:
                await asyncio.wait_for(_discard(request), _REFUSED_BODY_S)
                return web.Response(status=204)
            with self._counted(key):
                self._check_access(request, key)
                return await self._answer(request, key)
        except RefusalError as refusal:
            return refusal.response()
        except asyncio.TimeoutError:
            return RefusalError(408, "The request took too long to arrive.").response()
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            return RefusalError(400, "The request was broken off.").response()

    def _check_access(self, request: web.BaseRequest, key: str) -> None:
        if self._open[key] > _MAX_OPEN_REQUESTS:
            raise RefusalError(429, f"This key has {_MAX_OPEN_REQUESTS} requests open, which is the limit.")
        path = request.rel_url.raw_path
        is_open = path == "/metrics" and self._backends.gateway.open_metrics
        if not (key in (MAIN_KEY, ANONYMOUS) or is_open or demands.uses_a_model(path)):
            raise RefusalError(403, f"The key `{key}` opens only the routes for using a model. Use the main key.")

    async def _answer(self, request: web.BaseRequest, key: str) -> web.StreamResponse:
        path, authorization = request.path, request.headers.get("Authorization", "")
        if (request.method, path) == ("GET", "/v1/models"):
            return web.json_response({"object": "list", "data": await self._backends.cards(authorization)})
        async with AsyncExitStack() as until_answered, AsyncExitStack() as until_sent:
            body = await asyncio.wait_for(self._read(request, key, until_sent), _BODY_S)
            demand = demands.read(path, request.query, request.headers.get("Content-Type", ""), body)
            if demand.sequences > _MAX_SEQUENCES:
                said = f"The request asks for more than {_MAX_SEQUENCES} sequences, which is its prompts times n."
                raise RefusalError(400, f"{said} Split it into several.")
            # Open metrics show the models' names anyway. Nothing else may confirm one.
            if (is_keyless := KEYLESS_HEADER in request.headers) and path != "/metrics":
                demand = replace(demand, model="", response="")
            if body:
                await until_answered.enter_async_context(self._sequences.take((key, demand.model), demand.sequences))
            if not request.transport:
                raise ConnectionResetError
            ready, phase = await self._backends.find(demand, authorization)
            talk = demands.conversation(path, body) if ready[1:] else None
            if not (reached := await self._connect(ready, talk and (key, demand.model, talk), until_answered)):
                raise await self._refusal(demand.model, phase or (DOWN if ready else ""), authorization, is_keyless)
            backend, connection = reached
            await relay.send(connection, request, body)
            await until_sent.aclose()
            await relay.join(request, connection, backend.deployment)
        return web.Response()  # for aiohttp, which has no connection left to send it on

    async def _read(self, request: web.BaseRequest, key: str, held: AsyncExitStack) -> bytearray:
        """Return the body. While there is no room for it, the client waits with the rest."""
        too_large = RefusalError(413, f"The request is larger than {MAX_BODY_BYTES // _MIB} MiB.")
        if (size := request.content_length or MAX_BODY_BYTES) > MAX_BODY_BYTES:
            raise too_large
        body, room = bytearray(), _TINY_BYTES
        held.callback(_free, body)
        async for piece in await _pieces(request):
            body += piece
            if len(body) > MAX_BODY_BYTES:
                raise too_large
            if len(body) > room:
                shares = self._usual_bodies if size <= _USUAL_BYTES else self._large_bodies
                await held.enter_async_context(shares.take(key, room := size))
        return body

    async def _connect(
        self, ready: list[Backend], conversation: Hashable, held: AsyncExitStack
    ) -> tuple[Backend, socket.socket] | None:
        """Return the conversation's replica, or else the one with the fewest requests, and a connection to it."""
        home = self._homes.pop(conversation, None)

        def load(one: Backend) -> tuple[int, int]:
            return self._open[one.api] - _WORTH_OF_A_PREFIX * (one.api == home), self._last_turn.get(one.api, 0)

        for backend in sorted(ready, key=load):
            if conversation:
                self._homes[conversation] = backend.api
            if len(self._homes) > _REMEMBERED_CONVERSATIONS:
                del self._homes[next(iter(self._homes))]
            self._last_turn[backend.api] = next(self._turns)
            async with AsyncExitStack() as attempt:
                attempt.enter_context(self._counted(backend.api))
                if connection := await relay.connect(backend.api):
                    attempt.enter_context(connection)
                    held.push_async_exit(attempt.pop_all())
                    return backend, connection
            self._backends.mark_down(backend)
        return None

    async def _refusal(self, model: str, phase: str, authorization: str, is_keyless: bool) -> RefusalError:
        """Return why no replica takes a request. A model with no phase is unknown."""
        subject = f"The model `{model[:200]}`" if model else "The model"
        if phase:
            return RefusalError(503, f"{subject} is not ready. Its phase is: {phase}.", phase=phase)
        names = [] if is_keyless else [card["id"] for card in await self._backends.cards(authorization)]
        known = f" The models are: {', '.join(names)}." if names else ""
        return RefusalError(404, f"{subject} does not exist.{known}", param="model")

    @contextmanager
    def _counted(self, under: Hashable) -> Iterator[None]:
        self._open[under] += 1
        try:
            yield
        finally:
            self._open[under] -= 1


async def _pieces(request: web.BaseRequest) -> AsyncIterator[bytes]:
    """Return the body's pieces, and tell a client that waits for leave to send them."""
    if "Expect" in request.headers:
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    return request.content.iter_any()


async def _discard(request: web.BaseRequest) -> None:
    async for _ in await _pieces(request):
        pass


def _free(body: bytearray) -> None:
    """Give a body's memory back now. An error's traceback would keep it until the next garbage collection."""
    with suppress(BufferError):  # a send that has timed out still has a view of it
        body.clear()


async def _serve(record: Path, address: Path, unit: Path) -> None:
    """Serve until a later release has taken over, which removes this one's unit, and the last answer has ended."""
    async with ClientSession(connector=TCPConnector(force_close=True, limit=0)) as session:
        backends = Backends(record, session)
        router, watch = Router(backends), asyncio.create_task(backends.watch())
        sizes: dict[str, Any] = {"read_bufsize": _TINY_BYTES, "max_line_size": 1 << 16, "max_field_size": 1 << 16}
        server = web.Server(router.handle, access_log=None, auto_decompress=False, **sizes)
        await asyncio.get_running_loop().create_unix_server(server, str(address), backlog=4096)
        systemd.notify_ready()
        in_force = time.monotonic()
        while not (router.is_idle and time.monotonic() > in_force + _RETIRE_AFTER_S):
            if (await asyncio.wait([watch], timeout=1))[0]:
                watch.result()
            if unit.exists():
                in_force = time.monotonic()


def _is_no_clients_text(record: logging.LogRecord) -> bool:
    """Return whether a record may be logged. aiohttp would log what it cannot parse, and prompts are never stored."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def main(argv: list[str]) -> int:
    logging.getLogger("aiohttp.server").addFilter(_is_no_clients_text)
    asyncio.run(_serve(*map(Path, argv)))
    return 0
