"""How vLLM starts its ranks."""

from __future__ import annotations

from ...module_utils._schema.deployment import Executor
from .._core.context import Context
from .._fabric import groups
from .._fabric.plan import FabricPlan


def choose(ctx: Context, fabric: FabricPlan) -> Executor:
    if not fabric.order[1:]:
        return Executor.SINGLE
    if (asked := ctx.settings.spark_executor) != "auto":
        return Executor(asked)
    # Ray numbers the ranks its own way, and a ring of four needs them in cable order.
    return Executor.RAY if groups.has_diagonals(fabric) else Executor.NATIVE
