"""A deployment on its nodes, and what a node has room for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding
from ...module_utils._schema.tuning import Candidate
from .._core.context import Context
from .._engine.plan import EnginePlan
from .._engine.verdicts import SAFE_HEADROOM
from .._monitoring import caps
from .sizing import Appetite, Sizer
from .tuned import Share


@dataclass
class Tenant:
    """`cache` is that of its fixed share, or 0 if it has the nodes to itself. `why` explains hosts that we chose."""

    name: str
    sizer: Sizer
    hosts: list[str]
    appetite: Appetite
    why: str = ""
    cache: int = 0
    is_sharing: bool = False
    tuned: Candidate | None = None

    def share(self, cache: int) -> Share:
        return Share(self.sizer, self.hosts, cache, self.appetite.fixed)

    def engine(self, cache: int) -> tuple[EnginePlan, list[Finding], str]:
        """Its command line, what is to be said of that, and why its tuned layer does not hold, if so."""
        share = self.share(cache)
        try:
            return (*share.tuned(self.tuned), "") if self.tuned else (share.untuned, share.findings, "")
        except SparkError as error:
            return share.untuned, share.findings, error.message

    @property
    def least(self) -> int:
        return self.appetite.fixed + self.appetite.least


def on(host: str, tenants: Iterable[Tenant]) -> list[Tenant]:
    return [tenant for tenant in tenants if host in tenant.hosts]


def limit(ctx: Context, host: str) -> int:
    """The most that a node's tenants may take together. A Spark that runs out of memory freezes."""
    headroom = SAFE_HEADROOM if ctx.settings.spark_accelerator == "cuda" else 0
    return ctx.facts[host].system.memory.total - headroom - caps.memory(ctx, host)


def room(ctx: Context, host: str, tenants: Iterable[Tenant]) -> int:
    """What is left beside the least that these need there."""
    return limit(ctx, host) - sum(tenant.least for tenant in on(host, tenants))
