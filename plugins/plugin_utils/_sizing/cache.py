"""The KV cache that one rank needs for one request, by vLLM's own page rounding and grouping.

vLLM keeps one pool of equal blocks. Layers that hold the same tokens form groups of equal size, and a block is
one page for each layer of a group. See v1/core/kv_cache_utils.py, which is kv_cache_planning.py from 0.35.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._core.errors import SparkError
from .config import Config
from .layers import Attention, Layer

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


def kv_dtype(config: Config, asked: str) -> str:
    """`auto` follows a checkpoint that was calibrated for a quantized cache."""
    if asked != "auto":
        return asked
    outer = config.section("quantization_config")
    quantization = outer.get("quantization") or outer
    scheme = quantization.get("kv_cache_scheme") or quantization.get("kv_cache_quant_algo")
    if isinstance(scheme, dict):
        scheme = "fp8" if scheme.get("num_bits") == 8 else None
    return "fp8" if str(scheme).lower() == "fp8" else "auto"


def _ceil(count: int, size: int) -> int:
    return -(-count // size)


def _token_bytes(attention: Attention, options: Options) -> int:
    if attention.index_bytes and options.kv_dtype in _SPARSE_MLA_BYTES:
        return _SPARSE_MLA_BYTES[options.kv_dtype] + attention.index_bytes
    if options.kv_dtype != "auto" and options.kv_dtype not in _KV_BYTES:
        raise SparkError(
            f"The size of a {options.kv_dtype} KV cache is unknown for this model. Known: {', '.join(KV_DTYPES)}."
        )
    element = _KV_BYTES.get(options.kv_dtype, options.element)
    return int(max(1, attention.kv_heads // options.ranks) * attention.width * element) + attention.index_bytes


def _state_bytes(layers: Sequence[Layer], options: Options) -> int:
    states = {layer.state for layer in layers if layer.state}
    return max((state.size(options.ranks, options.element, options.speculative_tokens) for state in states), default=0)


def block_size(layers: Sequence[Layer], options: Options) -> int:
    """Tokens a block. A hybrid's grow until an attention page can hold a state."""
    attentions = {layer.attention for layer in layers if layer.attention}
    state = _state_bytes(layers, options)
    if not (state and attentions):
        return options.block_size
    step = max(options.block_size, 128 if any(attention.latent for attention in attentions) else 0)
    return step * _ceil(state, step * max(_token_bytes(attention, options) for attention in attentions))


def _blocks(kind: str, window: int, block: int, tokens: int, options: Options) -> int:
    if kind == "sliding":
        return _ceil(min(window - 1 + options.in_flight_tokens, tokens), block) + 1
    if kind == "cross":
        return _ceil(options.batch_tokens, block)
    if kind == "chunked":
        return _ceil(min(window + options.in_flight_tokens, tokens), block)
    return _ceil(tokens, block)


def request_bytes(layers: Sequence[Layer], tokens: int, options: Options) -> int:
    size, count = request_blocks(layers, tokens, options)
    return size * count


def request_blocks(layers: Sequence[Layer], tokens: int, options: Options) -> tuple[int, int]:
    """The bytes of a block of the pool, and how many of them one request holds."""
    block = block_size(layers, options)
    caches: Counter[tuple[str, int, int]] = Counter()
    for attention, count in Counter(layer.attention for layer in layers if layer.attention).items():
        kind, window = (attention.kind, attention.window) if options.windows or not attention.window else ("full", 0)
        caches[kind, window, block * _token_bytes(attention, options)] += count
    states = sum(layer.state is not None for layer in layers)
    reaches = {(kind, window) for kind, window, _ in caches}
    if not states and len(reaches) <= 1:
        size = sum(count * page for (_, _, page), count in caches.items())
        return size, sum(_blocks(kind, window, block, tokens, options) for kind, window in reaches)

    largest = max((page for _, _, page in caches), default=_state_bytes(layers, options))
    # A smaller page takes more tokens where they fill it exactly, and is padded otherwise.
    buckets = [
        (count, _blocks(kind, window, block * (1 if largest % page else largest // page), tokens, options))
        for (kind, window, page), count in caches.items()
    ]
    if states:
        buckets.append((states, 1 + options.prefix_caching + options.speculative_tokens))
    fewest, most = min(count for count, _ in buckets), max(count for count, _ in buckets)
    group = most if most < fewest * 1.5 else fewest
    return group * largest, sum(_ceil(count, group) * blocks for count, blocks in buckets)


def longest_request(layers: Sequence[Layer], room: int, limit: int, options: Options) -> int:
    """The most tokens, up to `limit`, whose cache fits in `room` bytes."""
    return bisect_right(range(1, limit + 1), room, key=lambda tokens: request_bytes(layers, tokens, options))
