"""What vLLM takes on a Spark besides weights and KV cache, cause by cause.

At a start vLLM runs the vision encoder, one full batch and the sampler. It charges all memory that has gone since
it began, and the highest of those peaks. See determine_available_memory in v1/worker/gpu_worker.py.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .config import Config
from .layers import Layer

GIB = 2**30


@dataclass(frozen=True)
class Overhead:
    least: int
    usual: int
    most: int
    # The usual bytes of each cause.
    parts: Mapping[str, int] = field(default_factory=dict)


CPU = Overhead(GIB, 2 * GIB, 3 * GIB)
# The least, usual and most GiB, from logged starts. The CUDA context and the libraries count, and since a Spark has
# one memory, so does what the compilers leave behind at a first start. That is less without a sampler to compile.
_RUNTIME, _POOLING_RUNTIME = (0, 2.5, 6), (0, 2, 5)
_FAST_LOADER = (0, 4.4, 5.7)
# How far what follows from the tensors' shapes may be off, with the kernels that are chosen.
_SHAPE_ERROR = (0.5, 1, 1.25)
_GRAPH_BYTES, _LARGEST_GRAPH = 1.2 * GIB, 512
# Bytes for each logit: the sampler sorts and masks copies in float32, and prompt logprobs make fewer.
_SAMPLED, _SCORED, _SCORED_ROWS = 24, 16, 1024
_PATCHES_A_TOKEN = 4
# The largest image of Qwen's processors. No config.json says what a processor allows.
_ASSUMED_TOKENS = 16384
_MLA_CONTEXT = 65536
_INDEX_LOGITS = GIB // 2
_FLASHINFER_WORKSPACE, _FLASHINFER_BYTES = 394 << 20, 16  # the least, and for each element of the batch's queries


@dataclass(frozen=True)
class Profile:
    """All that the overhead follows from, besides the split, the batch and the context."""

    config: Config = field(default_factory=lambda: Config({}, {}))
    sequences: int = 256
    generates: bool = True
    graphs: bool = True
    # Whether a graph holds attention and recurrent layers too.
    full_graphs: bool = True
    # --limit-mm-per-prompt
    media_limits: Mapping[str, Any] = field(default_factory=dict)
    draft_taps: int = 0
    speculative_tokens: int = 0
    fast_loader: bool = False
    # From 0.34 the cache is sized after a warm-up, which also computes a prompt's logprobs.
    extensible: bool = False
    flashinfer: bool = False


def estimate(
    profile: Profile, layers: Sequence[Layer], *, ranks: int, batch: int, tokens: int, element: int
) -> Overhead:
    config, distinct = profile.config, set(layers)
    vocabulary, hidden = config.hint("vocab_size") * profile.generates, config.hint("hidden_size")
    sequences = min(profile.sequences, batch)
    forward = element * (batch * _forward_width(config, distinct, ranks) + _mla_context(config, ranks, tokens))
    forward += _SCORED * min(_SCORED_ROWS, batch) * vocabulary * profile.extensible
    encoder = element * _profiled_media_tokens(config, profile.media_limits, batch) * _encoder_width(config)
    captured = min(2 * sequences * (1 + profile.speculative_tokens), _LARGEST_GRAPH) / _LARGEST_GRAPH
    attention = _index_bytes(config, distinct, tokens) + _flashinfer_bytes(distinct, ranks, batch) * profile.flashinfer
    shaped = {
        "activations": max(forward, encoder, _SAMPLED * sequences * vocabulary),
        "workspaces": element * batch * _expert_width(config, ranks) + attention,
        # A model that only prefills has no graphs for decoding.
        "graphs": _GRAPH_BYTES * captured * profile.graphs / (1 if profile.generates else 2),
        # The outputs that it reads, and their concatenation.
        "draft": element * batch * 2 * profile.draft_taps * hidden,
    }
    logged: dict[str, Sequence[float]] = {"runtime": _RUNTIME if profile.generates else _POOLING_RUNTIME}
    if profile.fast_loader:
        logged["loader"] = _FAST_LOADER
    ranges = {name: [int(gib * GIB) for gib in sizes] for name, sizes in logged.items()}
    ranges |= {name: [int(size * factor) for factor in _SHAPE_ERROR] for name, size in shaped.items() if size}
    least, usual, most = map(sum, zip(*ranges.values(), strict=True))
    return Overhead(least, usual, most, {name: sizes[1] for name, sizes in ranges.items()})


def _forward_width(config: Config, layers: set[Layer], ranks: int) -> int:
    """Return a token's live elements in the widest layer: copies of the residual, and a rank's projections."""
    is_dense = not config.hint("num_experts") or config.hint("first_k_dense_replace")
    widths = [3 * config.hint("intermediate_size") if is_dense else 0]
    for layer in layers:
        if attention := layer.attention:
            # Queries and outputs. A latent is as wide as each of them, and any other width is a key and a value.
            widths.append((attention.heads * (1 + attention.latent) + attention.kv_heads) * attention.width)
        if state := layer.state:
            widths.append(2 * (state.conv_width + 2 * state.inner_size))
    return 4 * config.hint("hidden_size") * (config.hint("hc_mult") or 1) + max(widths) // ranks


def _expert_width(config: Config, ranks: int) -> int:
    """Return a token's elements in the two workspaces of fused_moe, which are kept once they are made."""
    hidden = config.hint("moe_latent_size") or config.hint("hidden_size")
    size = (config.hint("moe_intermediate_size") or config.hint("intermediate_size")) // ranks
    chosen = config.hint("num_experts_per_tok") if config.hint("num_experts") else 0
    return chosen * (max(size, hidden) + max(2 * size, hidden))


