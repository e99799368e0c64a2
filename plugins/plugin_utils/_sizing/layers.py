"""What each layer of a model caches."""

from __future__ import annotations

from dataclasses import dataclass, replace

from . import encoders, kinds, states
from .config import Config
from .states import State


@dataclass(frozen=True)
class Attention:
    """`width` counts the elements that one KV head keeps for a token: a key and a value, or MLA's latent."""

    kind: str
    heads: int
    kv_heads: int
    width: int
    window: int = 0
    latent: bool = False
    # Bytes a token for the index of sparse attention, which is FP8 whatever the cache's type.
    index_bytes: int = 0


@dataclass(frozen=True)
class Layer:
    attention: Attention | None = None
    state: State | None = None


def read(config: Config) -> list[Layer]:
    """Raises SparkError for an architecture whose cache is unknown."""
    if encoders.is_whisper(config):
        return _whisper(config)
    each = kinds.read(config)
    if set(each) == {"none"}:
        config.unknown("none of its layers has a cache")
    state = states.read(config) if {"state", "both"} & set(each) else None
    own_fields = {str(key).lstrip("0") or "0": value for key, value in config.section("per_layer_config").items()}
    shares_index = {index for index, kind in enumerate(config.sequence("indexer_types")) if kind == "shared"}
    layers = []
    for index, kind in enumerate(each):
        attention = None
        if kind not in ("state", "none"):
            attention = _attention(config.overlaid(own_fields.get(str(index), {})), "full" if kind == "both" else kind)
            if index in shares_index:
                attention = replace(attention, index_bytes=0)
        layers.append(Layer(attention, state if kind in ("state", "both") else None))
    return layers


def _whisper(config: Config) -> list[Layer]:
    """Each layer of the decoder caches the text, and apart from it the encoder's output."""
    heads, count = config.number("decoder_attention_heads"), config.number("decoder_layers")
    if count > kinds.MOST_LAYERS:
        config.unknown(f"it has {count} layers, and the limit is {kinds.MOST_LAYERS}")
    width = 2 * config.number("hidden_size") // heads
    return [Layer(Attention(kind, heads, heads, width)) for kind in ("full", "cross")] * count


def _attention(config: Config, kind: str) -> Attention:
    heads = config.number("num_attention_heads")
    window = 0 if kind == "full" else config.number("sliding_window" if kind == "sliding" else "attention_chunk_size")
    if config.get("kv_lora_rank"):
        index = config.hint("index_head_dim")
        width = config.number("kv_lora_rank") + config.number("qk_rope_head_dim", 0)
        # The index has one float32 scale for 128 elements.
        return Attention(kind, heads, 1, width, window, latent=True, index_bytes=index + index // 128 * 4)
    one_head = config.get("multi_query") and not config.get("new_decoder_architecture")
    kv_heads = 1 if one_head else config.number("num_key_value_heads", heads)
    size = config.number("head_dim", 0) or config.number("hidden_size") // heads
    if kind == "full":
        size = config.number("global_head_dim", size)
        if config.get("attention_k_eq_v") is not False:
            kv_heads = config.number("num_global_key_value_heads", kv_heads)
    if not size:
        config.unknown("it has more heads than hidden_size")
    return Attention(kind, heads, kv_heads, size + config.number("v_head_dim", size), window)
