"""The sizing's view of a command line, and the flags and variables that follow from the sizing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._core.errors import SparkError
from .._cluster.models import ModelPlan
from .._config import speculation, values
from .._config.flags import Flags
from .._knowledge import catalog, releases
from .._knowledge.releases import Version
from .._sizing import cache, fit, overhead, weights
from .._sizing import config as configs
from .._sizing.config import Config, context_limits, dtype_bytes, is_encoder
from .._sizing.layers import Draft, Layer, read_draft
from .._sizing.overhead import Profile
from . import command_line

# vLLM's defaults on a GB10. The first is a CPU's too.
BATCH_TOKENS, SEQUENCES = 2048, 256
BATCH = "max-num-batched-tokens"
_CPU_BLOCK = 128
_CPU_REQUESTS = 4
_LAST_WITHOUT_HYBRID_PREFIX_CACHING = (0, 19)
_FIRST_WITH_BLOCKS_OVER_A_BATCH = (0, 32)
# The first that was read. Some before it may do the same.
_FIRST_TO_BATCH_A_WHOLE_VIDEO = _FIRST_WITH_FP8_SPARSE_MLA = (0, 33)
_FIRST_EXTENSIBLE = (0, 34)
_FIRST_WITH_MIXED_GROUPS = (0, 35)
_OLD_BLOCK = 16
_MOST_DRAFTED = 1024


def leaves_context_to_vllm(given: Flags) -> bool:
    return str(given.value("max-model-len")).lower() in ("-1", "auto")


def build(
    config: Config,
    layers: Sequence[Layer],
    model: ModelPlan,
    given: Flags,
    split: tuple[int, int],
    version: str,
    *,
    generates: bool,
) -> fit.Workload:
    (ranks, stages), release, wheel = split, releases.version(version), catalog.nearest(version)
    element = dtype_bytes(given.value("dtype"), 2)
    asked, draft = speculation.of(given), Draft()
    if speculation.has_layers(asked):
        own = configs.read(model.draft_config)
        draft = read_draft(speculation.method(asked, own), own, config, layers)
    drafted = values.integer("num_speculative_tokens", asked.get("num_speculative_tokens") or 0, 0, _MOST_DRAFTED)
    old = () < release[:2] <= _LAST_WITHOUT_HYBRID_PREFIX_CACHING
    batch = command_line.number(given, BATCH, BATCH_TOKENS)
    options = cache.Options(
        ranks=ranks,
        kv_dtype=_kv_dtype(config, layers, given, release),
        element=element,
        in_flight_tokens=(stages + given.switch("async-scheduling", True)) * batch,
        batch_tokens=batch,
        block_size=command_line.number(given, "block-size", wheel.block_size if wheel else _OLD_BLOCK),
        prefix_caching=given.switch("enable-prefix-caching", not old),
        speculative_tokens=drafted,
        windows=not given.switch("disable-hybrid-kv-cache-manager"),
        mixed_groups=release >= _FIRST_WITH_MIXED_GROUPS,
    )
    profile = Profile(
        config=config,
        sequences=command_line.number(given, "max-num-seqs", SEQUENCES),
        generates=generates,
        graphs=_graph_mode(given) != "NONE",
        full_graphs="FULL" in _graph_mode(given),
        media_limits=_media_limits(given),
        draft_taps=draft.taps,
        speculative_tokens=drafted,
        fast_loader=given.value("load-format") == "instanttensor",
        extensible=given.switch("enable-extensible-kv-cache", release >= _FIRST_EXTENSIBLE),
        flashinfer=(given.value("attention-backend") or "").lower() == "flashinfer",
    )
    # vLLM passes over a checkpoint's MTP weights, unless it drafts with them. The bound is for a stand-in's config.
    of_mtp = min(weights.mtp_file_bytes(config, layers, model.mtp), model.weight_bytes // 4)
    loaded, draft_bytes = _loaded(config, given, model.weight_bytes - of_mtp, element), model.draft_bytes
    if speculation.is_mtp(asked) and not draft_bytes:
        # The embedding table is on the first stage, so a later one needs a copy.
        table = element * config.hint("hidden_size") * config.hint("vocab_size") * (stages > 1)
        draft_bytes = _loaded(config, given, of_mtp, element) + table
    declared = context_limits(config)[0]
    work = fit.Workload(
        layers=layers,
        weight_bytes=loaded + draft_bytes,
        tokens=min(declared, values.MOST_TOKENS) if leaves_context_to_vllm(given) else _tokens(given, declared),
        options=options,
        stages=stages,
        utilization=_utilization(given),
        profile=profile,
        growth=1 if weights.quantization(config) in ("", "mxfp4") else weights.MOST_GROWTH,
        kv_bytes=command_line.number(given, "kv-cache-memory-bytes"),
        replicas=command_line.number(given, "data-parallel-size", 1),
        draft=draft,
        draft_bytes=draft_bytes,
    )
    return _with_batch(work, config, given, release)


def _loaded(config: Config, given: Flags, file_bytes: int, element: int) -> int:
    is_converted = not weights.quantization(config) and str(given.value("quantization")).startswith("fp8")
    return weights.loaded_bytes(config, file_bytes, element) // (element if is_converted else 1)


def _graph_mode(given: Flags) -> str:
    if given.switch("enforce-eager"):
        return "NONE"
    return str(given.mapping("compilation-config").get("cudagraph_mode") or "FULL_AND_PIECEWISE").upper()


def whole_item(config: Config, given: Flags) -> int:
    """The tokens of an image or a video that must fit in one batch, or 0."""
    is_whole = overhead.has_unchunked_media(config) or given.switch("disable-chunked-mm-input")
    return overhead.largest_media_item(config, _media_limits(given)) if is_whole else 0


def whole_block(work: fit.Workload, release: Version) -> int:
    """The tokens of a hybrid's block, if that must fit in one batch, or 0."""
    is_whole = work.options.prefix_caching and release < _FIRST_WITH_BLOCKS_OVER_A_BATCH
    return cache.block_size(work.layers, work.options) if is_whole and any(one.state for one in work.layers) else 0


