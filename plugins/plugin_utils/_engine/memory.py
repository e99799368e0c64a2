"""Whether a model fits in a node's memory: vLLM's budget, its other caches, the remedies and the plan's table."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from ...module_utils._core.errors import Finding
from .._config import flags, values
from .._config.flags import Flags
from .._config.values import VariableNames
from .._core.wording import any_of, text_table
from .._sizing import fit
from .._sizing.config import Config
from .._sizing.fit import GIB, Node, Workload
from .._sizing.overhead import Overhead
from . import backends, command_line

MOST_NODES = 16
# Memory left to the host: below the first it is warned of, and below the second refused.
SAFE_HEADROOM, _LEAST_HEADROOM = 10 * GIB, 4 * GIB
_UTILIZATIONS = (0.8, 0.85, 0.9)
_BATCHES = (16384, 8192, 4096, 2048)
_SHORTEST_CONTEXT = 1024


def in_gib(size: float) -> str:
    return f"{size / GIB:.{1 if size >= GIB or size <= 0 else 2}f}"


def overrulable(finding: Finding, overruled: bool, variables: VariableNames) -> Finding:
    """Return an error as a warning where ignore_fit is set, and otherwise with that as a way out."""
    if finding.severity != "error":
        return finding
    if overruled:
        return replace(
            finding, severity="warning", evidence=f"{finding.evidence} {variables['ignore_fit']} overrules this."
        )
    return replace(finding, fix=f"{finding.fix} To try it anyway, set {variables['ignore_fit']}=true.")


def of_fit(
    name: str, work: Workload, nodes: Sequence[Node], valid: Collection[int], variables: VariableNames
) -> Iterator[Finding]:
    node = fit.worst(nodes)
    if node.verdict not in ("tight", "cannot"):
        return
    if node.room <= 0 or node.budget > node.total:
        evidence = (
            f"{name} needs {in_gib(node.weights)} GiB for weights on this node and about {in_gib(node.overhead)} GiB "
            f"of overhead, so its KV cache has no room in {in_gib(min(node.budget, node.total))} GiB."
        )
    else:
        evidence = (
            f"{name} needs {in_gib(node.need)} GiB of KV cache for {work.tokens} tokens, and about "
            f"{in_gib(node.room)} GiB will be free. "
            f"The longest context is about {min(each.longest for each in nodes)} tokens."
        )
    fix = any_of(list(_remedies(work, nodes, valid, variables)) or ["choose a smaller or quantized model"])
    if node.verdict == "cannot":
        yield Finding("kv-cache-too-small", "error", evidence, fix, node.host)
    else:
        evidence += " Overhead varies between starts, so this one may fail after loading."
        yield Finding("kv-cache-tight", "warning", evidence, fix, node.host)


def of_headroom(
    nodes: Sequence[Node], others: Mapping[str, Mapping[str, int]], variables: VariableNames
) -> Iterator[Finding]:
    """Yield a finding if too little is left to a host. `others` has what monitoring and vLLM's caches take of each."""
    node = min(nodes, key=lambda each: each.total - each.budget - sum(others[each.host].values()))
    taken = {name: size for name, size in others[node.host].items() if size}
    capped = sum(taken.values())
    left = max(node.total - node.budget - capped, 0)
    if node.budget <= node.total and left < SAFE_HEADROOM:
        safe = min(max(int(20 * (1 - (SAFE_HEADROOM + capped) / node.total)), 1) / 20, _UTILIZATIONS[-1])
        beside = "".join(f", beside {in_gib(size)} GiB for {name}" for name, size in taken.items())
        caches = [
            f"lower {name} in {variables['args']}"
            for name, size in taken.items()
            if name.startswith("--") and size > 2 * GIB
        ]
        yield Finding(
            "uma-host-wedge",
            "error" if left < _LEAST_HEADROOM else "warning",
            f"vLLM would take {in_gib(node.budget)} of {in_gib(node.total)} GiB and leave {in_gib(left)} GiB to the "
            f"host{beside}. CPU and GPU share this memory, and a host that runs out of it freezes.",
            any_of([*caches, f"set {variables['gpu_memory_utilization']}={safe} or less"]),
            node.host,
        )


def _remedies(work: Workload, nodes: Sequence[Node], valid: Collection[int], variables: VariableNames) -> Iterator[str]:
    """Yield changes of which each is enough by itself."""
    totals = {node.host: node.total for node in nodes}

    def fits(other: Workload, memory: dict[str, int] = totals) -> bool:
        return fit.worst(fit.assess(other, memory, 0)).verdict in ("fits", "unknown")

    for count in range(len(nodes) + 1, MOST_NODES + 1) if work.replicas == 1 else ():
        if fits(
            work.split(*command_line.automatic_split(count, valid)),
            dict.fromkeys(map(str, range(count)), min(totals.values())),
        ):
            yield "add a follower" if count == len(nodes) + 1 else f"add {count - len(nodes)} followers"
            break
    safe = min(node.safe for node in nodes)
    if safe >= _SHORTEST_CONTEXT:
        step = 1 << (safe.bit_length() - 3)
        yield f"set {variables['max_model_len']}={safe // step * step}"
    if work.options.kv_dtype == "auto" and fits(replace(work, options=replace(work.options, kv_dtype="fp8"))):
        yield f"set {variables['kv_cache_dtype']}=fp8"
    for utilization in _UTILIZATIONS:
        if utilization > work.utilization and fits(replace(work, utilization=utilization)):
            yield f"set {variables['gpu_memory_utilization']}={utilization}"
            break
    for batch in _BATCHES:
        if work.least_batch <= batch < work.options.batch_tokens and fits(work.batched(batch)):
            yield f"set --max-num-batched-tokens to {batch}"
            break
    if work.profile and work.profile.fast_loader and fits(work.loaded(fast=False)):
        yield "set --load-format to safetensors"
    if work.kv_bytes and (need := max(node.need for node in nodes)) >= work.kv_bytes:
        yield f"raise the cache's fixed size to {need // GIB + 1} GiB"


