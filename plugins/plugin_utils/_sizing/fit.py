"""How vLLM can split a model, and whether its parts and its longest request fit in each node's memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

from ...module_utils._core.errors import SparkError
from . import cache, overhead, weights
from .config import Config
from .layers import Attention, Draft, Layer
from .layers import read as read_layers
from .overhead import Overhead, Profile

GIB = 2**30
Verdict = Literal["fits", "tight", "cannot", "unknown"]

_VOCABULARY_PADDING = 64


@dataclass(frozen=True)
class Workload:
    """A model as it is to be served. `layers` is empty if its cache is unknown."""

    layers: Sequence[Layer]
    weight_bytes: int
    tokens: int
    options: cache.Options
    stages: int
    utilization: float
    # None on a CPU.
    profile: Profile | None = field(default_factory=Profile)
    # The most that loading may multiply the weights by.
    growth: float = 1
    # A cache of fixed size, which vLLM allocates whatever the utilization.
    kv_bytes: int = 0
    replicas: int = 1
    # The last stage holds the draft. Its bytes are part of `weight_bytes`.
    draft: Draft = field(default_factory=Draft)
    draft_bytes: int = 0
    # The least batch that vLLM starts with, and whether the plan must pass the batch.
    least_batch: int = 0
    sets_batch: bool = False

    @cached_property
    def overhead(self) -> Overhead:
        return self._overhead(is_measured=not self.kv_bytes)

    @property
    def overhead_beside_fixed_cache(self) -> Overhead:
        return self._overhead(is_measured=False)

    def _overhead(self, *, is_measured: bool) -> Overhead:
        """Return the overhead of a start that measures the room for its cache, or of one that is given its size.

        The latter skips the warm-up for sizing, and its loader is done before the cache is made.
        """
        if not self.profile:
            return overhead.CPU
        profile = self.profile if is_measured else replace(self.profile, fast_loader=False, extensible=False)
        ranks, batch, element = self.options.ranks, self.options.batch_tokens, self.options.element
        return overhead.estimate(profile, self.layers, ranks=ranks, batch=batch, tokens=self.tokens, element=element)

    def batched(self, tokens: int) -> Workload:
        in_flight = self.options.in_flight_tokens // self.options.batch_tokens * tokens
        return replace(self, options=replace(self.options, batch_tokens=tokens, in_flight_tokens=in_flight))

    def loaded(self, *, fast: bool) -> Workload:
        return replace(self, profile=self.profile and replace(self.profile, fast_loader=fast))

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
    # Blocks that the pool has at least and at most, if it starts at all.
    blocks: int = 0
    most_blocks: int = 0
    # With CUDA graphs, each sequence of a hybrid needs this much of the cache, which is one block.
    sequence_bytes: int = 0


def assess(work: Workload, totals: dict[str, int], limit: int) -> list[Node]:
    """Return how the model fits each node, trying contexts up to `limit`. `totals` has their memory in rank order."""
    stages = stage_layers(work.layers, work.stages)
    alike: dict[tuple[int, int], Node] = {}
    nodes = []
    for rank, (host, total) in enumerate(totals.items()):
        stage = rank // work.options.ranks % work.stages
        if (stage, total) not in alike:
            alike[stage, total] = _node(work, stages[stage], stage == work.stages - 1, total, limit)
        nodes.append(replace(alike[stage, total], host=host))
    return nodes


def worst(nodes: Sequence[Node]) -> Node:
    order = ("cannot", "tight", "unknown", "fits")
    return min(nodes, key=lambda node: (order.index(node.verdict), node.room - node.need))


def _node(work: Workload, layers: Sequence[Layer], is_last: bool, total: int, limit: int) -> Node:
    share = len(layers) / len(work.layers) if work.layers else 1 / work.stages
    weights = int(((work.weight_bytes - work.draft_bytes) * share + work.draft_bytes * is_last) / work.options.ranks)
    usual = work.overhead.usual
    budget = weights + usual + work.kv_bytes if work.kv_bytes else int(work.utilization * total)
    room = budget - weights - usual
    best, least = budget - weights - work.overhead.least, int(budget - weights * work.growth - work.overhead.most)
    if work.kv_bytes:
        best = least = room if budget <= total else 0
    if not work.layers:
        return Node("", total, budget, weights, usual, room, 0, "unknown" if best > 0 else "cannot", 0, 0)
    pool = cache.pool_of([*layers, *(work.draft.layers if is_last else ())], work.options)
    # vLLM keeps one block for itself.
    block, need = pool.block_bytes, pool.request_bytes(work.tokens)
    verdict: Verdict = "fits" if need + block <= least else "tight" if need + block <= best else "cannot"
    longest, safe = (pool.longest_request(space - block, limit) for space in (room, least))
    blocks, most_blocks = (max(need, space) // block if block else 0 for space in (least, best))
    each = block if work.profile and work.profile.full_graphs and any(layer.state for layer in layers) else 0
    return Node("", total, budget, weights, usual, room, need, verdict, longest, safe, blocks, most_blocks, each)


def split_obstacle(config: Config, ranks: int, expert_parallel: bool = False) -> str:
    """Return why vLLM refuses this tensor-parallel size, or nothing if it accepts it."""
    return next(_split_obstacles(config, _distinct_layers(config), ranks, expert_parallel), "") if ranks > 1 else ""


def tensor_sizes(config: Config, up_to: int, expert_parallel: bool = False) -> list[int]:
    distinct = _distinct_layers(config)
    return [
        1,
        *(
            ranks
            for ranks in range(2, up_to + 1)
            if not any(_split_obstacles(config, distinct, ranks, expert_parallel))
        ),
    ]


def stage_layers(layers: Sequence[Layer], count: int) -> list[Sequence[Layer]]:
    """Return the layers of each pipeline stage. vLLM gives the odd ones to the stages before the last."""
    each, odd = divmod(len(layers), count)
    sizes = [each + (count - 1 - odd <= stage < count - 1) for stage in range(count)]
    return [layers[start:end] for start, end in pairwise([0, *accumulate(sizes)])]


def _distinct_layers(config: Config) -> list[Layer]:
    """Return each different layer, or one with just the heads if the cache is unknown, since they decide the split.

    Raise SparkError if the heads are unknown too.
    """
    try:
        return list(dict.fromkeys(read_layers(config)))
    except SparkError:
        heads = config.number("num_attention_heads")
        return [Layer(Attention("full", heads, config.hint("num_key_value_heads") or heads, 0))]


def _split_obstacles(config: Config, layers: Sequence[Layer], ranks: int, expert_parallel: bool) -> Iterator[str]:
    for layer in layers:
        if attention := layer.attention:
            if attention.heads % ranks:
                yield f"its {attention.heads} attention heads do not divide by {ranks}"
            if attention.kv_heads % ranks and ranks % attention.kv_heads:
                yield f"its {attention.kv_heads} KV heads neither divide by {ranks} nor into it"
        for heads in layer.state.heads if layer.state else ():
            if heads % ranks:
                yield f"the {heads} heads or groups of its recurrent layers do not divide by {ranks}"
    for name, step in _feed_forward(config, expert_parallel):
        if config.hint(name) % (ranks * step):
            blocks = f" into whole quantization blocks of {step}" if step > 1 else ""
            yield f"its {name} of {config.hint(name)} does not divide by {ranks}{blocks}"
    if config.hint("o_groups") % ranks:
        yield f"the {config.hint('o_groups')} groups of its attention's output do not divide by {ranks}"
    vocabulary = config.hint("vocab_size")
    if (vocabulary + -vocabulary % _VOCABULARY_PADDING) % ranks:
        yield f"its vocabulary of {vocabulary} does not divide by {ranks}"


def _feed_forward(config: Config, expert_parallel: bool) -> Iterator[tuple[str, int]]:
    """Yield the sizes that are cut between ranks, each with the step that its pieces must come in."""
    quantization = config.part("quantization_config")
    step = weights.fp8_block(config) or 1
    if not config.hint("num_experts"):
        # Only vLLM's expert kernels can shrink the groups of GPTQ and AWQ to suit a rank.
        grouped = quantization.get("quant_method") in ("gptq", "awq") and not quantization.get("desc_act")
        yield "intermediate_size", max(step, quantization.hint("group_size")) if grouped else step
        return
    own_size = config.hint("moe_intermediate_size")
    if not expert_parallel:
        yield "moe_intermediate_size" if own_size else "intermediate_size", step
    yield "shared_expert_intermediate_size", step
    if own_size and (config.get("first_k_dense_replace") or config.get("mlp_only_layers")):
        yield "intermediate_size", step
