"""Each node's memory with all its tenants."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .._core.context import Context
from .._engine.plan import EnginePlan
from .._engine.verdicts import gib
from .._monitoring import caps
from .tenant import Tenant, on


def lines(ctx: Context, tenants: Sequence[Tenant], engines: Mapping[str, EnginePlan]) -> Iterator[str]:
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
        taken, rest = " + ".join(f"{name} {gib(size)}" for name, size in parts), total - capped - sum(shares.values())
        left = f"{taken}, and {gib(rest)} left to the host" if shares else "serves nothing"
        yield f"{host}  {gib(total)}: {left}"


def _origins(ctx: Context, engine: EnginePlan) -> list[str]:
    return ["Flags, by where they come from:", *(f"  {line}" for line in engine.origins)] * ("plan" in ctx.selected)
