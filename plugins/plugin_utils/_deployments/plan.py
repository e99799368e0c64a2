"""What it takes to get each deployment from what runs now to its planned set-up."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import PurePosixPath

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding, Severity
from ...module_utils._deploy.presence import Contents
from ...module_utils._ops.deployment_facts import DeploymentFacts
from ...module_utils._schema.deployment import DEFAULT, Executor, Policy, Setup
from ...module_utils._schema.status import Phase
from .._cluster import environment
from .._cluster.context import Context
from .._cluster.fabric import FabricPlan
from .._cluster.release import ReleasePlan
from .._config.model_spec import Entry
from .._core import selection
from .._engine import plan
from .._engine.kernels import KernelPlan
from .._engine.plan import EnginePlan
from . import setups
from .history import History, SwitchPlan, Target
from .setups import SetupInputs, of_service
from .sizing import Placement


@dataclass(frozen=True)
class DeploymentPlan:
    """Each role and operation has its switch, or None if there is nothing for it to do.

    `outdated` has the hosts whose units, policy or set-up must be stored once the switches are over.
    """

    name: str
    entry: str
    restart: SwitchPlan | None = None
    rollback: SwitchPlan | None = None
    setups: dict[str, Setup] = field(default_factory=dict)
    policy: Policy | None = None
    target: Target | None = None
    engine: EnginePlan | None = None
    ray: SwitchPlan | None = None
    serve: SwitchPlan | None = None
    outdated: list[str] = field(default_factory=list)


def stored(ctx: Context) -> dict[str, DeploymentPlan]:
    """What can be done with the set-ups that the nodes have, in the inventory's order."""
    found = (item for facts in ctx.facts.values() for item in facts.serve.deployments.items())
    held = {name for name, own in found if own.setups or own.is_format_1}
    listed = [DEFAULT, *(name for entry in ctx.settings.entries for name in entry.deployments), *sorted(held)]
    plans = {}
    # One that the inventory has can be on a node that does not answer.
    held |= set(listed[1:]) if len(ctx.facts) < len(ctx.hosts) else set()
    for name in [name for name in dict.fromkeys(listed) if name in held] or [DEFAULT]:
        check_nodes(ctx, name)
        history = History(ctx, name)
        entry = history.latest.entry if history.latest else name
        plans[name] = DeploymentPlan(name, entry, history.restart(), history.rollback())
    return plans


def policy_of(ctx: Context) -> Policy:
    return Policy(**{field.name: getattr(ctx.settings, f"vllm_serve_{field.name}") for field in fields(Policy)})


def _plan_one(ctx: Context, deployment: DeploymentPlan, inputs: SetupInputs) -> DeploymentPlan:
    name, planned = deployment.name, setups.make(ctx, inputs)
    setup, history, policy = planned[inputs.group.order[0]], History(ctx, name), policy_of(ctx)
    check_history(ctx, history, setup)
    during = during_a_switch(policy, history.policy or policy)
    nodes = [ctx.facts[host].serve.of(name) for host in setup.hosts]
    tokens = {ctx.facts[host].serve.token for host in setup.hosts}
    has_token = setup.executor is Executor.SINGLE or (len(tokens) == 1 and "" not in tokens)
    switch = history.with_fallback(SwitchPlan(Target.of(setup), policy=during, is_planned=True))
    has_served = setup.id in [one.id for one in history.served]
    switch = replace(switch, checks_arguments=not has_served and any(own.vllm.is_active for own in nodes))
    serve = _serve_switch(switch, nodes, has_token=has_token, is_loadable=_is_loadable(ctx, setup))
    ray = None
    if setup.executor is Executor.RAY:
        ray, serve = _ray_switch(ctx, switch, serve, nodes, has_token=has_token, has_model=bool(inputs.model))
    units = setups.unit_texts(ctx.layout, name)
    outdated = [
        host
        for host, own in zip(setup.hosts, nodes, strict=True)
        if ray or serve or own.contents_stamp != Contents(units, policy, planned[host]).stamp
    ]
    return replace(
        deployment,
        entry=inputs.entry,
        setups=planned,
        policy=policy,
        target=Target.of(setup),
        engine=inputs.engine,
        ray=ray,
        serve=serve,
        outdated=outdated,
    )


