"""How vLLM starts its ranks."""

from __future__ import annotations

from ...module_utils._schema.deployment import Executor
from .._core.context import Context


def choose(ctx: Context) -> Executor:
    if not ctx.followers:
        return Executor.SINGLE
    return Executor.NATIVE if ctx.settings.spark_executor == "native" else Executor.RAY
