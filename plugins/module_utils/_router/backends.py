"""Which back ends serve what right now, as their supervisors and vLLM say."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiohttp import ClientError, ClientSession, ClientTimeout
from yarl import URL

from .._core import codec, records
from .._core.errors import SparkError
from .._deploy.gateway_files import FORMAT
from .._schema.deployment import Task
from .._schema.gateway import PHASE_PATH, PHASE_POLL_S, Address, Backend, Gateway, Readiness
from .._schema.status import Phase
from .demand import Demand

Card = dict[str, Any]
DOWN = "down"
_POLL_WAIT_S = 6
_PHASE_WAIT_S, _API_WAIT_S = 1.5, 4


class Backends:
    """The back ends, as last heard of. Before a request is refused, their supervisors are asked again."""

    def __init__(self, record: Path, session: ClientSession) -> None:
        self._record, self._session = record, session
        self._stamp: tuple[int, int] | None = None
        self._gateway = Gateway("", 0, [])
        self._states: dict[Address, Readiness | None] = {}

    @property
    def gateway(self) -> Gateway:
        """Return the stored record. One that is lost or damaged changes nothing."""
        with suppress(SparkError, OSError):
            found = self._record.stat()
            if (stamp := (found.st_ino, found.st_ctime_ns)) != self._stamp:
                self._gateway = records.load(self._record, Gateway, FORMAT) or self._gateway
                self._stamp = stamp
        return self._gateway

    async def watch(self) -> None:
        """Ask each supervisor at intervals, for ever. One that is slow to answer holds up no other."""
        asking: dict[Address, asyncio.Task[None]] = {}
        while True:
            asking = {address: task for address, task in asking.items() if not task.done()}
            for address in _addresses(self.gateway.backends) - asking.keys():
                asking[address] = asyncio.create_task(self._ask_supervisor(address, _POLL_WAIT_S))
            await asyncio.sleep(PHASE_POLL_S)

    async def find(self, demand: Demand, authorization: str) -> tuple[list[Backend], str]:
        """Return the back ends that can take a request, or else the phase of its own. An unknown model has neither."""
        found = self._to_model(demand.model, authorization) if demand.model else self._to_task(demand.task)
        ready, phase = await found
        others = ready if demand.model else self._ready(self.gateway.backends)
        if demand.response and (keepers := await self._keeping(demand.response, others, authorization)):
            return keepers, ""
        return ready, phase

    def mark_down(self, backend: Backend) -> None:
        self._states[backend.api] = None

    async def cards(self, authorization: str) -> list[Card]:
        """Return the entries of /v1/models. vLLM's own take the place of those made here."""
        backends = self.gateway.backends
        await self._refresh(backends)
        told = await self._own_cards(self._ready(backends), authorization)
        own = {card["id"]: card for cards in reversed(told.values()) for card in cards}
        merged: dict[str, Card] = {}
        for backend in backends:
            for name in [card["id"] for card in told.get(backend.api, [])] or self._names(backend):
                merged.setdefault(name, own.get(name) or _card(name, backend))
        return list(merged.values())

    async def _to_model(self, model: str, authorization: str) -> tuple[list[Backend], str]:
        backends = self.gateway.backends

        def named() -> list[Backend]:
            return [one for one in self._ready(backends) if model in self._names(one)]

        if not named():
            await self._refresh([one for one in backends if model in one.names] or backends)
        if ready := named():
            return ready, ""
        # One that is ready with other names runs another set-up, and will not serve this one by itself.
        meant = [one for one in backends if model in (*one.names, *self._names(one)) and not self._ready([one])]
        if meant:
            return [], self._phase(meant)
        told = await self._own_cards(self._ready(backends), authorization)  # only vLLM knows its adapters
        return [one for one in backends if any(card["id"] == model for card in told.get(one.api, []))], ""

    async def _to_task(self, task: Task | None) -> tuple[list[Backend], str]:
        """Find the first deployment with this task, or else the very first, and its replicas."""
        if not (backends := self.gateway.backends):
            return [], DOWN
        first = next((backend for backend in backends if backend.task is task), backends[0])
        meant = [one for one in backends if one.deployment == first.deployment or {*one.names} == {*first.names}]
        if not self._ready(meant):
            await self._refresh(meant)
        ready = self._ready(meant)
        return ready, "" if ready else self._phase(meant)

    def _names(self, backend: Backend) -> list[str]:
        state = self._states.get(backend.api)
        return state.names if state and state.names else backend.names

    def _ready(self, backends: Iterable[Backend]) -> list[Backend]:
        return [one for one in backends if (state := self._states.get(one.api)) and state.is_ready]

    def _phase(self, backends: list[Backend]) -> str:
        # One that still says that it serves is finishing its last requests, or has just ended.
        states = (self._states.get(one.api) for one in backends)
        return next((state.phase.value for state in states if state and state.phase is not Phase.SERVING), DOWN)

    async def _refresh(self, backends: list[Backend]) -> None:
        unready = _addresses(backends) - _addresses(self._ready(backends))
        await asyncio.gather(*(self._ask_supervisor(address, _PHASE_WAIT_S) for address in unready))

    async def _ask_supervisor(self, api: Address, seconds: float) -> None:
        try:
            self._states[api] = codec.decode(Readiness, await self._get((api[0], api[1] + 1), PHASE_PATH, seconds))
        except codec.CodecError:
            self._states[api] = None

    async def _own_cards(self, backends: list[Backend], authorization: str) -> dict[Address, list[Card]]:
        listings = await self._ask_each(backends, "/v1/models", authorization)
        return {
            address: [card for card in listing.get("data") or [] if isinstance(card, dict) and "id" in card]
            for address, listing in listings.items()
        }

    async def _keeping(self, response: str, backends: list[Backend], authorization: str) -> list[Backend]:
        """Return those that have stored a response. They are asked, so that a new router knows as much as the last."""
        path = f"/v1/responses/{quote(response, safe='', errors='replace')}"
        keepers = await self._ask_each(backends, path, authorization)
        return [one for one in backends if one.api in keepers]

    async def _ask_each(self, backends: list[Backend], path: str, authorization: str) -> dict[Address, dict[str, Any]]:
        addresses = list(dict.fromkeys(one.api for one in backends))
        answers = await asyncio.gather(*(self._get(one, path, _API_WAIT_S, authorization) for one in addresses))
        return {address: one for address, one in zip(addresses, answers, strict=True) if isinstance(one, dict)}

    async def _get(self, address: Address, path: str, seconds: float, authorization: str = "") -> object:
        url = URL.build(scheme="http", host=address[0], port=address[1]).with_path(path, encoded=True)
        headers, timeout = {"Authorization": authorization}, ClientTimeout(total=seconds)
        try:
            async with self._session.get(url, headers=headers, timeout=timeout, allow_redirects=False) as answer:
                return await answer.json(content_type=None) if answer.status == 200 else None
        except (ClientError, asyncio.TimeoutError, OSError, ValueError):
            return None


def _addresses(backends: Iterable[Backend]) -> set[Address]:
    return {one.api for one in backends}


def _card(name: str, backend: Backend) -> Card:
    made = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "vllm"}
    return {**made, "root": None, "parent": None, "max_model_len": backend.max_model_len or None, "permission": []}