def _is_loadable(ctx: Context, setup: Setup) -> bool:
    names = [PurePosixPath(folder).name for folder in setup.model_folders]
    stores = [ctx.facts[host].models.store for host in setup.hosts]
    return bool(names) and all(name in store and store[name].whole for store in stores for name in names)


def during_a_switch(planned: Policy, before: Policy) -> Policy:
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
    if not runs or leader.is_tuning or leader.slots.is_on_trial:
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


_PORTS_EACH = 2


@dataclass(frozen=True)
class ClusterBase:
    """What all deployments stand on."""

    fabric: FabricPlan
    release: ReleasePlan
    kernels: KernelPlan

    def envs(
        self, ctx: Context, group: FabricPlan, entry: Entry | None = None, *layers: Mapping[str, str]
    ) -> dict[str, dict[str, str]]:
        """The environment of each node's services."""
        found = {}
        for host, node in group.nodes.items():
            settings, own = ctx.node_settings[host], self.kernels.nodes.get(host)
            home = settings.spark_cuda_home
            compat = environment.compat_variables(home, own.compat if own else "")
            env = environment.of_rank(ctx.layout, home, self.release.venv, compat, node.env, *layers)
            found[host] = of_service(env, settings.of(entry) if entry else settings, self.release.vllm_version)
        return found


def inputs_of(
    ctx: Context,
    stored: Collection[str],
    ground: ClusterBase,
    tenants: Sequence[Placement],
    engines: Mapping[str, EnginePlan],
) -> dict[str, SetupInputs]:
    """What each deployment's set-up is made from. With no tenant, Ray alone is planned."""
    whole, offsets = ground.fabric, _port_offsets(ctx, [*stored, *(tenant.name for tenant in tenants)])
    bare = SetupInputs(DEFAULT, whole, whole, ground.release, plan.choose_executor(ctx, whole), ground.envs(ctx, whole))
    inputs = {} if tenants else {DEFAULT: bare}
    for tenant in tenants:
        sizer, engine = tenant.sizer, engines[tenant.name]
        group = sizer.group(tenant.hosts)
        inputs[tenant.name] = replace(
            bare,
            entry=sizer.entry.name,
            group=group,
            executor=engine.executor,
            envs=ground.envs(ctx, group, sizer.entry, sizer.model.env, engine.env),
            port_offset=offsets[tenant.name],
            model=sizer.model,
            engine=engine,
            cache_bytes=tenant.cache,
            is_sharing=tenant.is_sharing,
        )
    return inputs


def plan_deployments(
    ctx: Context, stored: Mapping[str, DeploymentPlan], inputs: Mapping[str, SetupInputs]
) -> dict[str, DeploymentPlan]:
    """The inventory's first, and then those that only the nodes have."""
    planned = {
        name: _plan_one(ctx, stored.get(name) or DeploymentPlan(name, name), own) for name, own in inputs.items()
    }
    check_ports(ctx, (next(iter(one.setups.values())) for one in planned.values()))
    return planned | {name: one for name, one in stored.items() if name not in planned and History(ctx, name).holders}


def _port_offsets(ctx: Context, names: Sequence[str]) -> dict[str, int]:
    """A deployment keeps its ports for life, so that others come and go without moving it."""
    offsets = {DEFAULT: 0}
    for name in names:
        if (latest := History(ctx, name).latest) and latest.port_offset not in offsets.values():
            offsets.setdefault(name, latest.port_offset)
    free = (offset for offset in itertools.count(0, _PORTS_EACH) if offset not in offsets.values())
    for name in names:
        offsets[name] = offsets[name] if name in offsets else next(free)
    return offsets


_LAST_PORT = 65535