def _with_batch(work: fit.Workload, config: Config, given: Flags, release: Version) -> fit.Workload:
    """With the batch that vLLM takes by itself, or else a larger one that it can start with."""
    item, is_chunked = (
        whole_item(config, given),
        given.switch("enable-chunked-prefill", not is_encoder(config)),
    )
    work = replace(work, least_batch=max(item, whole_block(work, release), 0 if is_chunked else work.tokens))
    if BATCH in given:
        return work
    own = BATCH_TOKENS if is_chunked else max(BATCH_TOKENS, work.tokens)
    if item and overhead.has_unchunked_media(config) and release >= _FIRST_TO_BATCH_A_WHOLE_VIDEO:
        own = max(own, overhead.largest_media_item(config, {}))
    # vLLM cuts its default down to what all sequences together can hold.
    if work.least_batch > min(own, command_line.number(given, "max-num-seqs", SEQUENCES) * work.tokens or own):
        return replace(work.batched(max(1 << (work.least_batch - 1).bit_length(), BATCH_TOKENS)), sets_batch=True)
    # The least cache of cross-attention grows with the batch, whose default differs between GPUs.
    has_cross = any(layer.attention and layer.attention.kind == "cross" for layer in work.layers)
    return replace(work.batched(own), sets_batch=has_cross)


def _media_limits(given: Flags) -> dict[str, Any]:
    return {"image": 0, "video": 0} if given.switch("language-model-only") else given.mapping("limit-mm-per-prompt")


def _kv_dtype(config: Config, layers: Sequence[Layer], given: Flags, release: Version) -> str:
    """A GB10's back end for sparse MLA has one layout."""
    chosen = cache.kv_dtype(config, given.value("kv-cache-dtype") or "auto")
    is_sparse = any(layer.attention and layer.attention.index_bytes for layer in layers)
    return "fp8_ds_mla" if chosen == "auto" and is_sparse and release >= _FIRST_WITH_FP8_SPARSE_MLA else chosen


