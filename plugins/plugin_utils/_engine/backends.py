"""Which families of a release's kernels vLLM runs on a GB10 for a model, and the back ends that do without one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._releases.fatbin import BLOCK_GEMM, CORE, FLASH_ATTENTION, HADAMARD, MARLIN, OTHER_GEMM
from .._config import speculation
from .._config.flags import Flags
from .._knowledge.families import calls_flash_attention
from .._sizing import cache, overhead, weights
from .._sizing.config import Config, has_compressed_cache, is_bert
from .._sizing.layers import Layer
from . import tasks

NAMES = {
    FLASH_ATTENTION: "FlashAttention 2",
    MARLIN: "Marlin",
    HADAMARD: "Hadamard",
    BLOCK_GEMM: "block FP8",
    OTHER_GEMM: "FP8 and FP4",
    CORE: "core",
}
_TEXT, _ENCODER = "attention-backend", "mm-encoder-attn-backend"
_LEAST_TRITON_HEAD = 32
FLASHINFER_COMPILE_BYTES = 2 << 30  # twice what tests/arm measures, with two compilers at once
_FLASHINFER_HEADS, _LARGEST_XQA_HEAD = (64, 128, 256, 512), 256
_PLAIN_CACHES = ("auto", "float16", "bfloat16", "fp8", "fp8_e4m3", "fp8_e5m2")
_WEIGHT_ONLY = ("awq", "gptq", "auto-round", "auto_round", "inc", "moe_wna16")
# With any other --linear-backend, a layer that it has no kernel for goes back to Marlin.
_LINEAR_WITHOUT_MARLIN = ("conch", "emulation", "exllama", "humming", "triton")


@dataclass(frozen=True)
class Need:
    """A family of kernels that a model needs. One that is not certain only speaks for a release that has the family.

    `detour` has flags that do without the family, and `cure` is what an owner changes to the same end.
    """

    family: str
    purpose: str
    detour: dict[str, str] = field(default_factory=dict)
    cure: str = ""
    is_certain: bool = True


def has_tower(config: Config) -> bool:
    """Return whether images or sound pass an encoder on their way into the prompt."""
    nests = (config.whole, config.section("thinker_config"))
    return any(nest.get(name) for nest in nests for name in ("vision_config", "audio_config"))


def _has_encoder(config: Config) -> bool:
    return has_tower(config) or tasks.transcribes(config)


def _has_own_attention(config: Config) -> bool:
    """Return whether it has MLA or sparse attention, which have back ends of their own."""
    return bool(config.get("kv_lora_rank") or config.get("index_topk"))


def _has_small_heads(config: Config) -> bool:
    return 0 < config.hint("hidden_size") < _LEAST_TRITON_HEAD * config.hint("num_attention_heads")


def _cache_type(given: Flags) -> str:
    return given.value("kv-cache-dtype") or "auto"


def defaults(
    release: Mapping[str, Any], for_encoders: Mapping[str, Any], config: Config, owner: Flags
) -> dict[str, Any]:
    """Return a release's flags, as far as they suit this model and the owner's."""
    found = {**release, **(for_encoders if _has_encoder(config) else {})}
    # Triton reads neither of these caches, and vLLM refuses a back end that is named twice.
    special = _cache_type(owner).startswith(("nvfp4", "turboquant")) or "backend" in owner.mapping("attention-config")
    if special or _has_own_attention(config):
        found.pop(_TEXT, None)
    elif _TEXT in found and is_bert(config) and _has_small_heads(config):
        found[_TEXT] = "flex_attention"
    return found


def sees_images(config: Config, given: Flags) -> bool:
    is_allowed = overhead.allows_media(given.mapping("limit-mm-per-prompt"), "image")
    return bool(config.section("vision_config")) and is_allowed and not given.switch("language-model-only")


def is_sparse(config: Config) -> bool:
    return bool(config.get("index_topk")) or has_compressed_cache(config)


def has_plain_attention(config: Config, layers: Sequence[Layer], given: Flags) -> bool:
    """Return whether --attention-backend chooses its kernels, and Triton's can be those."""
    attentions = [layer.attention for layer in layers if layer.attention]
    is_plain = bool(attentions) and not is_sparse(config) and not any(one.latent for one in attentions)
    is_readable = cache.kv_dtype(config, _cache_type(given)) in _PLAIN_CACHES
    return is_plain and is_readable and "backend" not in given.mapping("attention-config")


def can_take_flashinfer(config: Config, layers: Sequence[Layer], given: Flags) -> bool:
    return (
        has_plain_attention(config, layers, given)
        and all(layer.attention.width / 2 in _FLASHINFER_HEADS for layer in layers if layer.attention)
        and given.value("dtype") not in ("float", "float32")
        # Its mask is causal, and the tokens of these models' images look both ways.
        and not (overhead.has_unchunked_media(config) and sees_images(config, given))
    )


def is_usual_for_flashinfer(config: Config, layers: Sequence[Layer]) -> bool:
    """Return whether it takes FlashInfer's tested kernels: causal, with no window, sink or cap on the logits."""
    is_unusual = config.get("attn_logit_softcapping") or config.get("alibi") or config.whole.get("canvas_length")
    attentions = {layer.attention for layer in layers if layer.attention}
    return not is_unusual and all(one.kind == "full" and one.width / 2 <= _LARGEST_XQA_HEAD for one in attentions)


def needs(config: Config, given: Flags) -> list[Need]:
    found = [Need(CORE, "all its layers"), *_attention(config, given), *_marlin(config, given)]
    if config.section("quantization_config").get("transform_config"):
        found.append(Need(HADAMARD, "the transforms of its weights"))
    return found


