"""What a deployment takes of its nodes' memory, and its command line within that share, tuned or not."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._schema.deployment import Task
from ...module_utils._schema.tuning import Candidate
from .._cluster import fabric_groups
from .._cluster.cluster import Cluster
from .._cluster.fabric import FabricPlan
from .._cluster.models import ModelPlan
from .._cluster.release import ReleasePlan
from .._config import flags
from .._config.flags import Flags
from .._config.settings import ModelSpec
from .._engine import command_line, kernels, release_choice, workload
from .._engine import plan as engine
from .._engine.memory import SAFE_HEADROOM
from .._engine.plan import EnginePlan, Nodes
from .._sizing.fit import GIB

CACHE_STEP = GIB // 4
_CACHE, _UTILIZATION = "kv-cache-memory-bytes", "gpu-memory-utilization"
# A cache that could not be sized gets the first at least, and the second if there is room.
_UNKNOWN_CACHE = 4 * GIB, 16 * GIB
# vLLM's overhead leaves out what its processes hold before it measures. A Spark has one memory for both.
_PROCESSES = 3 * GIB
_REQUESTS, _USUAL_CACHE, _MOST_SPARE = 4, 8 * GIB, 32 * GIB


@dataclass(frozen=True)
class MemoryNeed:
    """Bytes on each node. Beside `fixed`, the KV cache needs `least`, and is worth growing up to `wanted`."""

    fixed: int
    least: int = 0
    wanted: int = 0
    is_possible: bool = True  # with the nodes to itself
    fills_node: bool = False  # with the nodes to itself, it does best to let vLLM measure its cache


@dataclass(frozen=True)
class Sizer:
    """Plans one spec on any of the cluster's hosts. `release` has the flags for its model."""

    cluster: Cluster
    fabric: FabricPlan
    spec: ModelSpec
    release: ReleasePlan
    model: ModelPlan

    def group(self, hosts: Sequence[str]) -> FabricPlan:
        return fabric_groups.of(self.fabric, hosts, self.cluster.settings.spark_transport)

    def engine(self, hosts: Sequence[str], cache: int = 0, fixed: int = 0) -> tuple[EnginePlan, list[Finding]]:
        """Plan its command line on these hosts. With a `cache`, vLLM takes a share of `fixed` and that."""
        with self.spec.naming_errors():
            nodes = Nodes.of(self.cluster, self.group(hosts))
            spec = _with_share(self.spec, cache, fixed, _total(self.cluster, hosts)) if cache else self.spec
            planned, findings = engine.plan(spec, self.model, self.release, nodes)
        return replace(planned, needed_bytes=fixed + cache) if cache else planned, self.spec.about(findings)

    def kernels(self, hosts: Sequence[str]) -> list[Finding]:
        """Return what is found about the kernels that it needs on these hosts."""
        cluster = replace(self.cluster, facts={host: self.cluster.facts[host] for host in hosts})
        demand = release_choice.demand_of(self.spec, self.model, cluster.host_settings(cluster.leader))
        return kernels.plan(cluster, self.spec.release, self.release, demand)[1]

    def need(self, hosts: Sequence[str]) -> MemoryNeed:
        alone, owner = self.engine(hosts)[0], command_line.from_owner(self.spec)
        is_possible = alone.verdict != "cannot"
        if self.cluster.settings.spark_accelerator == "cpu" or not is_possible:  # a CPU's cache is always fixed
            return MemoryNeed(max(node.budget for node in alone.nodes), is_possible=is_possible)
        sequences, generates = command_line.number(owner, "max-num-seqs"), alone.task is Task.GENERATE
        request = max(max(node.need, sequences * node.sequence_bytes) for node in alone.plain_nodes)
        fixed = alone.fixed_bytes + _PROCESSES * generates  # the others need less than the overhead
        if given := command_line.number(owner, _CACHE):
            return MemoryNeed(fixed, given, given, fills_node=True)
        if alone.verdict == "unknown" or workload.leaves_context_to_vllm(owner):
            least, wanted = _UNKNOWN_CACHE
        else:
            least = (request // CACHE_STEP + 2) * CACHE_STEP  # vLLM keeps some blocks for itself
            wanted = min(max(_REQUESTS * least, _USUAL_CACHE), least + _MOST_SPARE) if generates else 2 * least
        if _UTILIZATION in owner:
            left = int(alone.utilization * _total(self.cluster, hosts)) - fixed
            least = wanted = max(least, left // CACHE_STEP * CACHE_STEP)
        return MemoryNeed(fixed, least, wanted, fills_node=generates or _UTILIZATION in owner)


def _total(cluster: Cluster, hosts: Sequence[str]) -> int:
    """Return the least memory of these hosts in whole GiB, since it differs a little from boot to boot."""
    return max(min(cluster.facts[host].system.memory.total for host in hosts) // GIB, 1) * GIB


def _with_share(spec: ModelSpec, cache: int, fixed: int, total: int) -> ModelSpec:
    """Return the spec with a fixed cache. vLLM then measures nothing, but still wants its utilization to be free."""
    share: dict[str, object] = {_CACHE: cache}
    if _UTILIZATION not in command_line.from_owner(spec):
        share[_UTILIZATION] = min(max(math.floor(100 * (fixed + cache) / total), 1), 99) / 100
    return replace(spec, args=spec.args.over(flags.parse(share)))


def flags_of(layer: Candidate) -> Flags:
    """Return its flags in one order, however they were stored, since another would restart a server."""
    return flags.parse(json.loads(json.dumps(layer.flags, sort_keys=True)), "tuned")


class Share:
    """A deployment's hosts and memory. `cache` and `fixed` are as for `Sizer.engine`."""

    def __init__(self, sizer: Sizer, hosts: Sequence[str], cache: int, fixed: int) -> None:
        self._sizer, self._hosts, self._cache, self._fixed = sizer, hosts, cache, fixed
        self.untuned, self.findings = sizer.engine(hosts, cache, fixed)

    def tuned(self, layer: Candidate) -> tuple[EnginePlan, list[Finding]]:
        """Plan the command line under a tuned layer, or raise with the reason why that does not hold."""
        spec, untuned = self._sizer.spec, self.untuned
        imported = replace(spec.imported, args=flags_of(layer).over(spec.imported.args))
        executor = layer.executor if layer.executor and spec.executor == "auto" else spec.executor
        sizer = replace(self._sizer, spec=replace(spec, imported=imported, executor=executor))
        engine, findings = sizer.engine(self._hosts, self._cache, self._fixed)
        if self._cache and (more := engine.fixed_bytes - untuned.fixed_bytes) > 0:
            # vLLM measures nothing beside a fixed cache, so the cache must give way.
            if (taken := math.ceil(more / CACHE_STEP) * CACHE_STEP) >= self._cache:
                raise SparkError("It needs more memory than the model's share has.")
            engine, findings = sizer.engine(self._hosts, self._cache - taken, self._fixed + taken)
            if engine.fixed_bytes - untuned.fixed_bytes > taken or not _has_cache(engine, self._cache - taken):
                raise SparkError("It needs more memory than the model's share has.")
        usual = {(one.id, one.severity) for one in self.findings}
        refused = (one for one in sizer.kernels(self._hosts) if one.id == kernels.KIND)
        news = (one for one in findings if one.severity != "info" and (one.id, one.severity) not in usual)
        if found := next(news, None) or next(refused, None):
            raise SparkError(found.evidence)
        if engine.max_model_len < untuned.max_model_len or engine.verdict not in ("fits", untuned.verdict):
            raise SparkError(f"It leaves too little memory for a context of {untuned.max_model_len} tokens.")
        return engine, findings


def _has_cache(engine: EnginePlan, cache: int) -> bool:
    """Return whether its cache is no larger. One that the owner has sized cannot give way."""
    return command_line.number(flags.from_words(engine.arguments[1:], "plan"), "kv-cache-memory-bytes") <= cache


@dataclass
class Placement:
    """A deployment on its hosts.

    `cache` is that of its fixed share, or 0 if it has the nodes to itself. `why` explains hosts that we chose.
    """

    name: str
    sizer: Sizer
    hosts: list[str]
    need: MemoryNeed
    why: str = ""
    cache: int = 0
    is_sharing: bool = False
    tuned: Candidate | None = None

    def share(self, cache: int) -> Share:
        return Share(self.sizer, self.hosts, cache, self.need.fixed)

    def engine(self, cache: int) -> tuple[EnginePlan, list[Finding], str]:
        """Return its command line, what is to be said of that, and why its tuned layer does not hold, if so."""
        share = self.share(cache)
        try:
            return (*share.tuned(self.tuned), "") if self.tuned else (share.untuned, share.findings, "")
        except SparkError as error:
            return share.untuned, share.findings, error.message

    @property
    def least(self) -> int:
        return self.need.fixed + self.need.least


def on(host: str, placements: Iterable[Placement]) -> list[Placement]:
    return [placement for placement in placements if host in placement.hosts]


def limit(cluster: Cluster, host: str) -> int:
    """Return the most that a node's deployments may take together. A Spark that runs out of memory freezes."""
    headroom = SAFE_HEADROOM if cluster.settings.spark_accelerator == "cuda" else 0
    return cluster.facts[host].system.memory.total - headroom - cluster.monitoring_memory(host)


def room(cluster: Cluster, host: str, placements: Iterable[Placement]) -> int:
    """Return what is left beside the least that these need there."""
    return limit(cluster, host) - sum(placement.least for placement in on(host, placements))
