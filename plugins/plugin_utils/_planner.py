"""Facts and settings in, one plan out. Each part is planned only where the run needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..module_utils._core.errors import Finding, SparkError
from ..module_utils._core.layout import Layout
from ..module_utils._models.facts import ModelFacts
from ..module_utils._ops.facts import NodeFacts
from ._cluster import fabric, model_files, model_store, models, proof, system
from ._cluster import release as releases
from ._cluster.cluster import Cluster
from ._cluster.fabric import FabricPlan
from ._cluster.model_files import FilesPlan
from ._cluster.model_store import ModelsReport
from ._cluster.models import ModelPlan
from ._cluster.proof import ProofPlan
from ._cluster.release import ReleasePlan
from ._cluster.system import SystemPlan
from ._config.settings import ModelSpec
from ._core import selection
from ._deployments import drift, keys, monitoring, placement, rollout, tuning
from ._deployments import plan as deployments
from ._deployments.history import ServingCluster
from ._deployments.monitoring import MonitoringPlan
from ._deployments.plan import ClusterBase, DeploymentPlan
from ._deployments.rollout import Rollout
from ._deployments.sizing import Placement, Sizer, on
from ._deployments.tuning import TunePlan
from ._engine import checks, kernels, recipe_checks, release_choice
from ._engine.kernels import KernelPlan
from ._engine.plan import EnginePlan
from ._engine.release_choice import Demand, ModelCode

Part = TypeVar("Part")
_PART_OF_SUBJECT = {"fabric": "fabric", "build": "release", "proof": "release", "models": "model", "serve": "serve"}
_OPERATIONS_OF_PART = {"bench": ("bench", "tune"), "tune": ("tune",), "logs": ("logs",)}
_NAME_A_MODEL = ("spark_model", "spark_recipe", "spark_models")
_MODEL_UNSET = Finding(
    "model-unset",
    "error",
    "spark_model is not set.",
    "Add a line such as spark_model=Qwen/Qwen2.5-7B-Instruct under [all:vars].",
    blocks=selection.NEED_MODEL,
)


@dataclass
class ClusterPlan:
    """All that a run has decided. `facts` has the hosts that answered. `chosen` has the operations' deployments."""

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
    drift: list[str] | None = None  # for status: how what serves differs from the inventory
    is_report: bool = False  # so the callback adds no closing line


def make(seen: Cluster, earlier: Iterable[Finding] = (), given_key: str = "") -> ClusterPlan:
    """Return the plan. `earlier` has what the look has found, and `given_key` vllm_serve_api_key's fingerprint."""
    cluster = ServingCluster.of(seen)
    unreadable = list(_unreadable(cluster))
    parts = selection.parts(cluster.selected) - {part for part, _ in unreadable}
    (systems, of_systems), stored = system.plan(cluster), deployments.stored(cluster)
    plan = ClusterPlan(
        leader=cluster.leader,
        followers=cluster.followers,
        hosts=cluster.hosts,
        selected=sorted(cluster.selected),
        operations=selection.operations(cluster.selected),
        layout=cluster.layout,
        # Every task is handed the plan, and none needs the long lists of files.
        facts={host: replace(facts, models=ModelFacts()) for host, facts in cluster.facts.items()},
        system=systems,
        key_holders=keys.holders(cluster),
        deployments=stored,
        drift=drift.differences(cluster, given_key) if "status" in cluster.selected else None,
        is_report=not selection.changes_nodes(cluster.selected),
    )
    plan.findings += (*earlier, *(finding for _, finding in unreadable))
    plan.findings += (*system.differing_settings(cluster), *system.duplicate_machines(cluster), *of_systems)
    plan.findings += (finding for name in stored for finding in deployments.node_findings(cluster, name))
    _plan_operations(cluster, plan)
    has_model = bool(cluster.settings.models) or any(one.name in _NAME_A_MODEL for one in cluster.settings.problems)
    if not has_model:
        parts.discard("model")
        if cluster.selected & set(selection.NEED_MODEL):
            plan.findings.append(_MODEL_UNSET)
    if len(cluster.facts) == len(cluster.hosts):
        _plan_parts(cluster, plan, parts, has_model)
    if "models" in cluster.selected:
        plan.stored_models, findings = model_store.report(cluster)
        plan.findings += findings
    if "doctor" in cluster.selected and "release" in parts:
        plan.findings += releases.audit(cluster)
    if "serve" in parts:
        overfull = {one.host for one in plan.findings if (one.id, one.severity) == ("node-overfull", "error")}
        setups = [setup for one in plan.deployments.values() for setup in one.setups.values()]
        plan.findings += system.memory_findings(cluster, setups, overfull)
    plan.findings = list(dict.fromkeys(plan.findings))
    return plan


