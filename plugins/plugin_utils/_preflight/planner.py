"""Facts and settings in, one plan out. Each part is planned only where the run needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding
from ...module_utils._core.layout import Layout
from ...module_utils._models.facts import ModelFacts
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._schema.deployment import DEFAULT
from .._build import plan as build
from .._build.plan import ReleasePlan
from .._core import selection
from .._core.context import Context
from .._engine import plan as engine
from .._engine.plan import EnginePlan
from .._fabric import plan as fabric
from .._fabric.plan import FabricPlan
from .._kernels import choice, demand
from .._kernels import plan as kernels
from .._kernels.plan import KernelPlan
from .._models import plan as models
from .._models.plan import ModelPlan
from .._proof import plan as proof
from .._proof.plan import ProofPlan
from .._serve import keys
from .._serve import plan as serve
from .._serve.environment import of_service
from .._serve.plan import DeploymentPlan
from .._system import environment
from .._system import plan as system
from .._system.plan import SystemPlan
from . import agreement

Part = TypeVar("Part")
_PART_OF_SUBJECT = {"fabric": "fabric", "build": "release", "proof": "release", "models": "model", "serve": "serve"}


@dataclass
class ClusterPlan:
    """`facts` has the hosts that answered."""

    leader: str
    followers: list[str]
    hosts: list[str]
    selected: list[str]
    operations: list[str]
    layout: Layout
    facts: dict[str, NodeFacts]
    system: SystemPlan
    key_holders: list[str]
    deployments: dict[str, DeploymentPlan]
    findings: list[Finding] = field(default_factory=list)
    fabric: FabricPlan | None = None
    release: ReleasePlan | None = None
    kernels: KernelPlan | None = None
    proof: ProofPlan = field(default_factory=ProofPlan)
    model: ModelPlan | None = None
    engine: EnginePlan | None = None


def make(ctx: Context) -> ClusterPlan:
    parts = selection.parts(ctx.selected) - _unreadable_parts(ctx)
    agreement.check_settings(ctx)
    agreement.check_machines(ctx)
    plan = ClusterPlan(
        leader=ctx.leader,
        followers=ctx.followers,
        hosts=ctx.hosts,
        selected=sorted(ctx.selected),
        operations=selection.operations(ctx.selected),
        layout=ctx.layout,
        # Every task is handed the plan, and none needs the long lists of files.
        facts={host: replace(facts, models=ModelFacts()) for host, facts in ctx.facts.items()},
        system=system.plan(ctx),
        key_holders=keys.holders(ctx),
        deployments={DEFAULT: serve.stored(ctx, DEFAULT)},
    )
    has_model = ctx.settings.spark_model or any(problem.name == "spark_model" for problem in ctx.settings.problems)
    if not has_model:
        parts.discard("model")
        if ctx.selected & set(selection.NEED_MODEL):
            fix = "Add a line such as spark_model=Qwen/Qwen2.5-7B-Instruct under [all:vars]."
            ctx.report(Finding("model-unset", "error", "spark_model is not set.", fix, blocks=selection.NEED_MODEL))
    if len(ctx.facts) == len(ctx.hosts):
        _plan_parts(ctx, plan, parts, bool(has_model))
    if "doctor" in ctx.selected and "release" in parts:
        ctx.findings += build.audit(ctx)
    if "serve" in parts:
        system.check_memory(ctx, plan.engine.needed_bytes if plan.engine else 0)
    plan.findings = list(dict.fromkeys(ctx.findings))
    return plan


def _unreadable_parts(ctx: Context) -> set[str]:
    """Report every bad setting, and all that a node could not read. Returns the parts that this holds up."""
    parts = set()
    for problem in (problem for settings in ctx.node_settings.values() for problem in settings.problems):
        parts.add(problem.part)
        blocks = ("bench",) if problem.part == "bench" else selection.needing(problem.part)
        ctx.report(Finding("setting-invalid", "error", problem.message, f"Correct {problem.name}.", blocks=blocks))
    for host, facts in ctx.facts.items():
        for subject, fault in facts.faults.items():
            parts.add(part := _PART_OF_SUBJECT[subject])
            operations = set(selection.BRIEF) - {"stop"} if part in ("fabric", "serve") else set()
            blocks = (*selection.needing(part), "bench", *sorted(operations))
            ctx.report(Finding("look-failed", "error", fault, "", host, blocks))
    return parts


def _plan_parts(ctx: Context, plan: ClusterPlan, parts: set[str], has_model: bool) -> None:
    def attempt(part: str, function: Callable[[], Part | None]) -> Part | None:
        if part not in parts:
            return None
        known = len(ctx.findings)
        try:
            return function()
        except SparkError as error:
            ctx.report(Finding(error.details.get("id", "setting-invalid"), "error", error.message, ""))
            return None
        finally:
            blocks = selection.needing(part)
            ctx.findings[known:] = [replace(new, blocks=new.blocks or blocks) for new in ctx.findings[known:]]

    network = plan.fabric = attempt("fabric", lambda: fabric.plan(ctx))
    model = plan.model = attempt("model", lambda: models.plan(ctx))
    release, route = plan.release, plan.kernels = attempt("release", lambda: _plan_release(ctx, model)) or (None, None)
    if not (network and release and route):
        return
    if model:
        plan.engine = attempt("engine", lambda: engine.plan(ctx, network, release, model))
    layers, envs = [part.env for part in (model, plan.engine) if part], {}
    for host, node in network.nodes.items():
        settings, own = ctx.node_settings[host], route.nodes.get(host)
        compat = environment.compat_variables(settings.spark_cuda_home, own.compat if own else "")
        env = environment.of_rank(ctx.layout, settings.spark_cuda_home, release.venv, compat, node.env, *layers)
        envs[host] = of_service(env, settings, release.vllm_version)
    if "vllm_build" in ctx.selected:
        plan.proof = proof.plan(ctx, network, release, envs)
    if plan.engine or not has_model:
        inputs, stored = serve.Inputs(network, release, model, plan.engine, envs), plan.deployments[DEFAULT]
        plan.deployments[DEFAULT] = attempt("serve", lambda: serve.plan(ctx, stored, inputs)) or stored


def _plan_release(ctx: Context, model: ModelPlan | None) -> tuple[ReleasePlan, KernelPlan] | None:
    wanted = demand.of(ctx, model)
    chosen = choice.choose(ctx, wanted)
    if not (release := build.plan(ctx, chosen.version, chosen.why)):
        return None
    route = kernels.plan(ctx, release, wanted)
    return replace(release, flags={**release.flags, **route.flags}), route


def blocking(findings: Iterable[Finding], names: Iterable[str]) -> list[Finding]:
    """The errors that stop any of these roles or operations. One that names none stops all but the doctor."""
    asked = set(names)
    return [
        finding
        for finding in findings
        if finding.severity == "error" and (asked & set(finding.blocks) if finding.blocks else asked - {"doctor"})
    ]
