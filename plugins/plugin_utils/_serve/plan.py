"""Each node's set-up for a deployment, and what it takes to get from what runs now to that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace

from ...module_utils._core import codec
from ...module_utils._core.digest import digest
from ...module_utils._deploy.store import unit_name
from ...module_utils._ops.deployment_facts import DeploymentFacts
from ...module_utils._schema.deployment import Executor, Member, Policy, Setup
from ...module_utils._schema.status import Phase, Service
from .._build.plan import ReleasePlan
from .._core.context import Context
from .._engine import executor
from .._engine.plan import EnginePlan
from .._fabric.plan import FabricPlan
from .._models.plan import ModelPlan
from . import checks, environment
from .switches import History, SwitchPlan, Target


@dataclass(frozen=True)
class DeploymentPlan:
    """Each role and operation has its switch, or None if there is nothing for it to do."""

    name: str
    units: dict[str, str]  # by service
    restart: SwitchPlan
    rollback: SwitchPlan
    setups: dict[str, Setup] = field(default_factory=dict)
    policy: Policy | None = None
    target: Target | None = None
    ray: SwitchPlan | None = None
    serve: SwitchPlan | None = None


@dataclass(frozen=True)
class Inputs:
    """With no model, the set-up is good for Ray alone. `envs` has the environment of each node's services."""

    fabric: FabricPlan
    release: ReleasePlan
    model: ModelPlan | None
    engine: EnginePlan | None
    envs: Mapping[str, dict[str, str]]


def stored(ctx: Context, name: str) -> DeploymentPlan:
    """What can be done with the set-ups that the nodes have."""
    checks.check_nodes(ctx, name)
    history, units = History(ctx, name), {service.value: unit_name(name, service) for service in Service}
    return DeploymentPlan(name, units, history.restart(), history.rollback())


def plan(ctx: Context, deployment: DeploymentPlan, inputs: Inputs) -> DeploymentPlan:
    setups, history = _setups(ctx, inputs), History(ctx, deployment.name)
    setup = setups[ctx.leader]
    checks.check_ports(ctx, setup)
    checks.check_history(ctx, history, setup)
    policy = Policy(**{field.name: getattr(ctx.settings, f"vllm_serve_{field.name}") for field in fields(Policy)})
    during = _during_a_switch(policy, history.policy or policy)
    nodes = [ctx.facts[host].serve.of(deployment.name) for host in setup.hosts]
    tokens = {ctx.facts[host].serve.token for host in setup.hosts}
    has_token = setup.executor is Executor.SINGLE or (len(tokens) == 1 and "" not in tokens)
    switch = history.with_fallback(SwitchPlan(Target.of(setup, during), policy=during, is_planned=True))
    has_served = setup.id in [one.id for one in history.served]
    switch = replace(switch, checks_arguments=not has_served and any(own.vllm.is_active for own in nodes))
    is_loadable = bool(inputs.model and inputs.model.is_loadable)
    serve = _serve_switch(switch, nodes, has_token=has_token, is_loadable=is_loadable)
    ray = None
    if setup.executor is Executor.RAY:
        ray, serve = _ray_switch(ctx, switch, serve, nodes, has_token=has_token, has_model=bool(inputs.model))
    return replace(deployment, setups=setups, policy=policy, target=Target.of(setup, policy), ray=ray, serve=serve)


def _during_a_switch(planned: Policy, before: Policy) -> Policy:
    """Either set-up may end up serving, so neither is opened wider than its owner meant."""
    require_key, open_metrics = planned.require_key or before.require_key, planned.open_metrics and before.open_metrics
    return replace(planned, require_key=require_key, open_metrics=open_metrics)


def _serve_switch(
    switch: SwitchPlan, nodes: list[DeploymentFacts], *, has_token: bool, is_loadable: bool
) -> SwitchPlan | None:
    assert switch.target
    leader, setup_id = nodes[0], switch.target.id
    runs = all(own.vllm.runs(setup_id) and not own.is_stale for own in nodes) and is_loadable
    last = leader.slots.switch
    if not runs or (last.is_trial and last.setup == setup_id):
        return switch
    if leader.vllm.phase is Phase.SERVING:
        return None
    has_failed = (
        leader.restarts.consecutive or leader.vllm.phase is Phase.FAILED or (last.setup == setup_id and last.failure)
    )
    if has_failed or not has_token:
        return switch
    target = replace(switch.target, restarts=leader.restarts.total)
    return replace(switch, target=target, has_begun=True, checks_arguments=False)


def _ray_switch(
    ctx: Context,
    switch: SwitchPlan,
    serve: SwitchPlan | None,
    nodes: list[DeploymentFacts],
    *,
    has_token: bool,
    has_model: bool,
) -> tuple[SwitchPlan | None, SwitchPlan | None]:
    """The switches of ray_cluster and of vllm_serve."""
    assert switch.target
    runs = all(own.ray.runs(switch.target.id) for own in nodes)
    if any(own.vllm.is_active for own in nodes):
        # Ray cannot change under a running vLLM, so both change together, and once.
        alone = "vllm_serve" not in ctx.selected and has_model
        return (serve if alone and not runs else None), serve
    is_formed = runs and has_token and all(own.ray.phase is Phase.FORMED for own in nodes)
    ray = (
        None
        if is_formed
        else replace(switch, target=replace(switch.target, ray_only=True), fallback=None, no_way_back="")
    )
    return ray, serve and replace(serve, keep_ray=is_formed or "ray_cluster" in ctx.selected)


def _setups(ctx: Context, inputs: Inputs) -> dict[str, Setup]:
    settings, nodes, model, engine = ctx.settings, inputs.fabric.nodes, inputs.model, inputs.engine
    fixed = [node for node in nodes.values() if not node.dynamic]
    common = Setup(
        id="",
        executor=executor.choose(ctx),
        rank=0,
        nodes=[Member(host, one.interface, one.mac, "" if one.dynamic else one.address) for host, one in nodes.items()],
        release=inputs.release.id,
        venv=inputs.release.venv,
        env={},
        api_host=settings.vllm_serve_host,
        api_port=settings.vllm_serve_port,
        cluster_port=settings.vllm_serve_cluster_port,
        ray_port=settings.ray_cluster_port,
        object_store_mib=settings.ray_cluster_object_store_mib,
        firewall=settings.vllm_serve_firewall,
        peers=sorted({node.address for node in fixed} | {rail.address for node in fixed for rail in node.rails}),
        link_local_on=[],
        own_variables=environment.not_forwarded_env(list(inputs.envs.values())),
        runtime=str(ctx.layout.runtime),
    )
    if model and engine:
        common = replace(common, model=model.id, model_folders=model.folders, names=model.names)
        common = replace(common, arguments=engine.arguments, vision=engine.vision, task=engine.task)
    setups = {
        host: replace(common, rank=rank, env=inputs.envs[host], link_local_on=[node.interface] if node.dynamic else [])
        for rank, (host, node) in enumerate(nodes.items())
    }
    safer, needed = (engine.safer_choices, engine.needed_bytes) if engine else ([], 0)
    name = digest(codec.encode(setups), [choice.name for choice in safer])[:12]
    # Outside the id: total memory differs a little from boot to boot, and advice is no reason to restart.
    return {
        host: replace(
            setup, id=name, safer_choices=safer, needed_bytes=needed, stall_advice=inputs.release.stall_advice
        )
        for host, setup in setups.items()
    }