def _plan_operations(cluster: ServingCluster, plan: ClusterPlan) -> None:
    """Add the operations to the plan. They go by what the nodes have stored."""
    try:
        if cluster.settings.spark_only and cluster.selected & {*selection.ROLES, "uninstall"}:
            raise SparkError(
                f"spark_only narrows only --tags {', '.join(selection.NARROWED)}. "
                "Remove it: a run leaves alone every deployment that has not changed."
            )
        plan.chosen = rollout.chosen(cluster, plan.deployments)
    except SparkError as error:
        blocks = (*selection.ROLES, *selection.NARROWED, "uninstall")
        plan.findings.append(Finding("setting-invalid", "error", error.message, "", blocks=blocks))
    for name in cluster.selected & {"restart", "rollback"} if plan.chosen else ():
        plan.rollouts[name] = rollout.of_operation(cluster, plan.deployments, name, plan.chosen)


def _unreadable(cluster: Cluster) -> Iterator[tuple[str, Finding]]:
    """Yield an error for every bad setting, and for all that a node could not read, with the part that it holds up."""
    for problem in (problem for settings in cluster.node_settings.values() for problem in settings.cluster.problems):
        blocks = _OPERATIONS_OF_PART.get(problem.part) or selection.needing(problem.part)
        fix = f"Correct {problem.name}."
        yield problem.part, Finding("setting-invalid", "error", problem.message, fix, blocks=blocks)
    for host, facts in cluster.facts.items():
        for subject, fault in facts.faults.items():
            part = _PART_OF_SUBJECT[subject]
            operations = set(selection.BRIEF) - {"stop", "logs", "models"} if part in ("fabric", "serve") else set()
            blocks = (*selection.needing(part), "bench", "tune", *sorted(operations))
            yield part, Finding("look-failed", "error", fault, "", host, blocks)


