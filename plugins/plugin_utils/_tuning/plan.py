"""Which deployments --tags tune works on, and what their leaders are told."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._schema.deployment import Task
from ...module_utils._tune.load import LEAST_LONG_CONTEXT
from ...module_utils._tune.record import Order
from .._core.context import Context
from .._placement.tenant import Tenant
from .._serve.plan import DeploymentPlan
from .._serve.setups import Inputs
from .._serve.switches import History
from . import grid, layer


@dataclass(frozen=True)
class TunePlan:
    """With neither an `order` nor a `refusal`, the run joins a tune that is under way. `others` are the replicas."""

    hosts: list[str]
    others: list[str]
    refusal: str = ""
    order: Order | None = None
    differences: dict[str, dict[str, Any]] = field(default_factory=dict)
    load_seconds: float = 0


def plan(
    ctx: Context,
    chosen: Collection[str],
    tenants: Sequence[Tenant],
    deployments: Mapping[str, DeploymentPlan],
    inputs: Mapping[str, Inputs],
) -> dict[str, TunePlan]:
    """One replica of each model that generates text. They share the time."""

    def is_tuning(tenant: Tenant) -> bool:
        return ctx.facts[tenant.hosts[0]].serve.of(tenant.name).is_tuning

    picked: dict[str, Tenant] = {}
    for tenant in sorted(tenants, key=lambda one: not is_tuning(one)):
        if tenant.name in chosen and (target := deployments[tenant.name].target) and target.task is Task.GENERATE:
            picked.setdefault(tenant.sizer.entry.name, tenant)
    plans = {}
    for tenant in picked.values():
        tune = TunePlan(tenant.hosts, [name for name in tenant.sizer.entry.deployments if name != tenant.name])
        if not is_tuning(tenant):
            seconds = 60 * ctx.settings.spark_tune_minutes // len(picked)
            tune = _new(ctx, tune, tenant, deployments[tenant.name], inputs[tenant.name], seconds)
        plans[tenant.name] = tune
    return plans


def _new(
    ctx: Context, tune: TunePlan, tenant: Tenant, deployment: DeploymentPlan, inputs: Inputs, seconds: int
) -> TunePlan:
    settings, history, present = ctx.settings, History(ctx, tenant.name), deployment.setups[tenant.hosts[0]]
    leader = ctx.facts[present.host].serve.of(tenant.name)
    if not settings.spark_use_tuned:
        return replace(tune, refusal="spark_use_tuned is false, so the next run would drop the winner. Remove it.")
    if not set(tenant.hosts) <= set(history.running) or leader.restarts.gave_up:
        return replace(tune, refusal="It does not serve, so there is nothing to compare with. Run site.yml first.")
    if leader.slots.good != present.id or not (leader.slots.active == present.id or leader.slots.is_on_trial):
        return replace(tune, refusal="It serves another set-up than the inventory now gives. Run site.yml first.")
    if settings.spark_tune_for == "agents" and present.max_model_len < LEAST_LONG_CONTEXT:
        said = f"A tune for agents needs a context of {LEAST_LONG_CONTEXT} tokens, and it has {present.max_model_len}."
        return replace(tune, refusal=f"{said} Raise spark_max_model_len, or remove spark_tune_for.")
    found = grid.plan(ctx, tenant, inputs, present)
    if not found.differences:
        return replace(tune, refusal="Your own flags and settings leave nothing to try. Remove those that may vary.")
    order = Order(
        scope=layer.scope(tenant),
        present=found.present,
        options=found.options,
        candidates=found.candidates,
        goal=settings.spark_tune_for,
        concurrency=max(settings.spark_bench_concurrency) if settings.spark_tune_for == "throughput" else 1,
        output_tokens=settings.spark_bench_output_tokens,
        seconds=seconds,
    )
    load_seconds = leader.vllm.status.load_seconds if leader.vllm.status else 0
    return replace(tune, order=order, differences=found.differences, load_seconds=load_seconds)
