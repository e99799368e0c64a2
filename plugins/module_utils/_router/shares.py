"""An amount, such as memory, of which each request holds a part for a while."""

from __future__ import annotations

import asyncio
import math
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary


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