def _plan_parts(cluster: ServingCluster, plan: ClusterPlan, parts: set[str], has_model: bool) -> None:
    """Add each of these parts to the plan, as far as those that it builds on could be planned."""

    def attempt(part: str, planner: Callable[[], tuple[Part | None, Iterable[Finding]]]) -> Part | None:
        if part not in parts:
            return None
        try:
            result, findings = planner()
        except SparkError as error:
            result, findings = None, [Finding(error.details.get("id", "setting-invalid"), "error", error.message, "")]
        plan.findings += (replace(one, blocks=one.blocks or selection.needing(part)) for one in findings)
        return result

    network = plan.fabric = attempt("fabric", lambda: fabric.plan(cluster))
    served = attempt("model", lambda: _plan_models(cluster)) or {}
    specs, leader = [spec for spec in cluster.settings.models if served], cluster.host_settings(cluster.leader)
    demands = {spec.name: release_choice.demand_of(spec, served[spec.name], leader) for spec in specs}
    release, routes = attempt("release", lambda: _plan_release(cluster, specs, demands)) or (None, {})
    if release:
        plan.release, plan.kernels = release, kernels.merged(list(routes.values()))
        code = [code for demand in demands.values() for code in demand.code]
        plan.unimported = release_choice.unimported(cluster, release, code)
        for spec in cluster.settings.models:
            plan.findings += spec.about(checks.of_flags(spec, release.vllm_version))
    if not (network and release and plan.kernels):
        return
    base = ClusterBase(network, release, plan.kernels)
    if "vllm_build" in cluster.selected:
        plan.proof = proof.plan(cluster, network, release, base.envs(cluster, network))

    own = {name: replace(release, flags={**release.flags, **route.flags}) for name, route in routes.items()}
    sizers = [Sizer(cluster, network, spec, own[spec.name], served[spec.name]) for spec in specs]
    placements, engines = attempt("engine", lambda: _place(cluster, sizers)) or ([], {})
    if placements:
        plan.table = list(placement.table(cluster, placements, engines))
        loads = {host: {key for one in on(host, placements) for key in one.sizer.model.keys} for host in cluster.hosts}
        plan.files = attempt("model", lambda: model_files.plan(cluster, loads))
    elif has_model:
        return

    inputs = deployments.inputs_of(cluster, plan.deployments, base, placements, engines)
    if planned := attempt("serve", lambda: deployments.plan_deployments(cluster, plan.deployments, inputs)):
        plan.deployments = planned
        plan.rollouts["ray_cluster"] = rollout.of_ray(cluster, planned)
        plan.rollouts["vllm_serve"] = rollout.of_inventory(cluster, planned)
        plan.monitoring = attempt("serve", lambda: monitoring.plan(cluster, network))
        if "tune" in cluster.selected:
            plan.tunes = tuning.plan(cluster, plan.chosen, placements, planned, inputs)
            replicas = [name for tune in plan.tunes.values() for name in tune.others]
            plan.rollouts["tune"] = rollout.of_replicas(cluster, planned, replicas)


def _plan_models(cluster: Cluster) -> tuple[dict[str, ModelPlan] | None, list[Finding]]:
    """Return each spec's model, or None if a recipe is not the one for its model, so that nothing builds on it."""
    (served, findings), is_sound = models.plan(cluster), True
    for spec in (spec for spec in cluster.settings.models if served and spec.imported.label):
        suits, found = recipe_checks.findings(cluster, spec, served[spec.name])
        findings += spec.about(found)
        is_sound &= suits
    return served if is_sound else None, findings


def _plan_release(
    cluster: Cluster, specs: Sequence[ModelSpec], demands: Mapping[str, Demand]
) -> tuple[tuple[ReleasePlan, dict[str, KernelPlan]], list[Finding]]:
    """Return the one release, and the kernels that each spec takes from it."""
    chosen = release_choice.choose(cluster, list(demands.values()))
    release, findings = releases.plan_release(cluster, chosen.version, chosen.why)
    routes = {}
    for spec in specs:
        routes[spec.name], found = kernels.plan(cluster, spec.release, release, demands[spec.name])
        findings += spec.about(found)
    if not specs:
        routes[""], found = kernels.plan(cluster, cluster.settings.release, release, Demand())
        findings += found
    return (release, routes), findings


def _place(
    cluster: ServingCluster, sizers: Sequence[Sizer]
) -> tuple[tuple[list[Placement], dict[str, EnginePlan]], list[Finding]]:
    """Return each deployment's hosts and share, and its command line under them."""
    placements, engines = placement.place(cluster, sizers), {}
    findings = tuning.assign_layers(cluster, placements)
    placement.assign_shares(cluster, placements)
    findings += placement.overfull(cluster, placements)
    for one in placements:
        if (spec := one.sizer.spec).recipe:
            own_env = {**cluster.host_settings(cluster.leader).vllm_serve_env, **spec.env}
            findings += spec.about([checks.recipe_summary(spec, own_env, len(one.hosts))])
    for one in placements:
        engines[one.name], found = tuning.final_engine(one)
        findings += found
    return (placements, engines), findings


def blocking(findings: Iterable[Finding], names: Iterable[str]) -> list[Finding]:
    """Return the errors that stop any of these roles or operations. One that names none stops all but the doctor."""
    asked = set(names)
    return [
        finding
        for finding in findings
        if finding.severity == "error" and (asked & set(finding.blocks) if finding.blocks else asked - {"doctor"})
    ]