def _flashinfer_bytes(layers: set[Layer], ranks: int, batch: int) -> int:
    """Return FlashInfer's workspaces, for prefill and for decoding. See _get_workspace_buffer in its back end."""
    queries = max((one.attention.heads * one.attention.width // 2 for one in layers if one.attention), default=0)
    return _FLASHINFER_WORKSPACE + max(_FLASHINFER_WORKSPACE, _FLASHINFER_BYTES * batch * queries // ranks)


def _encoder_width(config: Config) -> int:
    vision = config.part("vision_config")
    hidden = vision.hint("hidden_size")
    return _PATCHES_A_TOKEN * (6 * hidden + 2 * (vision.hint("intermediate_size") or 4 * hidden))


def _mla_context(config: Config, ranks: int, tokens: int) -> int:
    """Return the elements of the keys and values into which a prefill expands a stretch of the latent cache."""
    if not config.hint("kv_lora_rank"):
        return 0
    width = config.hint("num_attention_heads") // ranks * (config.hint("qk_nope_head_dim") + config.hint("v_head_dim"))
    return min(8 * tokens, _MLA_CONTEXT) * width


def _index_bytes(config: Config, layers: set[Layer], tokens: int) -> int:
    """Return the bytes in which sparse attention gathers and scores an index. See get_max_prefill_buffer_size."""
    if not config.hint("index_topk"):
        return 0
    ratio = min((layer.attention.ratio for layer in layers if layer.attention and layer.attention.ratio), default=1)
    return _INDEX_LOGITS + (40 if tokens <= 2**18 else 16) * tokens * 132 // ratio


def has_unchunked_media(config: Config) -> bool:
    """Return whether an image's tokens attend to each other both ways, so that all must be in one batch."""
    is_listed = config.outer.type_facts.unchunked_media or config.outer.get("is_mm_prefix_lm") is True
    return is_listed or config.word("use_bidirectional_attention") == "vision"


def largest_media_item(config: Config, limits: Mapping[str, Any]) -> int:
    """Return the tokens of the largest image or video, or 0 if unknown. `limits` is --limit-mm-per-prompt."""
    vision, whole = config.part("vision_config"), config.outer
    image = vision.hint("default_output_length") or whole.hint("mm_tokens_per_image") or vision.hint("num_image_tokens")
    facts = whole.type_facts
    frames = min(Config({}, limits).part("video").hint("num_frames") or facts.video_frames, facts.video_frames)
    sizes = {"image": image, "video": frames * facts.frame_tokens}
    return int(max(size * allows_media(limits, name) for name, size in sizes.items()))


def _profiled_media_tokens(config: Config, limits: Mapping[str, Any], batch: int) -> int:
    """Return the tokens that the vision encoder gets at a start: a batch of the largest items, and at least one."""
    if not config.section("vision_config") or not (allows_media(limits, "image") or allows_media(limits, "video")):
        return 0
    return max(largest_media_item(config, limits) or _ASSUMED_TOKENS, batch)


def allows_media(limits: Mapping[str, Any], name: str) -> bool:
    """Return whether --limit-mm-per-prompt lets a prompt have any of this kind, such as `image`."""
    limit = limits.get(name)
    return (limit.get("count") if isinstance(limit, Mapping) else limit) != 0
