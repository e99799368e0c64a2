"""Values of the batch, the sequences and the cache that vLLM refuses for a model, most of them after loading it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._core.errors import Finding
from .._config.flags import Flags
from .._knowledge.releases import Version
from .._sizing import cache, fit
from .._sizing.config import Config, has_compressed_cache
from . import command_line, workload
from .workload import BATCH


def findings(
    name: str, config: Config, given: Flags, work: fit.Workload, nodes: Sequence[fit.Node], release: Version
) -> Iterator[Finding]:
    yield from _of_batch(name, config, given, work, release)
    yield from _of_sequences(name, given, nodes)
    if has_compressed_cache(config):
        yield from _of_compressed_cache(name, given, work)


def _of_batch(name: str, config: Config, given: Flags, work: fit.Workload, release: Version) -> Iterator[Finding]:
    batch, sequences = work.options.batch_tokens, command_line.number(given, "max-num-seqs")
    has, fix = f"--{BATCH} is {batch}", f"Set --{BATCH} to {max(work.least_batch, sequences)} or more."
    if (item := workload.whole_item(config, given)) > batch:
        evidence = f"An image or a video takes up to {item} tokens, which {name} needs in one batch, and {has}."
        yield Finding("multimodal-batch-small", "error", evidence, f"{fix} For text alone, add --language-model-only.")
    elif (block := workload.whole_block(work, release)) > batch:
        evidence = f"With prefix caching, this vLLM needs a block of {name}, {block} tokens, in one batch, and {has}."
        yield Finding("flag-refused", "error", evidence, fix)
    elif not given.switch("enable-chunked-prefill", True) and work.tokens > batch:
        evidence = f"Without chunked prefill, vLLM needs a request of {work.tokens} tokens in one batch, and {has}."
        yield Finding("flag-refused", "error", evidence, fix)
    elif sequences > batch and BATCH in given:
        yield Finding("flag-refused", "error", f"vLLM needs a token for each of {sequences} sequences, and {has}.", fix)


def _of_sequences(name: str, given: Flags, nodes: Sequence[fit.Node]) -> Iterator[Finding]:
    """Yield a finding if the owner asks for more sequences than blocks. The plan lowers vLLM's default itself."""
    asked, sized = command_line.number(given, "max-num-seqs"), [node for node in nodes if node.sequence_bytes]
    if not sized or fit.worst(nodes).verdict == "cannot":
        return
    node = min(sized, key=lambda each: each.blocks)
    if asked > node.blocks:
        count = f"{node.blocks} to {node.most_blocks}" if node.most_blocks > node.blocks else node.blocks
        evidence = (
            f"With CUDA graphs, each sequence of {name} holds a block of the KV cache. There will be {count} blocks, "
            f"and --max-num-seqs is {asked}."
        )
        fix = f"Set --max-num-seqs to {node.blocks} or less, or leave it to the plan."
        yield Finding(
            "mamba-cache-blocks", "error" if asked > node.most_blocks else "warning", evidence, fix, node.host
        )


def _of_compressed_cache(name: str, given: Flags, work: fit.Workload) -> Iterator[Finding]:
    if not work.options.kv_dtype.startswith("fp8"):
        evidence = f"On a GB10, vLLM keeps the KV cache of {name} only in FP8, and refuses {work.options.kv_dtype}."
        yield Finding("flag-refused", "error", evidence, "Set the KV cache's type to fp8.")
    if (block := command_line.number(given, "block-size")) % cache.COMPRESSED_BLOCK:
        evidence = f"The kernels of {name} read blocks of {cache.COMPRESSED_BLOCK} tokens, and --block-size is {block}."
        yield Finding("flag-refused", "error", evidence, f"Set --block-size to {cache.COMPRESSED_BLOCK}.")
