"""The KV cache that one rank needs for one request, by vLLM's own page rounding and grouping.

vLLM keeps one pool of equal blocks. Layers that hold the same tokens form groups of equal size, and a block is
one page for each layer of a group. See v1/core/kv_cache_utils.py, which is kv_cache_planning.py in the locked releases.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._core.errors import SparkError
from .config import Config, has_compressed_cache
from .layers import COMPRESSORS, Attention, Layer

_KV_BYTES = {"fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1, "fp8_ds_mla": 1, "float16": 2, "bfloat16": 2, "nvfp4": 9 / 16}
_SPARSE_MLA_BYTES = {"fp8": 656, "fp8_e4m3": 656, "fp8_ds_mla": 656, "nvfp4_ds_mla": 352}
KV_DTYPES = ("auto", *_KV_BYTES, "nvfp4_ds_mla")

# Of DeepSeek-V4's caches.
COMPRESSED_BLOCK = 256
_WINDOW_BLOCK = 64
_INDEXED = 4
_ALIGNMENT = 576
_FLOAT = 4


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


def _sliding_span(block: int, window: int, in_flight_tokens: int) -> Span:
    """Return the span of a sliding window. It takes one more block, since a window seldom starts where a block does."""
    return Span(block, max(window - 1 + in_flight_tokens, 1), constant=1, checkpoint=ceil(window - 1, block))


@dataclass(frozen=True)
class Pool:
    """vLLM's pool of blocks. `groups` counts the groups of layers with each span. Each takes blocks of its own."""

    block_bytes: int
    groups: Mapping[Span, int]

    def request_blocks(self, tokens: int) -> int:
        return sum(count * span.blocks(tokens) for span, count in self.groups.items())

    def request_bytes(self, tokens: int) -> int:
        return self.block_bytes * self.request_blocks(tokens)

    def checkpoint_blocks(self, interval: int) -> int:
        """Return the blocks of one checkpoint. Windows that overlap share theirs."""
        return sum(n * min(span.checkpoint, ceil(interval, span.block or 1)) for span, n in self.groups.items())

    def growing_blocks(self, tokens: int) -> float:
        """Return the blocks of a cached prompt, without its checkpoints."""
        return sum(n * tokens / span.block for span, n in self.groups.items() if span.block and not span.checkpoint)

    def cached_tokens(self, room: int, interval: int) -> int:
        """Return the tokens of prompts that fit in `room` bytes, with a checkpoint after each `interval` of them."""
        each = self.block_bytes * (self.growing_blocks(interval) + self.checkpoint_blocks(interval))
        return int(room * interval / max(each, 1))

    def longest_request(self, room: int, limit: int) -> int:
        """Return the most tokens, up to `limit`, whose cache fits in `room` bytes."""
        return bisect_right(range(1, limit + 1), room, key=self.request_bytes)


@dataclass(frozen=True)
class Options:
    ranks: int = 1
    kv_dtype: str = "auto"
    # Bytes of an element in the precision that the model runs in.
    element: int = 2
    in_flight_tokens: int = 4096
    block_size: int = 16
    # Prefix caching keeps a second state, and speculation one for each drafted token.
    prefix_caching: bool = False
    speculative_tokens: int = 0
    # False is --disable-hybrid-kv-cache-manager: windowed layers then hold every token.
    windows: bool = True
    # vLLM reckons a request's cross-attention at a whole batch, however short the encoder's output is.
    batch_tokens: int = 2048
    # From 0.35, layers whose heads differ can share a group, and a draft's windows do not decide the groups' size.
    mixed_groups: bool = False


def kv_dtype(config: Config, asked: str) -> str:
    """Return the cache's type. `auto` follows a checkpoint that was calibrated for a quantized cache."""
    if asked != "auto":
        return asked
    if has_compressed_cache(config):
        return "fp8"
    outer = config.part("quantization_config")
    quantization = outer.part("quantization") if outer.section("quantization") else outer
    scheme = quantization.word("kv_cache_scheme") or quantization.word("kv_cache_quant_algo")
    return "fp8" if scheme.lower() == "fp8" or quantization.part("kv_cache_scheme").hint("num_bits") == 8 else "auto"


