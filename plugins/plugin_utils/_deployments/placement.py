"""Which nodes each deployment runs on, and how the deployments on a node divide its memory."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ...module_utils._core.errors import Finding, Severity, SparkError
from ...module_utils._core.records import digest
from ...module_utils._schema.deployment import DEFAULT
from .._cluster import fabric_groups
from .._config.settings import ModelSpec
from .._core.wording import any_of, gib
from .._engine import command_line
from .._engine.command_line import UTILIZATION
from .._engine.memory import MOST_NODES, in_gib
from .._engine.plan import EnginePlan
from .history import ServingCluster
from .sizing import CACHE_STEP, Placement, Sizer, limit, on, room


def place(cluster: ServingCluster, sizers: Sequence[Sizer]) -> list[Placement]:
    """Place those with hosts of their own, then those that can stay where they serve, then the rest, largest first."""
    placed: list[Placement] = []
    free: list[tuple[str, Sizer]] = []
    for sizer in sizers:
        if given := _given(cluster, sizer.spec):
            placed += [
                _placement(name, sizer, hosts) for name, hosts in zip(sizer.spec.deployments, given, strict=True)
            ]
        else:
            free += [(name, sizer) for name in sizer.spec.deployments]
    new = []
    for name, sizer in free:
        if staying := _staying(cluster, name, sizer, placed):
            placed.append(staying)
        else:
            new.append((name, sizer))
    for name, sizer in sorted(new, key=lambda pair: -pair[1].model.weight_bytes):
        placed.append(_best(cluster, name, sizer, placed))
    by_name = {placement.name: placement for placement in placed}
    return [by_name[name] for sizer in sizers for name in sizer.spec.deployments]


def _placement(name: str, sizer: Sizer, hosts: Sequence[str], why: str = "") -> Placement:
    need = sizer.need(hosts)
    return Placement(name, sizer, sizer.group(hosts).order, need, why)


def _given(cluster: ServingCluster, spec: ModelSpec) -> list[list[str]]:
    """Return the hosts of each replica, if the owner has said."""
    hosts, setting = spec.hosts, spec.variables["hosts"]
    for host in (host for host in hosts if host not in cluster.hosts):
        near = difflib.get_close_matches(host, cluster.hosts, 1)
        fix = f"Did you mean {near[0]}?" if near else f"The nodes are {', '.join(cluster.hosts)}."
        raise SparkError(f"{setting} has {host[:60]!r}, which is neither the leader nor a follower. {fix}")
    if not hosts:
        return [cluster.hosts[: spec.imported.most_nodes or None]] if spec.name == DEFAULT else []
    if len(hosts) == 1:
        return [hosts] * spec.replicas
    each, odd = divmod(len(hosts), spec.replicas)
    if odd:
        raise SparkError(
            f"{setting} has {len(hosts)} hosts, which do not divide among {spec.replicas} replicas. "
            "Name as many for each, or leave the hosts to the plan."
        )
    return [hosts[start : start + each] for start in range(0, len(hosts), each)]


def _sizes(cluster: ServingCluster, spec: ModelSpec) -> list[int]:
    """Return how many nodes it may take."""
    with spec.naming_errors():
        owner = command_line.from_owner(spec)
        ranks, stages, copies = (command_line.number(owner, flag) for flag in command_line.SPLIT_FLAGS)
    if ranks or stages or copies:
        return [min((ranks or 1) * (stages or 1) * (copies or 1), len(cluster.hosts))]
    return list(range(1, min(len(cluster.hosts), spec.imported.most_nodes or MOST_NODES) + 1))


def fits(cluster: ServingCluster, placement: Placement, others: Sequence[Placement]) -> bool:
    return placement.need.is_possible and all(
        not on(host, others) or placement.least <= room(cluster, host, others) for host in placement.hosts
    )


def _staying(cluster: ServingCluster, name: str, sizer: Sizer, placed: Sequence[Placement]) -> Placement | None:
    good = cluster.history(name).good
    if good and set(good.hosts) <= set(cluster.hosts) and len(good.hosts) in _sizes(cluster, sizer.spec):
        with suppress(SparkError):  # the cables may have changed
            placement = _placement(name, sizer, good.hosts, "it serves there now")
            return placement if fits(cluster, placement, placed) else None
    return None


def options(cluster: ServingCluster, name: str, sizer: Sizer, others: Sequence[Placement]) -> Iterator[Placement]:
    """Yield its possible places, best first: the fewest nodes, away from its other replicas, and then the emptiest."""

    def rank(host: str) -> tuple[int, int]:
        there = on(host, others)
        return sum(one.sizer.spec.name == sizer.spec.name for one in there), sum(one.least for one in there)

    by_room = sorted(cluster.hosts, key=lambda host: rank(host)[1])
    for size in _sizes(cluster, sizer.spec):
        sets = (
            fabric_groups.candidates(sizer.fabric, size, order) for order in (sorted(cluster.hosts, key=rank), by_room)
        )
        for hosts in dict.fromkeys(tuple(hosts) for found in sets for hosts in found):
            yield _placement(name, sizer, hosts)


def _best(cluster: ServingCluster, name: str, sizer: Sizer, placed: Sequence[Placement]) -> Placement:
    """Return the first place that fits, or else the nearest, so that the refusal can name it."""
    tried = []
    for placement in options(cluster, name, sizer, placed):
        if fits(cluster, placement, placed):
            placement.why = _why(cluster, placement, placed)
            return placement
        tried.append(placement)
    if not tried:  # no set of the owner's size has a path, which planning it says
        return _placement(name, sizer, cluster.hosts[: _sizes(cluster, sizer.spec)[0]])
    return next((placement for placement in tried if placement.need.is_possible), tried[-1])


def _why(cluster: ServingCluster, placement: Placement, others: Sequence[Placement]) -> str:
    there = [one for host in placement.hosts for one in on(host, others)]
    siblings = [one for one in others if one.sizer.spec.name == placement.sizer.spec.name]
    reasons = ["there is most room there" if there else "nothing else runs there"]
    if len(placement.hosts) > _sizes(cluster, placement.sizer.spec)[0]:
        reasons.insert(0, "fewer nodes have no room for it")
    if there and siblings and not any(one in there for one in siblings):
        reasons[-1] = "no other replica runs there"
    return ", and ".join(reasons)


_SHORTEST_CONTEXT = 1024


def assign_shares(cluster: ServingCluster, placements: Sequence[Placement]) -> None:
    """Let the caches grow from their least until 80% of a node is taken. One that serves keeps a size that fits."""
    held = {placement.name: size for placement in placements if (size := _held(cluster, placement))}
    for host in cluster.hosts:
        there = on(host, placements)
        kept = sum(held[one.name] - one.need.least for one in there if one.name in held)
        if len(there) > 1 and room(cluster, host, there) < kept:
            held = {name: size for name, size in held.items() if name not in [one.name for one in there]}
    growth = {host: _growth(cluster, host, on(host, placements), held) for host in cluster.hosts}
    for placement in placements:
        need, placement.is_sharing = placement.need, any(len(on(host, placements)) > 1 for host in placement.hosts)
        if placement.name in held:
            placement.cache = held[placement.name]
        elif placement.is_sharing or not need.fills_node:
            more = (need.wanted - need.least) * min(growth[host] for host in placement.hosts)
            placement.cache = need.least + int(more) // CACHE_STEP * CACHE_STEP


def overfull(cluster: ServingCluster, placements: Sequence[Placement]) -> Iterator[Finding]:
    """Yield a finding for each node whose deployments need more than it can give."""
    for host in cluster.hosts:
        if len(on(host, placements)) > 1 and room(cluster, host, placements) < 0:
            yield _overfull(cluster, host, placements)


def _held(cluster: ServingCluster, placement: Placement) -> int:
    """Return the cache that it serves with, if nothing else in its command line is to change."""
    good = cluster.history(placement.name).good
    if not (good and good.hosts == placement.hosts and good.cache_bytes >= placement.need.least > 0):
        return 0
    planned = placement.engine(good.cache_bytes)[0]
    is_owners = placement.need.least == placement.need.wanted != good.cache_bytes
    return good.cache_bytes if digest(planned.arguments) == good.arguments_digest and not is_owners else 0


def _growth(cluster: ServingCluster, host: str, there: Sequence[Placement], held: dict[str, int]) -> float:
    """Return the part of what they want beyond their least that each can have."""
    taken = sum(one.need.fixed + held.get(one.name, one.need.least) for one in there)
    wanted = sum(one.need.wanted - one.need.least for one in there if one.name not in held)
    spare = min(UTILIZATION * cluster.facts[host].system.memory.total, limit(cluster, host)) - taken
    return min(max(spare / wanted, 0), 1) if wanted else 0


def _overfull(cluster: ServingCluster, host: str, placements: Sequence[Placement]) -> Finding:
    there, over = on(host, placements), -room(cluster, host, placements)
    each = ", ".join(f"{one.name} {gib(one.least)}" for one in there)
    evidence = f"Its deployments need {gib(over)} more than the {gib(limit(cluster, host))} that it can give: {each}."
    ways = [way for placement in there for way in _remedies(cluster, placement, placements, over)]
    is_overruled = any(one.sizer.spec.ignore_fit for one in there)
    severity: Severity = "warning" if is_overruled else "error"
    return Finding("node-overfull", severity, evidence, any_of(ways or ["add a node", "serve fewer models"]), host)


def _remedies(
    cluster: ServingCluster, placement: Placement, placements: Sequence[Placement], over: int
) -> Iterator[str]:
    """Yield changes of which each is enough by itself."""
    spec, others = placement.sizer.spec, [one for one in placements if one is not placement]
    if placement.least < over:
        return
    with suppress(SparkError):
        elsewhere = (
            one for one in options(cluster, placement.name, placement.sizer, others) if fits(cluster, one, others)
        )
        if spec.replicas == 1 and (moved := next(elsewhere, None)):
            yield f"set {spec.variables['hosts']}={','.join(moved.hosts)}"
    if spec.gpu_memory_utilization:
        with suppress(SparkError):
            free = replace(placement.sizer, spec=replace(spec, gpu_memory_utilization=None)).need(placement.hosts)
            if free.is_possible and placement.least - free.fixed - free.least >= over:
                yield f"remove {spec.variables['gpu_memory_utilization']}"
    tokens = 1 << (placement.sizer.engine(placement.hosts)[0].max_model_len - 1).bit_length()
    with suppress(SparkError):
        while placement.need.least > over and (tokens := tokens // 2) >= _SHORTEST_CONTEXT:
            shorter = replace(placement.sizer, spec=replace(spec, max_model_len=tokens)).need(placement.hosts)
            if placement.need.least - shorter.least >= over:
                yield f"set {spec.variables['max_model_len']}={tokens}"
                break
    yield f"leave out {placement.name}"


def table(cluster: ServingCluster, placements: Sequence[Placement], engines: Mapping[str, EnginePlan]) -> Iterator[str]:
    """Yield each model's table and each node's memory. One model on all nodes needs only the first."""
    if len(placements) == 1 and len(placements[0].hosts) == len(cluster.hosts):
        yield from engines[placements[0].name].table
        yield from _origins(cluster, engines[placements[0].name])
        return
    for placement in placements:
        why = f", since {placement.why}" if placement.why else ""
        yield f"== {placement.name}, on {', '.join(placement.hosts)}{why}"
        yield from engines[placement.name].table[:-1]
        yield from _origins(cluster, engines[placement.name])
    yield engines[placements[0].name].table[-1]  # the legend
    yield "== Memory, in GiB"
    for host in cluster.hosts:
        total = cluster.facts[host].system.memory.total
        shares = {one.name: engines[one.name].needed_bytes for one in on(host, placements)}
        parts = [*shares.items(), *([("monitoring", capped)] if (capped := cluster.monitoring_memory(host)) else [])]
        taken, rest = (
            " + ".join(f"{name} {in_gib(size)}" for name, size in parts),
            total - capped - sum(shares.values()),
        )
        left = f"{taken}, and {in_gib(rest)} left to the host" if shares else "serves nothing"
        yield f"{host}  {in_gib(total)}: {left}"


def _origins(cluster: ServingCluster, engine: EnginePlan) -> list[str]:
    return ["Flags, by where they come from:", *(f"  {line}" for line in engine.origins)] * ("plan" in cluster.selected)
