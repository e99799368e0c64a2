"""Facts and settings in, one plan out. Each part is planned only where the run needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..module_utils._core.errors import SparkError
from ..module_utils._core.findings import Finding
from ..module_utils._core.layout import Layout
from ..module_utils._models.facts import ModelFacts
from ..module_utils._ops.facts import NodeFacts
from ._cluster import fabric, model_files, model_store, models, proof, release, system
from ._cluster.context import Context
from ._cluster.fabric import FabricPlan
from ._cluster.model_files import FilesPlan
from ._cluster.model_store import ModelsReport
from ._cluster.models import ModelPlan
from ._cluster.proof import ProofPlan
from ._cluster.release import ReleasePlan, plan_release
from ._cluster.system import SystemPlan
from ._core import selection
from ._deployments import history, keys, monitoring, placement, rollout, tuning
from ._deployments import plan as serve
from ._deployments.monitoring import MonitoringPlan
from ._deployments.plan import ClusterBase, DeploymentPlan, inputs_of, plan_deployments
from ._deployments.rollout import Rollout
from ._deployments.sizing import Placement, Sizer, on
from ._deployments.tuning import TunePlan
from ._engine import checks, kernels, release_choice
from ._engine.kernels import KernelPlan
from ._engine.plan import EnginePlan
from ._engine.recipe_checks import vetted
from ._engine.release_choice import Demand, ModelCode

Part = TypeVar("Part")
_PART_OF_SUBJECT = {"fabric": "fabric", "build": "release", "proof": "release", "models": "model", "serve": "serve"}
_OPERATIONS_OF_PART = {"bench": ("bench", "tune"), "tune": ("tune",), "logs": ("logs",)}


@dataclass
class ClusterPlan:
    """`facts` has the hosts that answered. `chosen` has the deployments that operations are for."""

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
    unimported: dict[str, list[ModelCode]] = field(default_factory=dict)
    proof: ProofPlan = field(default_factory=ProofPlan)
    files: FilesPlan | None = None
    monitoring: MonitoringPlan | None = None
    stored_models: ModelsReport | None = None
    table: list[str] = field(default_factory=list)
    chosen: list[str] = field(default_factory=list)
    rollouts: dict[str, Rollout] = field(default_factory=dict)  # by role or operation
    tunes: dict[str, TunePlan] = field(default_factory=dict)
    is_report: bool = False  # so the callback adds no closing line


def make(ctx: Context) -> ClusterPlan:
    ctx.facts = history.with_present_names(ctx.facts)
    parts = selection.parts(ctx.selected) - _unreadable_parts(ctx)
    system.check_settings(ctx)
    system.check_machines(ctx)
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
        deployments=serve.stored(ctx),
        is_report=not selection.changes_nodes(ctx.selected),
    )
    _plan_operations(ctx, plan)
    has_model = ctx.settings.entries or {"spark_model", "spark_recipe", "spark_models"} & {
        one.name for one in ctx.settings.problems
    }
    if not has_model:
        parts.discard("model")
        if ctx.selected & set(selection.NEED_MODEL):
            fix = "Add a line such as spark_model=Qwen/Qwen2.5-7B-Instruct under [all:vars]."
            ctx.report(Finding("model-unset", "error", "spark_model is not set.", fix, blocks=selection.NEED_MODEL))
    if len(ctx.facts) == len(ctx.hosts):
        _plan_parts(ctx, plan, parts, bool(has_model))
    if "models" in ctx.selected:
        plan.stored_models = model_store.report(ctx)
    if "doctor" in ctx.selected and "release" in parts:
        ctx.findings += release.audit(ctx)
    if "serve" in parts:
        system.check_memory(ctx, [setup for one in plan.deployments.values() for setup in one.setups.values()])
    plan.findings = list(dict.fromkeys(ctx.findings))
    return plan


def _plan_operations(ctx: Context, plan: ClusterPlan) -> None:
    """These go by what the nodes have stored."""
    try:
        if ctx.settings.spark_only and ctx.selected & {*selection.ROLES, "uninstall"}:
            raise SparkError(
                f"spark_only narrows only --tags {', '.join(selection.NARROWED)}. "
                "Remove it: a run leaves alone every deployment that has not changed."
            )
        plan.chosen = rollout.chosen(ctx, plan.deployments)
    except SparkError as error:
        blocks = (*selection.ROLES, *selection.NARROWED, "uninstall")
        ctx.report(Finding("setting-invalid", "error", error.message, "", blocks=blocks))
    for name in ctx.selected & {"restart", "rollback"} if plan.chosen else ():
        plan.rollouts[name] = rollout.of_operation(ctx, plan.deployments, name, plan.chosen)


def _unreadable_parts(ctx: Context) -> set[str]:
    """Report every bad setting, and all that a node could not read. Returns the parts that this holds up."""
    parts = set()
    for problem in (problem for settings in ctx.node_settings.values() for problem in settings.problems):
        parts.add(problem.part)
        blocks = _OPERATIONS_OF_PART.get(problem.part) or selection.needing(problem.part)
        ctx.report(Finding("setting-invalid", "error", problem.message, f"Correct {problem.name}.", blocks=blocks))
    for host, facts in ctx.facts.items():
        for subject, fault in facts.faults.items():
            parts.add(part := _PART_OF_SUBJECT[subject])
            operations = set(selection.BRIEF) - {"stop", "logs", "models"} if part in ("fabric", "serve") else set()
            blocks = (*selection.needing(part), "bench", "tune", *sorted(operations))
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
    served = attempt("model", lambda: vetted(ctx, models.plan(ctx))) or {}
    entries = [entry for entry in ctx.settings.entries if entry.name in served]
    wanted = {
        entry.name: release_choice.demand_of(ctx.narrowed(entry, ctx.hosts), served[entry.name]) for entry in entries
    }
    release, routes = attempt("release", lambda: _plan_release(ctx, wanted)) or (None, {})
    if release:
        plan.release, plan.kernels = release, kernels.merged(list(routes.values()))
        plan.unimported = release_choice.unimported(
            ctx, release, [code for one in wanted.values() for code in one.code]
        )
        checks.check(ctx, release.vllm_version)
    if not (network and release and plan.kernels):
        return
    ground = ClusterBase(network, release, plan.kernels)
    if "vllm_build" in ctx.selected:
        plan.proof = proof.plan(ctx, network, release, ground.envs(ctx, network))
    tenants, engines = attempt("engine", lambda: _place(ctx, ground, served, routes)) or ([], {})
    if tenants:
        plan.table = list(placement.table(ctx, tenants, engines))
        loads = {host: {key for one in on(host, tenants) for key in one.sizer.model.keys} for host in ctx.hosts}
        plan.files = attempt("model", lambda: model_files.plan(ctx, loads))
    elif has_model:
        return
    inputs = attempt("serve", lambda: inputs_of(ctx, plan.deployments, ground, tenants, engines))
    if inputs and (planned := attempt("serve", lambda: plan_deployments(ctx, plan.deployments, inputs))):
        plan.deployments = planned
        plan.rollouts["ray_cluster"] = rollout.of_ray(ctx, planned)
        plan.rollouts["vllm_serve"] = rollout.of_inventory(ctx, planned)
        plan.monitoring = attempt("serve", lambda: monitoring.plan(ctx, network))
        if "tune" in ctx.selected:
            plan.tunes = tuning.plan(ctx, plan.chosen, tenants, planned, inputs)
            replicas = [name for tune in plan.tunes.values() for name in tune.others]
            plan.rollouts["tune"] = rollout.of_replicas(ctx, planned, replicas)


def _plan_release(ctx: Context, wanted: Mapping[str, Demand]) -> tuple[ReleasePlan, dict[str, KernelPlan]] | None:
    """The one release, and the kernels that each entry takes from it."""
    chosen = release_choice.choose(ctx, list(wanted.values()))
    if not (release := plan_release(ctx, chosen.version, chosen.why)):
        return None
    routes = {}
    for entry in (entry for entry in ctx.settings.entries if entry.name in wanted):
        with ctx.about(entry, ctx.hosts) as own:
            routes[entry.name] = kernels.plan(own, release, wanted[entry.name])
    return release, routes or {"": kernels.plan(ctx, release, Demand())}


def _place(
    ctx: Context, ground: ClusterBase, served: Mapping[str, ModelPlan], routes: Mapping[str, KernelPlan]
) -> tuple[list[Placement], dict[str, EnginePlan]]:
    """Each deployment's hosts and share, and its command line under them."""
    sizers = []
    for entry in ctx.settings.entries if served else ():
        release = replace(ground.release, flags={**ground.release.flags, **routes[entry.name].flags})
        sizers.append(Sizer(ctx, ground.fabric, entry, release, served[entry.name]))
    tenants = placement.place(ctx, sizers)
    tuning.assign_layers(ctx, tenants)
    placement.assign_shares(ctx, tenants)
    for one in (one for one in tenants if one.sizer.entry.recipe):
        with ctx.about(entry := one.sizer.entry, one.hosts) as own:
            own.report(
                checks.recipe_summary(own.settings, {**ctx.settings.vllm_serve_env, **entry.env}, len(one.hosts))
            )
    return tenants, {one.name: tuning.final_engine(ctx, one) for one in tenants}


def blocking(findings: Iterable[Finding], names: Iterable[str]) -> list[Finding]:
    """The errors that stop any of these roles or operations. One that names none stops all but the doctor."""
    asked = set(names)
    return [
        finding
        for finding in findings
        if finding.severity == "error" and (asked & set(finding.blocks) if finding.blocks else asked - {"doctor"})
    ]
