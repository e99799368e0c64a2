"""Findings about memory, each with the settings that would fit."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils._core.findings import Finding
from .._core.wording import any_of
from .._settings.flags import SETTING
from .._sizing import fit
from .._sizing.fit import GIB, Node, Workload
from . import split

MOST_NODES = 16
# Memory left to the host: below the first it is warned of, and below the second refused.
SAFE_HEADROOM, _LEAST_HEADROOM = 10 * GIB, 4 * GIB
_UTILIZATIONS = (0.8, 0.85, 0.9)
_BATCHES = (16384, 8192, 4096, 2048)
_SHORTEST_CONTEXT = 1024


def gib(size: float) -> str:
    return f"{size / GIB:.{1 if size >= GIB or size <= 0 else 2}f}"


def overrulable(finding: Finding, overruled: bool) -> Finding:
    if finding.severity != "error":
        return finding
    if overruled:
        return replace(finding, severity="warning", evidence=f"{finding.evidence} spark_ignore_fit overrules this.")
    return replace(finding, fix=f"{finding.fix} To try it anyway, set spark_ignore_fit=true.")


def of_fit(name: str, work: Workload, nodes: Sequence[Node], valid: Collection[int]) -> Iterator[Finding]:
    node = fit.worst(nodes)
    if node.verdict not in ("tight", "cannot"):
        return
    if node.room <= 0 or node.budget > node.total:
        evidence = (
            f"{name} needs {gib(node.weights)} GiB for weights on this node and about {gib(node.overhead)} GiB of "
            f"overhead, so its KV cache has no room in {gib(min(node.budget, node.total))} GiB."
        )
    else:
        evidence = (
            f"{name} needs {gib(node.need)} GiB of KV cache for {work.tokens} tokens, and about {gib(node.room)} GiB "
            f"will be free. The longest context is about {min(each.longest for each in nodes)} tokens."
        )
    fix = any_of(list(_remedies(work, nodes, valid)) or ["choose a smaller or quantized model"])
    if node.verdict == "cannot":
        yield Finding("kv-cache-too-small", "error", evidence, fix, node.host)
    else:
        evidence += " Overhead varies between starts, so this one may fail after loading."
        yield Finding("kv-cache-tight", "warning", evidence, fix, node.host)


def of_headroom(nodes: Sequence[Node], others: Mapping[str, Mapping[str, int]]) -> Iterator[Finding]:
    """`others` has what else may take each host's memory: monitoring, and the caches that vLLM's flags size."""
    node = min(nodes, key=lambda each: each.total - each.budget - sum(others[each.host].values()))
    taken = {name: size for name, size in others[node.host].items() if size}
    capped = sum(taken.values())
    left = max(node.total - node.budget - capped, 0)
    if node.budget <= node.total and left < SAFE_HEADROOM:
        safe = min(max(int(20 * (1 - (SAFE_HEADROOM + capped) / node.total)), 1) / 20, _UTILIZATIONS[-1])
        beside = "".join(f", beside {gib(size)} GiB for {name}" for name, size in taken.items())
        caches = [
            f"lower {name} in {SETTING}" for name, size in taken.items() if name.startswith("--") and size > 2 * GIB
        ]
        yield Finding(
            "uma-host-wedge",
            "error" if left < _LEAST_HEADROOM else "warning",
            f"vLLM would take {gib(node.budget)} of {gib(node.total)} GiB and leave {gib(left)} GiB to the host"
            f"{beside}. CPU and GPU share this memory, and a host that runs out of it freezes.",
            any_of([*caches, f"set spark_gpu_memory_utilization={safe} or less"]),
            node.host,
        )


def _remedies(work: Workload, nodes: Sequence[Node], valid: Collection[int]) -> Iterator[str]:
    """Changes of which each is enough by itself."""
    totals = {node.host: node.total for node in nodes}

    def fits(other: Workload, memory: dict[str, int] = totals) -> bool:
        return fit.worst(fit.assess(other, memory, 0)).verdict in ("fits", "unknown")

    for count in range(len(nodes) + 1, MOST_NODES + 1) if work.replicas == 1 else ():
        if fits(
            work.split(*split.automatic(count, valid)), dict.fromkeys(map(str, range(count)), min(totals.values()))
        ):
            yield "add a follower" if count == len(nodes) + 1 else f"add {count - len(nodes)} followers"
            break
    safe = min(node.safe for node in nodes)
    if safe >= _SHORTEST_CONTEXT:
        step = 1 << (safe.bit_length() - 3)
        yield f"set spark_max_model_len={safe // step * step}"
    if work.options.kv_dtype == "auto" and fits(replace(work, options=replace(work.options, kv_dtype="fp8"))):
        yield "set spark_kv_cache_dtype=fp8"
    for utilization in _UTILIZATIONS:
        if utilization > work.utilization and fits(replace(work, utilization=utilization)):
            yield f"set spark_gpu_memory_utilization={utilization}"
            break
    for batch in _BATCHES:
        if work.least_batch <= batch < work.options.batch_tokens and fits(work.batched(batch)):
            yield f"set --max-num-batched-tokens to {batch}"
            break
    if work.profile and work.profile.fast_loader and fits(work.loaded(fast=False)):
        yield "set --load-format to safetensors"
    if work.kv_bytes and (need := max(node.need for node in nodes)) >= work.kv_bytes:
        yield f"raise the cache's fixed size to {need // GIB + 1} GiB"
