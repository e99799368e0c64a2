"""Facts and settings in, one plan out. Each part is planned only where the run needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding
from ...module_utils._core.layout import Layout
from .._build import plan as build
from .._core import selection
from .._core.context import Context
from .._engine import plan as engine
from .._fabric import plan as fabric
from .._kernels import choice, demand
from .._kernels import plan as kernels
from .._models import plan as models
from .._serve import plan as serve
from .._system import environment
from .._system import plan as system
from . import agreement

Part = TypeVar("Part")
_PART_OF_SUBJECT = {"fabric": "fabric", "build": "release", "proof": "release", "models": "model", "serve": "serve"}


@dataclass
class Plan:
    leader: str
    followers: list[str]
    hosts: list[str]
    reachable: list[str]
    selected: list[str]
    layout: Layout
    findings: list[Finding]
    system: system.SystemPlan
    fabric: fabric.FabricPlan | None = None
    release: build.ReleasePlan | None = None
    kernels: kernels.KernelPlan | None = None
    model: models.ModelPlan | None = None
    engine: engine.EnginePlan | None = None
    serve: serve.ServePlan | None = None
    environment: dict[str, dict[str, str]] = field(default_factory=dict)
    operations: list[str] = field(default_factory=list)


def make(ctx: Context, faults: Mapping[str, Mapping[str, str]]) -> Plan:
    """`faults` says, by host, which subjects could not be read and why."""
    agreement.check_settings(ctx)
    agreement.check_machines(ctx)
    plan = Plan(
        ctx.leader, ctx.followers, ctx.hosts, list(ctx.facts), sorted(ctx.selected), ctx.layout, [], system.plan(ctx)
    )
    plan.operations = selection.operations(ctx.selected)
    parts = selection.parts(ctx.selected)
    for host, subjects in faults.items():
        for subject, fault in subjects.items():
            part = _PART_OF_SUBJECT[subject]
            parts.discard(part)
            operations = set(selection.BRIEF) - {"stop"} if part in ("fabric", "serve") else set()
            blocks = (*selection.needing(part), "bench", *sorted(operations))
            ctx.report(Finding("look-failed", "error", fault, "", host, blocks))
    if not ctx.settings["spark_model"]:
        parts.discard("model")
        if ctx.selected & set(selection.NEED_MODEL):
            fix = "Add a line such as spark_model=Qwen/Qwen2.5-7B-Instruct under [all:vars]."
            ctx.report(Finding("model-unset", "error", "spark_model is not set.", fix, blocks=selection.NEED_MODEL))
    if len(ctx.facts) == len(ctx.hosts):
        _plan_parts(ctx, plan, parts)
    if "doctor" in ctx.selected and "release" in parts:
        ctx.findings += build.audit(ctx)
    if "serve" in parts:
        system.check_memory(ctx, plan.engine.needed_bytes if plan.engine else 0)
    plan.findings = list(dict.fromkeys(ctx.findings))
    return plan


def _plan_parts(ctx: Context, plan: Plan, parts: set[str]) -> None:
    def attempt(part: str, function: Callable[..., Part | None], *inputs: Any) -> Part | None:
        if part not in parts:
            return None
        known = len(ctx.findings)
        try:
            return function(ctx, *inputs)
        except SparkError as error:
            ctx.report(Finding(error.details.get("id", "setting-invalid"), "error", error.message, ""))
            return None
        finally:
            blocks = selection.needing(part)
            ctx.findings[known:] = [replace(new, blocks=tuple(new.blocks) or blocks) for new in ctx.findings[known:]]

    plan.fabric = attempt("fabric", fabric.plan)
    plan.model = attempt("model", models.plan)
    plan.release, plan.kernels = attempt("release", _plan_release, plan.model) or (None, None)
    if not (plan.fabric and plan.release and plan.kernels):
        return
    if plan.model:
        plan.engine = attempt("engine", engine.plan, plan.fabric, plan.release, plan.model)
    layers = [part.env for part in (plan.model, plan.engine) if part]
    for host, node in plan.fabric.nodes.items():
        cuda_home, own = ctx.node_settings[host]["spark_cuda_home"], plan.kernels.nodes.get(host)
        compat = environment.compat_variables(cuda_home, own.compat if own else "")
        plan.environment[host] = environment.of_rank(
            ctx.layout, cuda_home, plan.release.venv, compat, node.env, *layers
        )
    if plan.engine or not ctx.settings["spark_model"]:
        inputs = (plan.fabric, plan.release, plan.model, plan.engine, plan.environment)
        plan.serve = attempt("serve", serve.plan, *inputs)


def _plan_release(ctx: Context, model: models.ModelPlan | None) -> tuple[build.ReleasePlan, kernels.KernelPlan] | None:
    wanted = demand.of(ctx, model)
    chosen = choice.choose(ctx, wanted)
    if not (release := build.plan(ctx, chosen.version, chosen.why)):
        return None
    route = kernels.plan(ctx, release, wanted)
    return replace(release, flags={**release.flags, **route.flags}), route


def blocking(findings: Iterable[Mapping[str, Any]], names: Iterable[str]) -> list[Mapping[str, Any]]:
    """The errors that stop any of these roles or operations. One that names none stops all but the doctor."""
    asked = set(names)
    return [
        finding
        for finding in findings
        if finding["severity"] == "error"
        and (asked & set(finding["blocks"]) if finding["blocks"] else asked - {"doctor"})
    ]
