"""What each layer of a model caches, and which layers a speculative draft adds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from ...module_utils._core.errors import SparkError
from .._knowledge import families
from .config import Config, dtype_bytes, has_compressed_cache, is_whisper

Kind = Literal["full", "sliding", "chunked", "state", "both", "none"]

MOST_LAYERS = 2048
_KINDS_BY_NAME: dict[str, Kind] = {
    **dict.fromkeys(("full_attention", "attention", "global_attention", "deepseek_sparse_attention", "*"), "full"),
    **dict.fromkeys(("sliding_attention", "local_attention"), "sliding"),
    **dict.fromkeys(("linear_attention", "mamba", "mamba2", "conv", "M"), "state"),
    **dict.fromkeys(("mlp", "moe", "-", "E"), "none"),
    "chunked_attention": "chunked",
    "hybrid": "both",
}
_RECURRENT_FIELD = re.compile(r"mamba|ssm|linear_(attn|num|conv)|lru_|state_size|rwkv|recurren")

# The compressor's window and block, by ratio. At 4 its windows overlap, which doubles its state.
COMPRESSORS = {4: (8, 4), 128: (128, 8)}

# What is assumed of a draft's attention.
_HEAD, _KV_HEADS = 128, 8
# By method, for a draft whose config.json is not at hand: the most layers of published drafts, and how many of the
# model's layers it reads. Any other draft may have as many layers as the model, and reads none.
_USUAL_DRAFTS = {"dflash": (8, 5), "dspark": (8, 5), "eagle": (1, 1), "eagle3": (1, 3)}


@dataclass(frozen=True)
class State:
    """The fixed state that a Mamba, linear-attention or convolution layer keeps for each sequence.

    The sizes count elements, for the whole layer. The shapes are those of vLLM's mamba_utils.py.
    """

    recurrent: int
    conv_width: int
    conv_kernel: int
    # Counts that tensor parallelism must divide.
    heads: tuple[int, ...]
    inner_size: int
    # None follows the model's own precision.
    recurrent_bytes: int | None
    # Part of the convolution that every rank holds whole.
    conv_shared: int = 0

    def size(self, ranks: int, element: int, speculative_tokens: int = 0) -> int:
        conv = (self.conv_width // ranks + self.conv_shared) * (self.conv_kernel - 1 + speculative_tokens)
        return conv * element + self.recurrent // ranks * (self.recurrent_bytes or element)


@dataclass(frozen=True)
class Attention:
    """A layer's attention.

    `width` counts the elements that one KV head keeps for a token: a key and a value, or MLA's latent.
    """

    kind: str
    heads: int
    kv_heads: int
    width: int
    window: int = 0
    latent: bool = False
    # Bytes a token for the index of sparse attention, which is FP8 whatever the cache's type.
    index_bytes: int = 0
    # Only for the kind `compressed`: the tokens of an entry, and the sizes of the rotary part and of the index.
    ratio: int = 0
    rope: int = 0
    index_width: int = 0
    is_draft: bool = False


@dataclass(frozen=True)
class Layer:
    attention: Attention | None = None
    state: State | None = None


@dataclass(frozen=True)
class Draft:
    layers: Sequence[Layer] = ()
    # The served model's layers whose output it reads, for every token of a batch.
    taps: int = 0
    is_estimate: bool = False


def _state(config: Config) -> State:
    if config.get("linear_num_value_heads"):
        return _gated_delta(config)
    if config.section("linear_attn_config"):
        return _kimi_delta(config, config.part("linear_attn_config"))
    if config.get("short_conv_kernel_size"):
        return _kimi_delta(config, config)
    if config.get("conv_L_cache"):
        width = config.number("conv_dim", config.number("hidden_size"))
        return State(0, width, config.number("conv_L_cache"), (width,), width, None)
    if config.get("state_size"):
        return _mamba(config)
    if not config.get("attn_type_list") and config.get("model_type") != "minimax":
        config.unknown("it has recurrent layers whose state it does not describe")
    heads, size = config.number("num_attention_heads"), config.number("head_dim")
    return State(heads * size * size, 0, 1, (heads,), heads * size, None)


def _precision(config: Config) -> int | None:
    return dtype_bytes(config.get("mamba_ssm_cache_dtype"), 0) or None


def _gated_delta(config: Config) -> State:
    key_heads, key_size = config.number("linear_num_key_heads"), config.number("linear_key_head_dim")
    value_heads = config.number("linear_num_value_heads")
    inner = value_heads * config.number("linear_value_head_dim")
    width = 2 * key_heads * key_size + inner
    kernel = config.number("linear_conv_kernel_dim")
    return State(inner * key_size, width, kernel, (key_heads, value_heads), inner, _precision(config))


def _kimi_delta(config: Config, linear: Config) -> State:
    heads, size = linear.number("num_attention_heads"), linear.number("head_dim")
    kernel = linear.number("short_conv_kernel_size", 4)
    return State(heads * size * size, 3 * heads * size, kernel, (heads,), heads * size, _precision(config) or 4)


def _mamba(config: Config) -> State:
    state, kernel = config.number("state_size"), config.number("conv_kernel")
    heads = config.hint("mamba_n_heads") or (config.hint("num_heads") if config.get("model_type") == "mamba2" else 0)
    inner = config.hint("mamba_d_ssm") or heads * config.hint("mamba_d_head")
    inner = inner or config.number("mamba_expand") * config.number("hidden_size")
    if not heads:
        # The first Mamba has no heads, and convolves only its input.
        return State(inner * state, inner, kernel, (inner,), inner, _precision(config))
    groups = config.number("mamba_n_groups", 1)
    if groups == 1:
        return State(inner * state, inner, kernel, (heads,), inner, _precision(config), conv_shared=2 * state)
    return State(inner * state, inner + 2 * groups * state, kernel, (heads, groups), inner, _precision(config))


def layer_kinds(config: Config) -> list[Kind]:
    if config.type_facts.cache == "unknown":
        config.unknown("its cache is of a kind that is not modelled")
    for field in families.unknown_fields():
        if config.get(field):
            config.unknown(f"its {field} describes a cache that is not modelled")
    named = config.sequence("layer_types") or config.sequence("hybrid_override_pattern")
    if config.get("block_configs") and not named:
        config.unknown("its block_configs give each layer an attention of its own")
    count = _depth(config, "num_hidden_layers", len(named) or None)
    kinds = (
        _named_kinds(config, named, count) if named else _hybrid_kinds(config, count) or _attention_kinds(config, count)
    )
    # The last layers of Gemma 3n and the small Gemma 4 read the cache of earlier ones.
    own = max(count - config.hint("num_kv_shared_layers"), 1)
    return [kind if index < own else "none" for index, kind in enumerate(kinds)]


def _depth(config: Config, name: str, default: int | None = None) -> int:
    count = config.number(name, default)
    if count > MOST_LAYERS:
        config.unknown(f"it has {count} layers, and the limit is {MOST_LAYERS}")
    return count


def _named_kinds(config: Config, named: list[str], count: int) -> list[Kind]:
    if len(named) < count:
        config.unknown(f"it names the kind of {len(named)} of its {count} layers")
    if strange := sorted({str(name) for name in named} - set(_KINDS_BY_NAME)):
        config.unknown(f"it has layers of kind {strange[0][:40]}")
    kinds = [_KINDS_BY_NAME[name] for name in named[:count]]
    return kinds if _has_window(config) else ["full" if kind == "sliding" else kind for kind in kinds]


def _hybrid_kinds(config: Config, count: int) -> list[Kind]:
    """Return the layers' kinds in a model with recurrent state, or [] if no field tells of such state."""
    layers = range(count)
    if config.type_facts.cache == "both":
        return ["both"] * count
    if config.type_facts.cache == "state":
        return ["state"] * count
    if interval := config.hint("full_attention_interval"):
        full = list(layers[interval - 1 :: interval])
    elif group := config.hint("layer_group_size"):
        full = [index for index in layers if (index + 1) % group == 0 or index >= count // group * group]
    elif period := config.hint("attn_layer_period"):
        full = list(layers[config.hint("attn_layer_offset") :: period])
    elif numbers := config.part("linear_attn_config").counts("full_attn_layers"):
        full = [number - 1 for number in numbers]
    elif types := config.sequence("attn_type_list"):
        full = [index for index, softmax in enumerate(types) if softmax]
    else:
        full = config.sequence("attn_layer_indices") or config.sequence("full_attn_idxs")
    if full:
        return ["full" if index in full else "state" for index in layers]
    for field, value in config.text.items():
        if value and _RECURRENT_FIELD.search(str(field)):
            config.unknown(f"it has {field}, but does not say which layers are recurrent")
    return []


def _has_window(config: Config) -> bool:
    return bool(config.get("sliding_window")) and config.get("use_sliding_window") is not False


def _attention_kinds(config: Config, count: int) -> list[Kind]:
    layers = range(count)
    if config.get("attention_chunk_size"):
        interval = config.number("no_rope_layer_interval", 4)
        rope = config.sequence("no_rope_layers") or [(index + 1) % interval for index in layers]
        return ["chunked" if rope[index % len(rope)] else "full" for index in layers]
    if not _has_window(config):
        return ["full"] * count
    pattern = config.get("sliding_window_pattern")
    if pattern and isinstance(pattern, str):
        return ["sliding" if pattern[index % len(pattern)] == "L" else "full" for index in layers]
    if pattern:
        return ["sliding" if (index + 1) % config.number("sliding_window_pattern") else "full" for index in layers]
    return ["sliding" if index >= config.hint("max_window_layers") else "full" for index in layers]


def _compress_ratios(config: Config, count: int) -> list[int]:
    """Return each layer's ratio of compression, which is 0 for a window alone."""
    rates = config.part("compress_rates")
    found = config.sequence("compress_ratios")
    if not found and rates.text:
        found = [rates.hint(str(kind)) for kind in config.sequence("layer_types")]
    if len(found) < count:
        config.unknown(f"it gives the compress_ratios of {len(found)} of its {count} layers")
    if strange := [ratio for ratio in found[:count] if ratio not in (0, 1, *COMPRESSORS)]:
        config.unknown(f"it has {str(strange[0])[:40]} among its compress_ratios")
    return [int(ratio) if ratio in COMPRESSORS else 0 for ratio in found[:count]]


def read(config: Config) -> list[Layer]:
    """Return what each layer caches. Raise SparkError for an architecture whose cache is unknown."""
    if is_whisper(config):
        return _whisper(config)
    if has_compressed_cache(config):
        return _compressed(config)
    each = layer_kinds(config)
    if set(each) == {"none"}:
        config.unknown("none of its layers has a cache")
    state = _state(config) if {"state", "both"} & set(each) else None
    own_fields = {key.lstrip("0") or "0": own.text for key, own in config.part("per_layer_config").parts().items()}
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
    """Return two layers for each of the decoder's, which caches the text and, apart from it, the encoder's output."""
    heads, count = config.number("decoder_attention_heads"), _depth(config, "decoder_layers")
    width = 2 * config.number("hidden_size") // heads
    return [Layer(Attention(kind, heads, heads, width)) for kind in ("full", "cross")] * count


def _compressed(config: Config) -> list[Layer]:
    heads, size, window = map(config.number, ("num_attention_heads", "head_dim", "sliding_window"))
    rope, index = config.number("qk_rope_head_dim"), config.number("index_head_dim")
    plain = Attention("compressed", heads, 1, size, window, latent=True, rope=rope, index_width=index)
    ratios = _compress_ratios(config, _depth(config, "num_hidden_layers"))
    return [Layer(replace(plain, ratio=ratio)) for ratio in ratios]


def _attention(config: Config, kind: str) -> Attention:
    # Step 3.5 gives one kind of layer more heads.
    other = config.part("attention_other_setting")
    if other.word("attention_type") == f"{kind}_attention":
        config = config.overlaid(other.text)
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


def read_draft(method: str, own: Config, target: Config, target_layers: Sequence[Layer]) -> Draft:
    """Return what a draft caches. `own` is its config, which is empty if it is part of the model or was not staged."""
    attentions = [layer.attention for layer in target_layers if layer.attention]
    drafter = target if "mtp" in method and not own.text else own.outer
    if not attentions or drafter.type_facts.draft_shares_cache:
        return Draft()
    usual_layers, usual_taps = _USUAL_DRAFTS.get(method, (0, 0))
    taps = len(own.items("aux_hidden_state_layer_ids") or own.part("dflash_config").items("target_layer_ids"))
    taps = min(taps, MOST_LAYERS) or usual_taps
    if "mtp" in method:
        return Draft(_draft_layers(_next_token_layers(target, attentions[-1], len(target_layers))))
    if method == "dspark" and has_compressed_cache(own if own.text else target):
        count = min(target.hint("n_mtp_layers") or 3, MOST_LAYERS)
        return Draft(_draft_layers([replace(attentions[-1], ratio=0)] * count), taps)
    with suppress(SparkError):
        found = [Layer(one.attention and replace(one.attention, is_draft=True), one.state) for one in read(own)]
        # Compressed caches are packed in a way that is known only beside their like.
        if has_compressed_cache(target) or not has_compressed_cache(own):
            return Draft(found, taps)
    # A draft is trained for its model, and keeps about as much for a token in a layer.
    like = max(attentions, key=lambda one: one.kv_heads * one.width)
    kv_heads = _KV_HEADS if like.latent else max(like.kv_heads * like.width // (2 * _HEAD), 1)
    guess = Attention("full", like.heads, kv_heads, 2 * _HEAD)
    return Draft(_draft_layers([guess] * (usual_layers or len(attentions))), taps, is_estimate=True)


def _next_token_layers(target: Config, last: Attention, depth: int) -> list[Attention]:
    """Return the MTP layers' attention. A config may name their kinds after those of the model's own layers."""
    count = min(target.hint("num_nextn_predict_layers") or 1, MOST_LAYERS)
    if len(target.items("layer_types")) >= depth + count:
        with suppress(SparkError):
            more = read(target.overlaid({"num_hidden_layers": depth + count}))[depth:]
            return [layer.attention for layer in more if layer.attention]
    return [replace(last, ratio=0)] * count


def _draft_layers(attentions: Sequence[Attention]) -> list[Layer]:
    return [Layer(replace(attention, is_draft=True)) for attention in attentions]
