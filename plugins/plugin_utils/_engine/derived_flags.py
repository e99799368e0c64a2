"""The flags and variables that follow from the sizing, and without which a start would fail or crawl."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._models.plan import ModelPlan
from .._settings.flags import Flags
from .._sizing import compressed, fit, weights
from .._sizing.config import Config
from . import speculation
from .releases import Version
from .workload import BATCH, SEQUENCES

_FAST_LOADER_HEADROOM = 16 * fit.GIB
# One rank can tune kernels for over half an hour at a first start, while the others wait in a collective.
_COLLECTIVE_SECONDS = 3600
_TIMEOUTS_SINCE = {"distributed-timeout-seconds": (0, 19), "cpu-distributed-timeout-seconds": (0, 32)}
_FIRST_TO_LOAD_A_DRAFT_ALONE = (0, 35)


def flags(work: fit.Workload, nodes: Sequence[fit.Node], release: Version, gpu: bool, eager: bool) -> dict[str, Any]:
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
        found.update({"kv-cache-dtype": "fp8", "block-size": compressed.BLOCK})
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


def environment(config: Config) -> dict[str, str]:
    # vLLM would ask NVIDIA's server whether it may decode with XQA, though a GB10 compiles that kernel itself.
    found = {"VLLM_HAS_FLASHINFER_CUBIN": "1"}
    # DeepGEMM has refused block FP8's scales on SM12x, and vLLM's recipes for those GPUs turn it off.
    # Sparse attention has no kernels without it.
    if weights.fp8_block(config) and not config.get("index_topk"):
        found["VLLM_USE_DEEP_GEMM"] = "0"
    return found
