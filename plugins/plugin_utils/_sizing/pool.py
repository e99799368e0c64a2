"""vLLM's pool of equal blocks, and how many of them a request holds."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass


def ceil(count: int, size: int) -> int:
    return -(-count // size)


@dataclass(frozen=True)
class Span:
    """The tokens of a request that a group of layers holds, in blocks of `block`."""

    block: int
    # Full attention has no limit, and a window holds the tokens in flight besides its own.
    limit: int = 0
    # Blocks that are held at any length.
    constant: int = 0
    # Blocks that a hit needs at its end, of a window or a state. Such a span caches no others.
    checkpoint: int = 0

    def blocks(self, tokens: int) -> int:
        held = min(tokens, self.limit or tokens)
        return self.constant + (ceil(held, self.block) if self.block else 0)


def sliding(block: int, window: int, in_flight_tokens: int) -> Span:
    """A window seldom starts where a block does."""
    return Span(block, max(window - 1 + in_flight_tokens, 1), constant=1, checkpoint=ceil(window - 1, block))


@dataclass(frozen=True)
class Pool:
    """`groups` counts the groups of layers with each span. Each group takes blocks of its own."""

    block_bytes: int
    groups: Mapping[Span, int]

    def request_blocks(self, tokens: int) -> int:
        return sum(count * span.blocks(tokens) for span, count in self.groups.items())

    def request_bytes(self, tokens: int) -> int:
        return self.block_bytes * self.request_blocks(tokens)

    def checkpoint_blocks(self, interval: int) -> int:
        """Return those of one checkpoint. Windows that overlap share theirs."""
        return sum(n * min(span.checkpoint, ceil(interval, span.block or 1)) for span, n in self.groups.items())

    def growing_blocks(self, tokens: int) -> float:
        """Return those of a cached prompt, without its checkpoints."""
        return sum(n * tokens / span.block for span, n in self.groups.items() if span.block and not span.checkpoint)

    def cached_tokens(self, room: int, interval: int) -> int:
        """Return the tokens of prompts that fit in `room` bytes, with a checkpoint after each `interval` of them."""
        each = self.block_bytes * (self.growing_blocks(interval) + self.checkpoint_blocks(interval))
        return int(room * interval / max(each, 1))

    def longest_request(self, room: int, limit: int) -> int:
        """The most tokens, up to `limit`, whose cache fits in `room` bytes."""
        return bisect_right(range(1, limit + 1), room, key=self.request_bytes)