def on_cpu(work: fit.Workload, owner: Flags, env: Mapping[str, str | None]) -> fit.Workload:
    """The CPU backend would claim the whole utilization of the host's memory, so give it a cache of fixed size."""
    options = replace(work.options, block_size=command_line.number(owner, "block-size", _CPU_BLOCK))
    size = work.kv_bytes
    if space := env.get("VLLM_CPU_KVCACHE_SPACE"):
        size = values.integer("VLLM_CPU_KVCACHE_SPACE in vllm_serve_env", space, 1) * fit.GIB
    elif not size and "gpu-memory-utilization" not in owner:
        need = cache.request_bytes([*work.layers, *work.draft.layers], work.tokens, options)
        size = (min(_CPU_REQUESTS * need, need + 4 * fit.GIB) // fit.GIB + 1) * fit.GIB
    return replace(work, options=options, profile=None, kv_bytes=size)


def _tokens(given: Flags, declared: int) -> int:
    tokens = command_line.number(given, "max-model-len", declared)
    fix = f"Set {given.variables['max_model_len']}."
    if not tokens:
        raise SparkError(f"The model's config.json names no context length. {fix}")
    if tokens > values.MOST_TOKENS and "max-model-len" not in given:
        raise SparkError(f"The model's config.json names a context of {tokens} tokens. {fix}")
    return values.tokens("The context length", tokens)


def _utilization(given: Flags) -> float:
    name, typed = f"--gpu-memory-utilization in {given.setting}", given.value("gpu-memory-utilization")
    if typed is None:
        raise SparkError(f"{name} is removed. vLLM would then take all of the memory and freeze the host. Keep it.")
    return values.fraction(name, values.number(name, typed))


_FAST_LOADER_HEADROOM = 16 * fit.GIB
# One rank can tune kernels for over half an hour at a first start, while the others wait in a collective.
_COLLECTIVE_SECONDS = 3600
_TIMEOUTS_SINCE = {"distributed-timeout-seconds": (0, 19), "cpu-distributed-timeout-seconds": (0, 32)}
_FIRST_TO_LOAD_A_DRAFT_ALONE = (0, 35)


def derived_flags(
    work: fit.Workload, nodes: Sequence[fit.Node], release: Version, gpu: bool, eager: bool
) -> dict[str, Any]:
    found: dict[str, Any] = {"tensor-parallel-size": work.options.ranks}
    if work.stages > 1:
        found["pipeline-parallel-size"] = work.stages
    if work.kv_bytes:
        found["kv-cache-memory-bytes"] = work.kv_bytes
    if gpu and len(nodes) > 1:
        found.update({flag: _COLLECTIVE_SECONDS for flag, since in _TIMEOUTS_SINCE.items() if release >= since})
    if work.sets_batch:
        found[BATCH] = work.options.batch_tokens
    if any(layer.attention and layer.attention.kind == "compressed" for layer in work.layers):
        # The locked releases choose these by themselves, and earlier ones insist on them.
        found.update({"kv-cache-dtype": "fp8", "block-size": cache.COMPRESSED_BLOCK})
    if gpu and not eager and any(layer.state for layer in work.layers):
        # A CUDA graph needs a state block for each sequence, and vLLM finds too few only after loading.
        blocks = min((node.blocks for node in nodes if node.blocks), default=SEQUENCES)
        if blocks < min(SEQUENCES, work.options.batch_tokens):
            found["max-num-seqs"] = 1 << (blocks.bit_length() - 1)
    return found


def fast_loader_hangs(work: fit.Workload, given: Flags, release: Version) -> bool:
    """Only the last stage loads a draft, and instanttensor waits there for all ranks."""
    return (
        work.stages > 1 and speculation.loads_weights(speculation.of(given)) and release < _FIRST_TO_LOAD_A_DRAFT_ALONE
    )


def can_load_fast(config: Config, model: ModelPlan, work: fit.Workload, totals: dict[str, int]) -> bool:
    """Decided by total memory, not by what is free now, so that a rerun plans the same command."""
    if not model.safetensors or weights.quantization(config) == "bitsandbytes":
        return False
    return all(
        node.verdict == "fits" and node.total - node.budget >= _FAST_LOADER_HEADROOM
        for node in fit.assess(work.loaded(fast=True), totals, 0)
    )


def derived_env(config: Config) -> dict[str, str]:
    # vLLM would ask NVIDIA's server whether it may decode with XQA, though a GB10 compiles that kernel itself.
    found = {"VLLM_HAS_FLASHINFER_CUBIN": "1"}
    # DeepGEMM has refused block FP8's scales on SM12x, and vLLM's recipes for those GPUs turn it off.
    # Sparse attention has no kernels without it.
    if weights.fp8_block(config) and not config.get("index_topk"):
        found["VLLM_USE_DEEP_GEMM"] = "0"
    return found