def gemms(model: Config, draft: Config, given: Flags) -> set[str]:
    """Return which of CUTLASS's matrix products a model and its draft may take."""
    if given.value("quantization") and not weights.quantization(model):  # vLLM quantizes it as it loads
        return {BLOCK_GEMM, OTHER_GEMM}
    found = set()
    for config in (model, draft):
        if weights.fp8_block(config):
            found.add(BLOCK_GEMM)
        elif weights.quantization(config) and not _weight_only(config)[0]:
            found.add(OTHER_GEMM)
    return found


def possible_needs(config: Config, draft: Config, given: Flags, env: Mapping[str, str | None]) -> Iterator[Need]:
    """Yield what vLLM may take besides. It falls back to Marlin for most formats that a GB10 has no kernel for."""
    online = (given.value("quantization") or "fp8").lower()
    words = [*given.words(), *(f"{name}={value}" for name, value in env.items() if value not in (None, "0"))]
    purposes = {
        "its quantized weights": not _has_native_kernels(config) or not online.startswith(("fp8", "modelopt")),
        "its quantized draft": not _has_native_kernels(draft),
        "a flag or variable that names them": any("marlin" in word.lower() for word in words),
    }
    yield from (Need(MARLIN, purpose, is_certain=False) for purpose, holds in purposes.items() if holds)
    if calls_flash_attention(config.architecture):
        yield Need(FLASH_ATTENTION, "images and sound", is_certain=False)


def _has_native_kernels(config: Config) -> bool:
    """Return whether it is plain, or has both weights and activations in FP8, INT8 or NVFP4."""
    if schemes := weights.groups(config):
        return all(map(_is_native_scheme, schemes))
    outer = config.part("quantization_config")
    algorithm = outer.word("quant_algo") or outer.part("quantization").word("quant_algo")
    return weights.quantization(config) in ("", "fp8") or algorithm in ("FP8", "NVFP4")


def _is_native_scheme(group: Config) -> bool:
    """Return whether a scheme is FP8, INT8 or NVFP4 throughout. Groups of 32 are those of MXFP4 and MXFP8."""
    own, bits = group.part("weights"), group.part("input_activations").hint("num_bits")
    is_format = bits == 8 or (bits, own.word("type")) == (4, "float")
    return is_format and own.hint("num_bits") == bits and own.hint("group_size") != 32


def _is_flash(backend: Any) -> bool:
    return str(backend or "auto").lower() in ("auto", "flash_attn")


def _attention(config: Config, given: Flags) -> Iterator[Need]:
    def cure(what: str) -> str:
        return f"set {what} to triton_attn in {given.setting}"

    backend, stored = given.value(_TEXT) or given.mapping("attention-config").get("backend"), _cache_type(given)
    if _has_own_attention(config):
        if not config.get("index_topk"):
            yield Need(FLASH_ATTENTION, "the prefill of MLA")
    elif stored.startswith("turboquant"):
        yield Need(FLASH_ATTENTION, f"a {stored} cache", cure="choose another KV cache type")
    elif _is_flash(backend) and (backend or not stored.startswith(("fp8", "nvfp4"))):
        yield Need(FLASH_ATTENTION, "attention", cure=cure(f"--{_TEXT}"))
    if _has_encoder(config) and not given.switch("language-model-only") and _is_flash(given.value(_ENCODER)):
        yield Need(FLASH_ATTENTION, "images and sound", cure=cure(f"--{_ENCODER}"))
    draft = speculation.of(given)
    if (
        speculation.picks_own_attention(draft)
        and draft.get("attention_backend")
        and _is_flash(draft["attention_backend"])
    ):
        yield Need(FLASH_ATTENTION, "the draft's attention", cure=cure("the draft's attention_backend"))


def _weight_only(config: Config) -> tuple[str, str]:
    """Return the back ends, for linear layers and for experts, that can take the place of Marlin.

    Marlin multiplies quantized weights by plain activations.
    """
    section, method = config.part("quantization_config"), weights.quantization(config)
    schemes = [group.section("weights") for group in weights.groups(config) if not group.get("input_activations")]
    if method in _WEIGHT_ONLY:
        schemes = [{"type": "int", "num_bits": section.hint("bits") or 4}]
    if schemes and all((scheme.get("type"), scheme.get("num_bits")) == ("int", 4) for scheme in schemes):
        return "triton", "triton"
    algorithm = section.word("quant_algo")
    if schemes or "A16" in algorithm or algorithm == "MIXED_PRECISION":
        return "humming", "humming"
    return "", "triton" if method == "mxfp4" else "humming" if config.get("expert_dtype") == "fp4" else ""


def _marlin(config: Config, given: Flags) -> Iterator[Need]:
    linear, experts = _weight_only(config)
    asked = {flag: (given.value(flag) or "auto").lower() for flag in ("linear-backend", "moe-backend")}
    uses = {
        "linear-backend": linear if asked["linear-backend"] not in _LINEAR_WITHOUT_MARLIN else "",
        "moe-backend": experts if config.get("num_experts") and asked["moe-backend"] == "auto" else "",
    }
    for flag, instead in uses.items():
        if asked[flag] == "marlin":
            yield Need(MARLIN, f"--{flag} marlin", cure=f"remove {given.removal(flag)}")
        elif instead:
            detour = {} if flag in given else {flag: instead}
            yield Need(MARLIN, "its quantized weights", detour, f"set --{flag} to {instead} in {given.setting}")
