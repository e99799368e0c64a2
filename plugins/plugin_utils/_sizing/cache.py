"""The KV cache that one rank needs for one request, by vLLM's own page rounding and grouping.

vLLM keeps one pool of equal blocks. Layers that hold the same tokens form groups of equal size, and a block is
one page for each layer of a group. See v1/core/kv_cache_utils.py, which is kv_cache_planning.py in the locked releases.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...module_utils._core.errors import SparkError
from . import compressed, pool
from .config import Config
from .layers import Attention, Layer
from .pool import Pool, Span, ceil

_KV_BYTES = {"fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1, "fp8_ds_mla": 1, "float16": 2, "bfloat16": 2, "nvfp4": 9 / 16}
_SPARSE_MLA_BYTES = {"fp8": 656, "fp8_e4m3": 656, "fp8_ds_mla": 656, "nvfp4_ds_mla": 352}
KV_DTYPES = ("auto", *_KV_BYTES, "nvfp4_ds_mla")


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
    """`auto` follows a checkpoint that was calibrated for a quantized cache."""
    if asked != "auto":
        return asked
    if compressed.applies(config):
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
    """Tokens a block. A hybrid's grow until an attention page can hold a state."""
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
    return pool.sliding(block, attention.window, options.in_flight_tokens)


def _packed_pages(attention: Attention, options: Options) -> Iterator[tuple[Span, int]]:
    if attention.kind != "compressed":
        yield _span(attention, compressed.BLOCK, options), compressed.BLOCK * _token_bytes(attention, options)
        return
    if not options.kv_dtype.startswith("fp8") or options.kv_dtype not in _KV_BYTES:
        raise SparkError(f"The size of a {options.kv_dtype} KV cache is unknown for this model. Known: auto, fp8.")
    sizes = attention.width, attention.rope, attention.index_width, attention.window, attention.ratio
    for span, page in compressed.pages(*sizes, options.in_flight_tokens):
        yield span if options.windows else Span(span.block), page


def pool_of(layers: Sequence[Layer], options: Options) -> Pool:
    attentions = Counter(layer.attention for layer in layers if layer.attention)
    if any(attention.kind == "compressed" for attention in attentions):
        return compressed.packed(page for one in attentions.elements() for page in _packed_pages(one, options))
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
