"""Which nodes each deployment runs on, and how the deployments on a node divide its memory."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ...module_utils._core.digest import digest
from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding, Severity
from ...module_utils._schema.deployment import DEFAULT
from .._cluster import caps, fabric_groups
from .._cluster.context import Context
from .._config.model_spec import Entry
from .._core.wording import any_of, gib
from .._engine import command_line
from .._engine.command_line import UTILIZATION
from .._engine.memory import MOST_NODES, in_gib
from .._engine.plan import EnginePlan
from .history import History
from .sizing import CACHE_STEP, Placement, Sizer, limit, on, room


def place(ctx: Context, sizers: Sequence[Sizer]) -> list[Placement]:
    """First those with hosts of their own, then those that can stay where they serve, then the rest, largest first."""
    placed: list[Placement] = []
    free: list[tuple[str, Sizer]] = []
    for sizer in sizers:
        if given := _given(ctx, sizer.entry):
            placed += [_tenant(name, sizer, hosts) for name, hosts in zip(sizer.entry.deployments, given, strict=True)]
        else:
            free += [(name, sizer) for name in sizer.entry.deployments]
    new = []
    for name, sizer in free:
        if staying := _staying(ctx, name, sizer, placed):
            placed.append(staying)
        else:
            new.append((name, sizer))
    for name, sizer in sorted(new, key=lambda pair: -pair[1].model.weight_bytes):
        placed.append(_best(ctx, name, sizer, placed))
    by_name = {tenant.name: tenant for tenant in placed}
    return [by_name[name] for sizer in sizers for name in sizer.entry.deployments]


def _tenant(name: str, sizer: Sizer, hosts: Sequence[str], why: str = "") -> Placement:
    appetite = sizer.appetite(hosts)
    return Placement(name, sizer, sizer.group(hosts).order, appetite, why)


def _given(ctx: Context, entry: Entry) -> list[list[str]]:
    """The hosts of each replica, if the owner has said."""
    hosts, setting = entry.hosts, entry.reworded("spark_hosts")
    for host in (host for host in hosts if host not in ctx.hosts):
        near = difflib.get_close_matches(host, ctx.hosts, 1)
        fix = f"Did you mean {near[0]}?" if near else f"The nodes are {', '.join(ctx.hosts)}."
        raise SparkError(f"{setting} has {host[:60]!r}, which is neither the leader nor a follower. {fix}")
    if not hosts:
        return [ctx.hosts[: entry.imported.most_nodes or None]] if entry.name == DEFAULT else []
    if len(hosts) == 1:
        return [hosts] * entry.replicas
    each, odd = divmod(len(hosts), entry.replicas)
    if odd:
        raise SparkError(
            f"{setting} has {len(hosts)} hosts, which do not divide among {entry.replicas} replicas. "
            "Name as many for each, or leave the hosts to the plan."
        )
    return [hosts[start : start + each] for start in range(0, len(hosts), each)]


def _sizes(ctx: Context, entry: Entry) -> list[int]:
    """How many nodes it may take."""
    with ctx.about(entry, ctx.hosts) as own:
        owner = command_line.from_owner(own.settings)
        ranks, stages, copies = (command_line.number(owner, flag) for flag in command_line.SPLIT_FLAGS)
    if ranks or stages or copies:
        return [min((ranks or 1) * (stages or 1) * (copies or 1), len(ctx.hosts))]
    return list(range(1, min(len(ctx.hosts), entry.imported.most_nodes or MOST_NODES) + 1))


def fits(ctx: Context, tenant: Placement, others: Sequence[Placement]) -> bool:
    return tenant.appetite.is_possible and all(
        not on(host, others) or tenant.least <= room(ctx, host, others) for host in tenant.hosts
    )


def _staying(ctx: Context, name: str, sizer: Sizer, placed: Sequence[Placement]) -> Placement | None:
    good = History(ctx, name).good
    if good and set(good.hosts) <= set(ctx.hosts) and len(good.hosts) in _sizes(ctx, sizer.entry):
        with suppress(SparkError):  # the cables may have changed
            tenant = _tenant(name, sizer, good.hosts, "it serves there now")
            return tenant if fits(ctx, tenant, placed) else None
    return None


def options(ctx: Context, name: str, sizer: Sizer, others: Sequence[Placement]) -> Iterator[Placement]:
    """Best first: the fewest nodes, away from its other replicas, and then the emptiest."""

    def rank(host: str) -> tuple[int, int]:
        there = on(host, others)
        return sum(one.sizer.entry.name == sizer.entry.name for one in there), sum(one.least for one in there)

    by_room = sorted(ctx.hosts, key=lambda host: rank(host)[1])
    for size in _sizes(ctx, sizer.entry):
        sets = (fabric_groups.candidates(sizer.fabric, size, order) for order in (sorted(ctx.hosts, key=rank), by_room))
        for hosts in dict.fromkeys(tuple(hosts) for found in sets for hosts in found):
            yield _tenant(name, sizer, hosts)


def _best(ctx: Context, name: str, sizer: Sizer, placed: Sequence[Placement]) -> Placement:
    """Where nothing fits, the nearest, so that the refusal can name it."""
    tried = []
    for tenant in options(ctx, name, sizer, placed):
        if fits(ctx, tenant, placed):
            tenant.why = _why(ctx, tenant, placed)
            return tenant
        tried.append(tenant)
    if not tried:  # no set of the owner's size has a path, which planning it says
        return _tenant(name, sizer, ctx.hosts[: _sizes(ctx, sizer.entry)[0]])
    return next((tenant for tenant in tried if tenant.appetite.is_possible), tried[-1])


def _why(ctx: Context, tenant: Placement, others: Sequence[Placement]) -> str:
    there = [one for host in tenant.hosts for one in on(host, others)]
    siblings = [one for one in others if one.sizer.entry.name == tenant.sizer.entry.name]
    reasons = ["there is most room there" if there else "nothing else runs there"]
    if len(tenant.hosts) > _sizes(ctx, tenant.sizer.entry)[0]:
        reasons.insert(0, "fewer nodes have no room for it")
    if there and siblings and not any(one in there for one in siblings):
        reasons[-1] = "no other replica runs there"
    return ", and ".join(reasons)


_SHORTEST_CONTEXT = 1024


def assign_shares(ctx: Context, tenants: Sequence[Placement]) -> None:
    """Caches grow from their least until 80% of a node is taken. One that serves keeps its size while that fits."""
    held = {tenant.name: size for tenant in tenants if (size := _held(ctx, tenant))}
    for host in ctx.hosts:
        there = on(host, tenants)
        kept = sum(held[one.name] - one.appetite.least for one in there if one.name in held)
        if len(there) > 1 and room(ctx, host, there) < kept:
            held = {name: size for name, size in held.items() if name not in [one.name for one in there]}
    growth = {host: _growth(ctx, host, on(host, tenants), held) for host in ctx.hosts}
    for tenant in tenants:
        appetite, tenant.is_sharing = tenant.appetite, any(len(on(host, tenants)) > 1 for host in tenant.hosts)
        if tenant.name in held:
            tenant.cache = held[tenant.name]
        elif tenant.is_sharing or not appetite.fills_node:
            more = (appetite.wanted - appetite.least) * min(growth[host] for host in tenant.hosts)
            tenant.cache = appetite.least + int(more) // CACHE_STEP * CACHE_STEP
    for host in ctx.hosts:
        if len(on(host, tenants)) > 1 and room(ctx, host, tenants) < 0:
            ctx.report(_overfull(ctx, host, tenants))


def _held(ctx: Context, tenant: Placement) -> int:
    """The cache that it serves with, if nothing else in its command line is to change."""
    good = History(ctx, tenant.name).good
    if not (good and good.hosts == tenant.hosts and good.cache_bytes >= tenant.appetite.least > 0):
        return 0
    planned = tenant.engine(good.cache_bytes)[0]
    is_owners = tenant.appetite.least == tenant.appetite.wanted != good.cache_bytes
    return good.cache_bytes if digest(planned.arguments) == good.arguments_digest and not is_owners else 0


def _growth(ctx: Context, host: str, there: Sequence[Placement], held: dict[str, int]) -> float:
    """The part of what they want beyond their least that each can have."""
    taken = sum(one.appetite.fixed + held.get(one.name, one.appetite.least) for one in there)
    wanted = sum(one.appetite.wanted - one.appetite.least for one in there if one.name not in held)
    spare = min(UTILIZATION * ctx.facts[host].system.memory.total, limit(ctx, host)) - taken
    return min(max(spare / wanted, 0), 1) if wanted else 0


def _overfull(ctx: Context, host: str, tenants: Sequence[Placement]) -> Finding:
    there, over = on(host, tenants), -room(ctx, host, tenants)
    each = ", ".join(f"{one.name} {gib(one.least)}" for one in there)
    evidence = f"Its deployments need {gib(over)} more than the {gib(limit(ctx, host))} that it can give: {each}."
    ways = [way for tenant in there for way in _remedies(ctx, tenant, tenants, over)]
    is_overruled = any(one.sizer.entry.ignore_fit for one in there)
    severity: Severity = "warning" if is_overruled else "error"
    return Finding("node-overfull", severity, evidence, any_of(ways or ["add a node", "serve fewer models"]), host)


def _remedies(ctx: Context, tenant: Placement, tenants: Sequence[Placement], over: int) -> Iterator[str]:
    """Changes of which each is enough by itself."""
    entry, others = tenant.sizer.entry, [one for one in tenants if one is not tenant]
    if tenant.least < over:
        return
    with suppress(SparkError):
        elsewhere = (one for one in options(ctx, tenant.name, tenant.sizer, others) if fits(ctx, one, others))
        if entry.replicas == 1 and (moved := next(elsewhere, None)):
            yield entry.reworded(f"set spark_hosts={','.join(moved.hosts)}")
    if entry.gpu_memory_utilization:
        with suppress(SparkError):
            free = replace(tenant.sizer, entry=replace(entry, gpu_memory_utilization=None)).appetite(tenant.hosts)
            if free.is_possible and tenant.least - free.fixed - free.least >= over:
                yield entry.reworded("remove spark_gpu_memory_utilization")
    tokens = 1 << (tenant.sizer.engine(tenant.hosts).max_model_len - 1).bit_length()
    with suppress(SparkError):
        while tenant.appetite.least > over and (tokens := tokens // 2) >= _SHORTEST_CONTEXT:
            shorter = replace(tenant.sizer, entry=replace(entry, max_model_len=tokens)).appetite(tenant.hosts)
            if tenant.appetite.least - shorter.least >= over:
                yield entry.reworded(f"set spark_max_model_len={tokens}")
                break
    yield f"leave out {tenant.name}"


def table(ctx: Context, tenants: Sequence[Placement], engines: Mapping[str, EnginePlan]) -> Iterator[str]:
    """One model on all nodes needs its own table alone."""
    if len(tenants) == 1 and len(tenants[0].hosts) == len(ctx.hosts):
        yield from engines[tenants[0].name].table
        yield from _origins(ctx, engines[tenants[0].name])
        return
    for tenant in tenants:
        yield f"== {tenant.name}, on {', '.join(tenant.hosts)}{f', since {tenant.why}' if tenant.why else ''}"
        yield from engines[tenant.name].table[:-1]
        yield from _origins(ctx, engines[tenant.name])
    yield engines[tenants[0].name].table[-1]  # the legend
    yield "== Memory, in GiB"
    for host in ctx.hosts:
        total = ctx.facts[host].system.memory.total
        shares = {one.name: engines[one.name].needed_bytes for one in on(host, tenants)}
        parts = [*shares.items(), *([("monitoring", capped)] if (capped := caps.memory(ctx, host)) else [])]
        taken, rest = (
            " + ".join(f"{name} {in_gib(size)}" for name, size in parts),
            total - capped - sum(shares.values()),
        )
        left = f"{taken}, and {in_gib(rest)} left to the host" if shares else "serves nothing"
        yield f"{host}  {in_gib(total)}: {left}"


def _origins(ctx: Context, engine: EnginePlan) -> list[str]:
    return ["Flags, by where they come from:", *(f"  {line}" for line in engine.origins)] * ("plan" in ctx.selected)
