"""Whether a model and its longest request fit in each node's memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from . import cache, parallel
from .layers import Layer

GIB = 2**30
Verdict = Literal["fits", "tight", "cannot", "unknown"]


@dataclass(frozen=True)
class Overhead:
    """What vLLM takes besides weights and KV cache."""

    least: int
    usual: int
    most: int


# The range and median of ten logged starts on Sparks.
GPU_OVERHEAD = Overhead(int(1.2 * GIB), int(4.2 * GIB), int(5.8 * GIB))
CPU_OVERHEAD = Overhead(GIB, 2 * GIB, 3 * GIB)


@dataclass(frozen=True)
class Workload:
    """A model as it is to be served. `layers` is empty if its cache is unknown."""

    layers: Sequence[Layer]
    weight_bytes: int
    tokens: int
    options: cache.Options
    stages: int
    utilization: float
    overhead: Overhead = GPU_OVERHEAD
    # The most that loading may multiply the weights by.
    growth: float = 1
    # A cache of fixed size, which vLLM allocates whatever the utilization.
    kv_bytes: int = 0
    replicas: int = 1

    def split(self, ranks: int, stages: int) -> Workload:
        return replace(self, options=replace(self.options, ranks=ranks), stages=stages)


@dataclass(frozen=True)
class Node:
    """Bytes on one node. `room` is for the KV cache at the usual overhead, and `need` is one longest request."""

    host: str
    total: int
    budget: int
    weights: int
    overhead: int
    room: int
    need: int
    verdict: Verdict
    # The longest context at the usual overhead, and at the worst.
    longest: int
    safe: int
    # Blocks that the pool has at least, if it starts at all.
    blocks: int = 0


def assess(work: Workload, totals: dict[str, int], limit: int) -> list[Node]:
    """`totals` has each node's memory, in rank order. Contexts are searched up to `limit` tokens."""
    stages = parallel.stages(work.layers, work.stages)
    alike: dict[tuple[int, int], Node] = {}
    nodes = []
    for rank, (host, total) in enumerate(totals.items()):
        stage = rank // work.options.ranks % work.stages
        if (stage, total) not in alike:
            alike[stage, total] = _node(work, stages[stage], total, limit)
        nodes.append(replace(alike[stage, total], host=host))
    return nodes


def worst(nodes: Sequence[Node]) -> Node:
    order = ("cannot", "tight", "unknown", "fits")
    return min(nodes, key=lambda node: (order.index(node.verdict), node.room - node.need))


def _node(work: Workload, layers: Sequence[Layer], total: int, limit: int) -> Node:
    share = len(layers) / len(work.layers) if work.layers else 1 / work.stages
    weights = int(work.weight_bytes * share / work.options.ranks)
    overhead = work.overhead
    budget = weights + overhead.usual + work.kv_bytes if work.kv_bytes else int(work.utilization * total)
    room = budget - weights - overhead.usual
    best, least = budget - weights - overhead.least, int(budget - weights * work.growth - overhead.most)
    if work.kv_bytes:
        best = least = room if budget <= total else 0
    if not work.layers:
        return Node("", total, budget, weights, overhead.usual, room, 0, "unknown" if best > 0 else "cannot", 0, 0)
    block, count = cache.request_blocks(layers, work.tokens, work.options)
    need, blocks = block * count, max(count, least // block if block else 0)
    verdict: Verdict = "fits" if need <= least else "tight" if need <= best else "cannot"
    longest, safe = (cache.longest_request(layers, space, limit, work.options) for space in (room, least))
    return Node("", total, budget, weights, overhead.usual, room, need, verdict, longest, safe, blocks)