_MEDIA, _OFFLOAD = "mm-processor-cache-gb", "kv-offloading-size"
_USUAL_MEDIA_GIB, _SMALL_MEDIA_GIB = 4, 1


@dataclass(frozen=True)
class HostCaches:
    """Bytes. The first node caches processed images and sound, and each node has its part of an offloaded KV cache."""

    media: int = 0
    offloaded: int = 0

    def of_rank(self, rank: int) -> dict[str, int]:
        """Return those that this rank's node holds, by the flag that sizes each."""
        return {f"--{_MEDIA}": 0 if rank else self.media, f"--{_OFFLOAD}": self.offloaded}

    def __str__(self) -> str:
        parts = {
            "of processed images and sound on the first node": self.media,
            "of offloaded KV cache on each node": self.offloaded,
        }
        return " and ".join(f"{in_gib(size)} GiB {what}" for what, size in parts.items() if size)


def host_caches(config: Config, given: Flags, nodes: int) -> HostCaches:
    # The API's processes and the engine's each have a copy, unless they share one.
    engines = command_line.number(given, "data-parallel-size", 1)
    is_shared = given.value("mm-processor-cache-type") == "shm"
    copies = 1 if is_shared else command_line.number(given, "api-server-count", engines) + engines
    takes_media = backends.has_tower(config) and not given.switch("language-model-only")
    connector = Config({}, given.mapping("kv-transfer-config")).part("kv_connector_extra_config")
    offloaded = _bytes(given, _OFFLOAD, 0) or connector.hint("cpu_bytes_to_use")
    return HostCaches(copies * _bytes(given, _MEDIA, _USUAL_MEDIA_GIB) * takes_media, offloaded // nodes)


def economical(config: Config, given: Flags) -> Flags:
    """Return the command line with a small cache of media, unless that has been given a size."""
    return given.over(flags.parse({_MEDIA: _SMALL_MEDIA_GIB})) if host_caches(config, given, 1).media else given


def is_short(held: HostCaches, nodes: Sequence[Node]) -> bool:
    return nodes[0].total - nodes[0].budget - held.media - held.offloaded < SAFE_HEADROOM


def of_offloading(given: Flags) -> Iterator[Finding]:
    if _bytes(given, "cpu-offload-gb", 0):
        evidence = "--cpu-offload-gb frees nothing on a Spark, whose CPU and GPU share one memory."
        yield Finding("cpu-offload-useless", "warning", evidence, f"Remove it from {given.setting}.")


def _bytes(given: Flags, flag: str, default: float) -> int:
    typed = given.value(flag)
    size = default if typed in (None, "", "None") else values.number(f"--{flag} in {given.setting}", typed)
    return int(max(size, 0) * GIB)


_WIDTH = 32
_MARKS = "#+=-"
_LEGEND = "# weights  + overhead  = one longest request  - more KV cache  . left to the host  ! over"


def bar(node: Node) -> str:
    """Return a bar of the node's whole memory. What is needed beyond vLLM's budget is marked."""
    parts = (node.weights, node.overhead, node.need, max(node.room - node.need, 0))
    edges = [0, *(min(round(_WIDTH * edge / node.total), _WIDTH) for edge in accumulate(parts))]
    cells = "".join(mark * (end - start) for mark, (start, end) in zip(_MARKS, pairwise(edges), strict=True))
    if node.need > node.room:
        allowed = min(int(_WIDTH * node.budget / node.total), len(cells) - 1)
        cells = cells[:allowed].ljust(len(cells), "!")
    return f"[{cells.ljust(_WIDTH, '.')}]"


def overhead_text(overhead: Overhead) -> str:
    named = ", ".join(f"{name} {size / GIB:.1f}" for name, size in overhead.parts.items() if size >= GIB // 10)
    return f"{in_gib(overhead.usual)} GiB, at worst {in_gib(overhead.most)}" + (f": {named}" if named else "")


def table(facts: Sequence[tuple[str, str]], nodes: Sequence[Node]) -> list[str]:
    rows = [("GiB", "total", "budget", "weights", "KV free", "KV need")]
    for node in nodes:
        total, budget, weights, room = map(in_gib, (node.total, node.budget, node.weights, max(node.room, 0)))
        rows.append((node.host, total, budget, weights, room, in_gib(node.need) if node.need or node.safe else "?"))
    width = max(len(row[0]) for row in (*facts, *rows))
    grid = text_table(rows, right=range(1, 6), least=(width, 8, 8, 8, 8, 8), gap=" ")
    return [
        *text_table(facts, least=[width]),
        grid[0],
        *(f"{row}  {bar(node)}" for row, node in zip(grid[1:], nodes, strict=True)),
        _LEGEND,
    ]
