"""Which back ends serve what right now, as their supervisors and vLLM say."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Any, TypeVar

from .._core import codec
from .._schema.deployment import Task
from .._schema.gateway import PHASE_PATH, Backend, Readiness

T = TypeVar("T")
Address = tuple[str, int]
Card = dict[str, Any]
DOWN = "down"
_PHASE_S, _MODELS_S = 1.5, 4


@dataclass(frozen=True)
class Route:
    """Where a request can go. With nowhere, `phase` says why, and is empty for a model that nothing serves."""

    addresses: list[Address]
    phase: str = ""


class Routes:
    """For one request: each back end is asked once at most, and only if its answer matters."""

    def __init__(self, backends: list[Backend], authorization: str) -> None:
        self._backends, self._authorization = backends, authorization
        self._states: dict[Address, Readiness | None] = {}
        self._cards: dict[Address, list[Card]] = {}

    def to_model(self, model: str) -> Route:
        listed = [backend for backend in self._backends if model in backend.names]
        for backends in (listed, self._backends):
            if ready := [one for one in self._ready(backends) if model in self._names(one)]:
                return Route(_addresses(ready))
        # One that is ready with other names runs another set-up, and will not serve this one by itself.
        meant = [one for one in self._backends if model in (*one.names, *self._names(one)) and not self._is_ready(one)]
        if meant:
            return Route([], self._phase(meant))
        self._fetch_cards()
        return Route([address for address, cards in self._cards.items() if any(card["id"] == model for card in cards)])

    def to_default(self, task: Task | None) -> Route:
        """To the first deployment with this task, or else the very first, or to a replica of it."""
        if not self._backends:
            return Route([], DOWN)
        first = next((backend for backend in self._backends if backend.task is task), self._backends[0])
        meant = [one for one in self._backends if one.deployment == first.deployment or {*one.names} == {*first.names}]
        ready = self._ready(meant)
        return Route(_addresses(ready), "" if ready else self._phase(meant))

    def cards(self) -> list[Card]:
        """The entries of /v1/models. vLLM's own take the place of those made here."""
        self._fetch_cards()
        own = {card["id"]: card for cards in reversed(self._cards.values()) for card in cards}
        merged: dict[str, Card] = {}
        for backend in self._backends:
            told = [card["id"] for card in self._cards.get(_address(backend), [])]
            for name in told or self._names(backend):
                merged.setdefault(name, own.get(name) or _card(name, backend))
        return list(merged.values())

    def _names(self, backend: Backend) -> list[str]:
        state = self._states[_address(backend)]
        return state.names if state and state.names else backend.names

    def _is_ready(self, backend: Backend) -> bool:
        state = self._states[_address(backend)]
        return bool(state and state.is_ready)

    def _phase(self, backends: list[Backend]) -> str:
        return next((state.phase.value for one in backends if (state := self._states[_address(one)])), DOWN)

    def _ready(self, backends: list[Backend]) -> list[Backend]:
        self._states.update(_for_each(_readiness, (one for one in backends if _address(one) not in self._states)))
        return list(filter(self._is_ready, backends))

    def _fetch_cards(self) -> None:
        unasked = (one for one in self._ready(self._backends) if _address(one) not in self._cards)
        self._cards.update(_for_each(self._own_cards, unasked))

    def _own_cards(self, backend: Backend) -> list[Card]:
        listing = _get(_address(backend), "/v1/models", _MODELS_S, {"Authorization": self._authorization})
        cards = listing.get("data") if isinstance(listing, dict) else None
        return [card for card in cards or [] if isinstance(card, dict) and isinstance(card.get("id"), str)]


def _address(backend: Backend) -> Address:
    return backend.address, backend.port


def _addresses(backends: list[Backend]) -> list[Address]:
    return list(dict.fromkeys(map(_address, backends)))


def _for_each(ask: Callable[[Backend], T], backends: Iterable[Backend]) -> dict[Address, T]:
    distinct = {_address(backend): backend for backend in backends}
    with ThreadPoolExecutor(len(distinct) or 1) as pool:
        return dict(zip(distinct, pool.map(ask, distinct.values()), strict=True))


def _readiness(backend: Backend) -> Readiness | None:
    try:
        return codec.decode(Readiness, _get((backend.address, backend.phase_port), PHASE_PATH, _PHASE_S, {}))
    except codec.CodecError:
        return None


def _get(address: Address, path: str, timeout: float, headers: dict[str, str]) -> object:
    try:
        with closing(HTTPConnection(*address, timeout=timeout)) as connection:
            connection.request("GET", path, headers=headers)
            return json.loads(connection.getresponse().read())
    except (OSError, HTTPException, ValueError):
        return None


def _card(name: str, backend: Backend) -> Card:
    made = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "vllm"}
    return {**made, "root": None, "parent": None, "max_model_len": backend.max_model_len or None, "permission": []}
