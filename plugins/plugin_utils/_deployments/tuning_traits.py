"""What the tuner knows of a deployment, and the traits of it that tuning.yml asks for."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from ...module_utils._core.errors import SparkError
from ...module_utils._releases.fatbin import MARLIN
from ...module_utils._schema.tuning import Goal
from .._config import speculation
from .._config.flags import Flags
from .._engine import backends
from .._knowledge import catalog, releases
from .._knowledge.families import has_attention_sinks
from .._sizing import cache, layers, weights
from .._sizing.config import Config, is_encoder, is_whisper

# The first that was read. Its model runner V2 is the default wherever there is Triton.
_FIRST_RECENT = (0, 32)
_LARGEST_FINE_GRAPH = 32


@dataclass(frozen=True)
class Situation:
    """`given` is the untuned command line. `version` is empty for a build that names none."""

    config: Config
    given: Flags
    version: str
    gpu: bool
    nodes: int
    tensor_sizes: list[int]
    chooses_executor: bool
    has_mtp: bool
    has_draft: bool
    goal: Goal
    concurrency: int
    lossy: bool

    @property
    def is_recent(self) -> bool:
        return not (release := releases.version(self.version)) or release >= _FIRST_RECENT

    @property
    def has_runner_v2(self) -> bool:
        return self.gpu and self.is_recent


def method(given: Flags) -> str:
    """Of speculation, with one name for those that vLLM runs alike. Empty without speculation."""
    if not (draft := speculation.of(given)):
        return ""
    name = speculation.method(draft, Config({}, {}))
    return "mtp" if "mtp" in name else name.removesuffix("_gpu")


def graph_mode(given: Flags) -> str:
    return str(given.mapping("compilation-config").get("cudagraph_mode") or "").upper()


def backend(given: Flags, flag: str) -> str:
    return (given.value(flag) or "auto").lower().replace("-", "_")


def traits(situation: Situation) -> dict[str, bool]:
    config, given = situation.config, situation.given
    wheel = catalog.nearest(situation.version) if situation.version else None
    return {
        "gpu": situation.gpu,
        "recent": situation.is_recent,
        "runner-v2": situation.has_runner_v2,
        "lossy": situation.lossy,
        "small-batches": situation.concurrency <= _LARGEST_FINE_GRAPH,
        "free-executor": situation.nodes > 1 and situation.chooses_executor,
        "marlin": not (wheel and MARLIN in wheel.refused(catalog.SPARK_DRIVER)),
        "fine-prefixes": bool(wheel and "prefix-match-unit" in wheel.flags)
        and given.switch("enable-prefix-caching", True),
        "expert-parallel": given.switch("enable-expert-parallel"),
        **_of_speculation(situation),
        **_of_attention(config, given),
        **_of_experts(config, given),
        **_of_graphs(situation),
    }


def _of_speculation(situation: Situation) -> dict[str, bool]:
    config, planned = situation.config, method(situation.given)
    has_draft = situation.has_draft or planned not in ("", "mtp", "ngram", "suffix")
    is_seq2seq = is_whisper(config) or bool(config.get("is_encoder_decoder"))
    return {
        "decoder": not (is_seq2seq or is_encoder(config) or config.whole.get("canvas_length")),
        "speculates": bool(planned),
        "staged-draft": situation.has_draft,
        "draft": has_draft,
        "dflash": planned == "dflash",
        "mtp": (situation.has_mtp or planned == "mtp") and not has_draft,
    }


def _of_attention(config: Config, given: Flags) -> dict[str, bool]:
    found: list[layers.Layer] = []
    with suppress(SparkError):
        found = layers.read(config)
    stored = cache.kv_dtype(config, given.value("kv-cache-dtype") or "auto")
    is_dense = any(layer.attention for layer in found) and not backends.is_sparse(config)
    return {
        # A model whose layers are unknown may have them.
        "state-layers": not found or any(layer.state for layer in found),
        "plain-attention": backends.has_plain_attention(config, found, given),
        "flashinfer-attention": backends.can_take_flashinfer(config, found, given),
        "triton-attention": backend(given, "attention-backend") == "triton_attn",
        "sinks": has_attention_sinks(config.architecture),
        "wide-cache": is_dense and stored in ("auto", "float16", "bfloat16"),
    }


def _of_experts(config: Config, given: Flags) -> dict[str, bool]:
    kind = _expert_weights(config) if config.get("num_experts") else ""
    return {
        "experts": bool(config.get("num_experts")),
        # LoRA has back ends of its own.
        "free-experts": not given.switch("enable-lora") and "moe_backend" not in given.mapping("kernel-config"),
        "unclamped-experts": not config.get("swiglu_limit"),
        **{f"{name}-experts": kind == name for name in ("plain", "fp8", "nvfp4", "nvfp4a16")},
    }


def _expert_weights(config: Config) -> str:
    """Empty for a format that has one usable back end on a GB10, or that the config does not name."""
    if not weights.quantization(config):
        return "plain"
    outer = config.part("quantization_config")
    section = outer.part("quantization") if outer.section("quantization") else outer
    named = [part for name, part in section.part("quantized_layers").parts().items() if "expert" in name]
    algorithms = {part.word("quant_algo") for part in named or [section]}
    if any("NVFP4" in name for name in algorithms):
        return "nvfp4a16" if any("A16" in name for name in algorithms) else "nvfp4"
    for group in weights.groups(config):
        scheme = group.part("weights")
        if (scheme.word("type"), scheme.hint("num_bits"), scheme.hint("group_size")) == ("float", 4, 16):
            return "nvfp4" if group.get("input_activations") else "nvfp4a16"
    is_fp8 = weights.quantization(config) == "fp8" or weights.fp8_block(config)
    return "fp8" if is_fp8 and config.get("expert_dtype") != "fp4" else ""


def _of_graphs(situation: Situation) -> dict[str, bool]:
    given = situation.given
    is_eager, compilation = given.switch("enforce-eager"), given.mapping("compilation-config")
    has_level = any(flag.name.startswith(("-O", "optimization-level")) for flag in given.flags)
    is_compiled = not is_eager and not has_level and str(compilation.get("mode", "")).upper() not in ("0", "NONE")
    return {
        "eager-recipe": is_eager and given.origin("enforce-eager") == "recipe",
        "fewer-graphs": is_compiled and graph_mode(given) in ("NONE", "PIECEWISE"),
        "usual-graphs": is_compiled and graph_mode(given) in ("", "FULL_AND_PIECEWISE"),
        "own-graph-sizes": "cudagraph-capture-sizes" in given or "cudagraph_capture_sizes" in compilation,
        "performance-mode": "performance-mode" in given,
    }