def _token_bytes(attention: Attention, options: Options) -> int:
    if attention.index_bytes and options.kv_dtype in _SPARSE_MLA_BYTES:
        return _SPARSE_MLA_BYTES[options.kv_dtype] + attention.index_bytes
    # A draft's layers cannot take a layout that is the served model's own.
    if options.kv_dtype != "auto" and options.kv_dtype not in _KV_BYTES and not attention.is_draft:
        raise SparkError(
            f"The size of a {options.kv_dtype} KV cache is unknown for this model. Known: {', '.join(KV_DTYPES)}."
        )
    element = _KV_BYTES.get(options.kv_dtype, options.element)
    return max(int(max(1, attention.kv_heads // options.ranks) * attention.width * element), 1) + attention.index_bytes


def _state_bytes(layers: Sequence[Layer], options: Options) -> int:
    states = {layer.state for layer in layers if layer.state}
    return max((state.size(options.ranks, options.element, options.speculative_tokens) for state in states), default=0)


def block_size(layers: Sequence[Layer], options: Options) -> int:
    """Return the tokens of a block. A hybrid's grow until an attention page can hold a state."""
    attentions = {layer.attention for layer in layers if layer.attention and not layer.attention.is_draft}
    state = _state_bytes(layers, options)
    if not (state and attentions):
        return options.block_size
    step = max(options.block_size, 128 if any(attention.latent for attention in attentions) else 0)
    return step * ceil(state, step * max(_token_bytes(attention, options) for attention in attentions))


def _span(attention: Attention, block: int, options: Options) -> Span:
    if attention.kind == "cross":
        return Span(0, constant=ceil(options.batch_tokens, block))
    if not (attention.window and options.windows):
        return Span(block)
    if attention.kind == "chunked":
        return Span(block, attention.window + options.in_flight_tokens)
    return _sliding_span(block, attention.window, options.in_flight_tokens)


def _packed_pages(attention: Attention, options: Options) -> Iterator[tuple[Span, int]]:
    if attention.kind != "compressed":
        yield _span(attention, COMPRESSED_BLOCK, options), COMPRESSED_BLOCK * _token_bytes(attention, options)
        return
    if not options.kv_dtype.startswith("fp8") or options.kv_dtype not in _KV_BYTES:
        raise SparkError(f"The size of a {options.kv_dtype} KV cache is unknown for this model. Known: auto, fp8.")
    sizes = attention.width, attention.rope, attention.index_width, attention.window, attention.ratio
    for span, page in _compressed_pages(*sizes, options.in_flight_tokens):
        yield span if options.windows else Span(span.block), page


def pool_of(layers: Sequence[Layer], options: Options) -> Pool:
    attentions = Counter(layer.attention for layer in layers if layer.attention)
    if any(attention.kind == "compressed" for attention in attentions):
        return _packed_pool(page for one in attentions.elements() for page in _packed_pages(one, options))
    block, states = block_size(layers, options), sum(layer.state is not None for layer in layers)
    pages = {attention: block * _token_bytes(attention, options) for attention in attentions}
    spans = {_span(attention, block, options) for attention in attentions}
    if not states and len(spans) <= 1:
        return Pool(sum(count * pages[one] for one, count in attentions.items()), dict.fromkeys(spans, 1))

    largest = max(pages.values(), default=_state_bytes(layers, options))
    buckets: Counter[tuple[Span, object]] = Counter()
    deciding: set[tuple[Span, object]] = set()
    for one, count in attentions.items():
        # A smaller page takes more tokens where they fill it exactly, and is padded otherwise.
        span = _span(one, block * (1 if largest % pages[one] else largest // pages[one]), options)
        bucket = span, () if options.mixed_groups else (max(1, one.kv_heads // options.ranks), one.width)
        buckets[bucket] += count
        if not (options.mixed_groups and one.is_draft and span.limit):
            deciding.add(bucket)
    if states:
        bucket = Span(0, constant=1 + options.prefix_caching + options.speculative_tokens, checkpoint=1), ()
        buckets[bucket] = states
        deciding.add(bucket)
    counts = [buckets[bucket] for bucket in deciding or buckets]
    group = max(counts) if max(counts) < min(counts) * 1.5 else min(counts)
    groups: Counter[Span] = Counter()
    for (span, _), count in buckets.items():
        groups[span] += ceil(count, group)
    return Pool(group * largest, groups)


def request_bytes(layers: Sequence[Layer], tokens: int, options: Options) -> int:
    return pool_of(layers, options).request_bytes(tokens)


def _compressed_pages(
    head: int, rope: int, index: int, window: int, ratio: int, in_flight: int
) -> Iterator[tuple[Span, int]]:
    """Yield each cache of one layer of DeepSeek-V4, with the bytes of its page in the FP8 layout that a GB10 takes.

    Every layer keeps a sliding window. Most also keep one entry for each 4 or 128 tokens, and the state of the
    compressor that makes those. A layer with a ratio of 4 has an index too, with a compressor of its own. Every rank
    holds them whole. See vLLM's models/deepseek_v4.
    """

    def aligned(size: int) -> int:
        return ceil(size, _ALIGNMENT) * _ALIGNMENT

    # The rotary part stays at 16 bits, and each 64 elements have a scale of one byte.
    entry = head + rope + ceil(head, 64)
    yield _sliding_span(_WINDOW_BLOCK, window, in_flight), aligned(_WINDOW_BLOCK * entry)
    if not ratio:
        return
    reach, block = COMPRESSORS[ratio]
    for size, entry_bytes in [(head, entry), (index, index + index // 128 * _FLOAT)][: 1 + (ratio == _INDEXED)]:
        yield Span(COMPRESSED_BLOCK), aligned(COMPRESSED_BLOCK // ratio * entry_bytes)
        # A value and a score for each element.
        yield _sliding_span(block, reach, in_flight), aligned(block * 2 * reach // ratio * size * _FLOAT)


def _packed_pool(caches: Iterable[tuple[Span, int]]) -> Pool:
    """Return a pool whose blocks hold a group's pages side by side, whatever their sizes.

    See vLLM's _get_packed_kv_cache_groups.
    """
    buckets: dict[Span, Counter[int]] = defaultdict(Counter)
    for span, page in caches:
        buckets[span][page] += 1
    # Only a bucket with as many pages of each size can be split.
    repeats = {span: max(sizes.values()) for span, sizes in buckets.items() if len(set(sizes.values())) == 1}
    groups = dict.fromkeys(buckets, 1)
    if least := max((count for span, count in repeats.items() if len(buckets[span]) > 1), default=0):
        choices = range(max(repeats.values()), least - 1, -1)
        each = min(choices, key=lambda size: sum(-count % size for count in repeats.values()))
        groups |= {span: ceil(count, each) for span, count in repeats.items()}
    widths = (sum(ceil(count, groups[span]) * page for page, count in sizes.items()) for span, sizes in buckets.items())
    return Pool(max(widths), groups)
