"""The sizing's view of a command line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils._core.errors import SparkError
from .._build import catalog
from .._models.plan import ModelPlan
from .._settings import values
from .._settings.flags import SETTING, Flags
from .._sizing import cache, fit, weights
from .._sizing.config import Config, context_limits, dtype_bytes
from .._sizing.layers import Layer
from . import choices, releases, speculation

# vLLM's default on a GB10 and on a CPU.
BATCH_TOKENS = 2048
_CPU_BLOCK = 128
_CPU_REQUESTS = 4
_LAST_WITHOUT_HYBRID_PREFIX_CACHING = (0, 19)
_OLD_BLOCK = 16


def leaves_context_to_vllm(given: Flags) -> bool:
    return str(given.value("max-model-len")).lower() in ("-1", "auto")


def build(
    config: Config, layers: Sequence[Layer], model: ModelPlan, given: Flags, split: tuple[int, int], version: str
) -> fit.Workload:
    ranks, stages = split
    element = dtype_bytes(given.value("dtype"), 2)
    draft, wheel = speculation.of(given), catalog.nearest(version)
    if speculation.has_layers(draft):
        # MTP and EAGLE add one attention layer. A whole draft model adds more, which this does not count.
        layers = [*layers, *[Layer(layer.attention) for layer in layers if layer.attention][-1:]]
    old = () < releases.version(version)[:2] <= _LAST_WITHOUT_HYBRID_PREFIX_CACHING
    batches = stages + given.switch("async-scheduling", True)
    batch = choices.number(given, "max-num-batched-tokens", BATCH_TOKENS)
    options = cache.Options(
        ranks=ranks,
        kv_dtype=cache.kv_dtype(config, given.value("kv-cache-dtype") or "auto"),
        element=element,
        in_flight_tokens=batches * batch,
        batch_tokens=batch,
        block_size=choices.number(given, "block-size", wheel.block_size if wheel else _OLD_BLOCK),
        prefix_caching=given.switch("enable-prefix-caching", not old),
        speculative_tokens=values.integer("num_speculative_tokens", draft.get("num_speculative_tokens") or 0),
        windows=not given.switch("disable-hybrid-kv-cache-manager"),
    )
    loaded = weights.loaded_bytes(config, model.weight_bytes, element)
    if not weights.quantization(config) and str(given.value("quantization")).startswith("fp8"):
        loaded //= element
    declared = context_limits(config)[0]
    return fit.Workload(
        layers=layers,
        weight_bytes=loaded + model.draft_bytes,
        tokens=declared if leaves_context_to_vllm(given) else _tokens(given, declared),
        options=options,
        stages=stages,
        utilization=_utilization(given),
        growth=1 if weights.quantization(config) in ("", "mxfp4") else weights.MOST_GROWTH,
        kv_bytes=choices.number(given, "kv-cache-memory-bytes"),
        replicas=choices.number(given, "data-parallel-size", 1),
    )


def on_cpu(work: fit.Workload, owner: Flags, env: Mapping[str, str | None]) -> fit.Workload:
    """The CPU backend would claim the whole utilization of the host's memory, so give it a cache of fixed size."""
    options = replace(work.options, block_size=choices.number(owner, "block-size", _CPU_BLOCK))
    size = work.kv_bytes
    if space := env.get("VLLM_CPU_KVCACHE_SPACE"):
        size = values.integer("VLLM_CPU_KVCACHE_SPACE in vllm_serve_env", space, 1) * fit.GIB
    elif not size and "gpu-memory-utilization" not in owner:
        need = cache.request_bytes(work.layers, work.tokens, options)
        size = (min(_CPU_REQUESTS * need, need + 4 * fit.GIB) // fit.GIB + 1) * fit.GIB
    return replace(work, options=options, overhead=fit.CPU_OVERHEAD, kv_bytes=size)


def _tokens(given: Flags, declared: int) -> int:
    tokens = choices.number(given, "max-model-len", declared)
    if not tokens:
        raise SparkError("The model's config.json names no context length. Set spark_max_model_len.")
    return values.tokens("The context length", tokens)


def _utilization(given: Flags) -> float:
    name, typed = f"--gpu-memory-utilization in {SETTING}", given.value("gpu-memory-utilization")
    if typed is None:
        raise SparkError(f"{name} is removed. vLLM would then take all of the memory and freeze the host. Keep it.")
    return values.fraction(name, values.number(name, typed))