def check_ports(ctx: Context, setups: Iterable[Setup]) -> None:
    wanted = [(ctx.settings.vllm_serve_port, "vllm_serve_port", [ctx.leader], "start")]
    if ctx.settings.spark_monitoring:
        for name, hosts in (("spark_monitoring_port", [ctx.leader]), ("spark_monitoring_exporter_port", ctx.hosts)):
            wanted.append((getattr(ctx.settings, name), name, hosts, "vllm_serve"))
    for setup in setups:
        leader, ray, cluster = setup.hosts[:1], setup.ray_port, setup.cluster_port
        wanted += [(setup.api_port + step, "vllm_serve_backend_port", leader, "start") for step in (0, 1)]
        if setup.executor is not Executor.SINGLE:
            wanted.append((cluster, "vllm_serve_cluster_port", leader, "start"))
        if setup.executor is Executor.NATIVE:
            wanted.append((cluster + 1, "vllm_serve_cluster_port", leader, "start"))
        if setup.executor is Executor.RAY:
            wanted += [(ray, "ray_cluster_port", leader, "ray"), (ray + 1, "ray_cluster_port", setup.hosts, "ray")]
    first: dict[int, str] = {}
    for port, name, hosts, stage in wanted:
        if port > _LAST_PORT:
            raise SparkError(f"With all deployments, {name} comes to port {port}. Set a lower one.")
        if first.setdefault(port, name) != name:
            raise SparkError(f"{first[port]} and {name} both come to port {port}. Change one.")
        for host in hosts:
            if other := next(
                (one for one in ctx.facts[host].system.listeners if one.port == port and not one.ours), None
            ):
                evidence = f"Port {port} is taken by {other.name or 'another program'} (pid {other.pid})."
                fix = f"Stop it with: {other.stop}\nOr set {name}." if other.stop else f"Set {name}."
                ctx.report(Finding("port-in-use", "error", evidence, fix, host, tuple(dict.fromkeys(["start", stage]))))


def check_nodes(ctx: Context, name: str) -> None:
    """A run mends damaged settings by itself. A full disk must not cost a server that still runs."""
    for host, facts in ctx.facts.items():
        if facts.serve.of(name).is_format_1:
            evidence = "It has a set-up of version 0.1.0, which may still be serving. This version cannot use it yet."
            fix = "Run --tags stop, which ends it and migrates all that is stored. Then run site.yml."
            blocks = tuple(sorted({*selection.ROLES, *selection.OPERATIONS} - {"stop", "uninstall"}))
            ctx.report(Finding("migration-needed", "error", evidence, fix, host, blocks))
        for problem in facts.serve.of(name).problems:
            if problem.id == "disk-full":
                ctx.report(replace(problem, host=host, blocks=("start", "ray", "restart", "rollback")))
            else:
                severity: Severity = "error" if ctx.selected == {"doctor"} else "warning"
                ctx.report(replace(problem, host=host, severity=severity, blocks=("vllm_serve",)))


def check_history(ctx: Context, history: History, setup: Setup) -> None:
    """Say what this set-up takes over from those before it."""
    blocks = ("vllm_serve",)
    if history.good and (gone := [host for host in history.good.hosts if host not in ctx.hosts]):
        evidence = (
            f"{', '.join(gone)} served here and is no longer in the inventory. It keeps the key, and its services."
        )
        fix = "To clear it, run --tags uninstall with an inventory that names it alone."
        ctx.report(Finding("node-removed", "warning", evidence, fix, blocks=blocks))
    alike = [one for one in history.served if (one.release, one.model) == (setup.release, setup.model)]
    source = min(alike, key=lambda one: one.id != setup.id, default=None)
    for choice in (
        choice for choice in setup.safer_choices if source and choice.name in [c.name for c in source.safer]
    ):
        evidence = f"vLLM runs {choice.description}, since a first start of this model failed otherwise."
        field, name = ("args", choice.flag) if choice.flag else ("env", ", ".join(choice.env))
        where = f"vllm_serve_{field}" if setup.entry == DEFAULT else f"the {field} of {setup.entry}"
        fix = f"To decide it yourself, name {name} in {where}. A new release tries afresh."
        ctx.report(Finding("safer-choice", "warning", evidence, fix, blocks=blocks))
