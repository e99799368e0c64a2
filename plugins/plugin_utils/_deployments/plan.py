"""What it takes to get each deployment from what runs now to its planned set-up."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from ...module_utils._core.errors import Finding, Severity, SparkError
from ...module_utils._deploy.presence import DeploymentContents
from ...module_utils._ops.deployment_facts import DeploymentFacts
from ...module_utils._schema.deployment import DEFAULT, Executor, Policy, Setup, SetupSummary
from ...module_utils._schema.status import Phase
from .._cluster import environment
from .._cluster.fabric import FabricPlan
from .._cluster.release import ReleasePlan
from .._config.settings import ModelSpec
from .._core import selection
from .._engine import plan
from .._engine.kernels import KernelPlan
from .._engine.plan import EnginePlan
from . import setups
from .history import ServingCluster, SwitchPlan
from .setups import SetupInputs, of_service
from .sizing import Placement


@dataclass(frozen=True)
class DeploymentPlan:
    """One deployment's set-ups, with the switch of each role and operation, or None if that has nothing to do.

    `outdated` has the hosts whose units, policy or set-up must be stored once the switches are over.
    """

    name: str
    entry: str
    restart: SwitchPlan | None = None
    rollback: SwitchPlan | None = None
    setups: dict[str, Setup] = field(default_factory=dict)
    policy: Policy | None = None
    target: SetupSummary | None = None
    engine: EnginePlan | None = None
    ray: SwitchPlan | None = None
    serve: SwitchPlan | None = None
    outdated: list[str] = field(default_factory=list)


def stored(cluster: ServingCluster) -> dict[str, DeploymentPlan]:
    """Return what can be done with the set-ups that the nodes have, in the inventory's order."""
    found = (item for facts in cluster.facts.values() for item in facts.serve.deployments.items())
    held = {name for name, own in found if own.setups or own.is_format_1}
    listed = [DEFAULT, *(name for entry in cluster.settings.models for name in entry.deployments), *sorted(held)]
    plans = {}
    # One that the inventory has can be on a node that does not answer.
    held |= set(listed[1:]) if len(cluster.facts) < len(cluster.hosts) else set()
    for name in [name for name in dict.fromkeys(listed) if name in held] or [DEFAULT]:
        history = cluster.history(name)
        entry = history.latest.entry if history.latest else name
        plans[name] = DeploymentPlan(name, entry, history.restart(), history.rollback())
    return plans


def _plan_one(cluster: ServingCluster, deployment: DeploymentPlan, inputs: SetupInputs) -> DeploymentPlan:
    name, planned = deployment.name, setups.make(cluster, inputs)
    setup, history, policy = planned[inputs.group.order[0]], cluster.history(name), setups.policy_of(cluster.settings)
    during = during_a_switch(policy, history.policy or policy)
    nodes = [cluster.facts[host].serve.of(name) for host in setup.hosts]
    tokens = {cluster.facts[host].serve.token for host in setup.hosts}
    has_token = setup.executor is Executor.SINGLE or (len(tokens) == 1 and "" not in tokens)
    switch = history.with_fallback(SwitchPlan(setup.summary(), policy=during, is_planned=True))
    has_served = setup.id in [one.id for one in history.served]
    switch = replace(switch, checks_arguments=not has_served and any(own.vllm.is_active for own in nodes))
    serve = _serve_switch(switch, nodes, has_token=has_token, is_loadable=_is_loadable(cluster, setup))
    ray = None
    if setup.executor is Executor.RAY:
        ray, serve = _ray_switch(cluster, switch, serve, nodes, has_token=has_token, has_model=bool(inputs.model))
    if inputs.spec and inputs.spec.start != "always":  # a run stores it, and starts nothing
        ray = serve = None
    units = setups.unit_texts(cluster.layout, name)
    outdated = [
        host
        for host, own in zip(setup.hosts, nodes, strict=True)
        if ray or serve or own.contents_stamp != DeploymentContents(units, policy, planned[host]).stamp
    ]
    return replace(
        deployment,
        entry=inputs.entry,
        setups=planned,
        policy=policy,
        target=setup.summary(),
        engine=inputs.engine,
        ray=ray,
        serve=serve,
        outdated=outdated,
    )


def _is_loadable(cluster: ServingCluster, setup: Setup) -> bool:
    names = [PurePosixPath(folder).name for folder in setup.model_folders]
    stores = [cluster.facts[host].models.store for host in setup.hosts]
    return bool(names) and all(name in store and store[name].whole for store in stores for name in names)


def during_a_switch(planned: Policy, before: Policy) -> Policy:
    """Return the stricter of two policies. Either set-up may end up serving, and neither is opened wider than meant."""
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
    return replace(switch, restarts=leader.restarts.total, has_begun=True, checks_arguments=False)


def _ray_switch(
    cluster: ServingCluster,
    switch: SwitchPlan,
    serve: SwitchPlan | None,
    nodes: list[DeploymentFacts],
    *,
    has_token: bool,
    has_model: bool,
) -> tuple[SwitchPlan | None, SwitchPlan | None]:
    """Return the switches of ray_cluster and of vllm_serve."""
    assert switch.target
    runs = all(own.ray.runs(switch.target.id) for own in nodes)
    if any(own.vllm.is_active for own in nodes):
        # Ray cannot change under a running vLLM, so both change together, and once.
        alone = "vllm_serve" not in cluster.selected and has_model
        return (serve if alone and not runs else None), serve
    is_formed = runs and has_token and all(own.ray.phase is Phase.FORMED for own in nodes)
    ray = None if is_formed else replace(switch, ray_only=True, fallback=None, no_way_back="")
    return ray, serve and replace(serve, keep_ray=is_formed or "ray_cluster" in cluster.selected)


_PORTS_EACH = 2


@dataclass(frozen=True)
class ClusterBase:
    """What all deployments stand on."""

    fabric: FabricPlan
    release: ReleasePlan
    kernels: KernelPlan

    def envs(
        self, cluster: ServingCluster, group: FabricPlan, spec: ModelSpec | None = None, *layers: Mapping[str, str]
    ) -> dict[str, dict[str, str]]:
        """Return the environment of each node's services."""
        found = {}
        for host, node in group.nodes.items():
            settings, own = cluster.host_settings(host), self.kernels.nodes.get(host)
            home = settings.spark_cuda_home
            compat = environment.compat_variables(home, own.compat if own else "")
            env = environment.of_rank(cluster.layout, home, self.release.venv, compat, node.env, *layers)
            found[host] = of_service(env, cluster.settings, settings, spec, self.release.vllm_version)
        return found


def inputs_of(
    cluster: ServingCluster,
    stored: Collection[str],
    base: ClusterBase,
    placements: Sequence[Placement],
    engines: Mapping[str, EnginePlan],
) -> dict[str, SetupInputs]:
    """Return what each deployment's set-up is made from. With no placement, Ray alone is planned."""
    whole, offsets = base.fabric, _port_offsets(cluster, [*stored, *(placement.name for placement in placements)])
    bare = SetupInputs(
        None,
        whole,
        whole,
        base.release,
        plan.choose_executor(cluster.settings.executor, whole),
        base.envs(cluster, whole),
    )
    inputs = {} if placements else {DEFAULT: bare}
    for placement in placements:
        sizer, engine = placement.sizer, engines[placement.name]
        group = sizer.group(placement.hosts)
        inputs[placement.name] = replace(
            bare,
            spec=sizer.spec,
            release=sizer.release,
            group=group,
            executor=engine.executor,
            envs=base.envs(cluster, group, sizer.spec, sizer.model.env, engine.env),
            port_offset=offsets[placement.name],
            model=sizer.model,
            engine=engine,
            cache_bytes=placement.cache,
            is_sharing=placement.is_sharing,
        )
    return inputs


def plan_deployments(
    cluster: ServingCluster, stored: Mapping[str, DeploymentPlan], inputs: Mapping[str, SetupInputs]
) -> tuple[dict[str, DeploymentPlan], list[Finding]]:
    """Plan the inventory's deployments. After them come those that only the nodes have."""
    planned = {
        name: _plan_one(cluster, stored.get(name) or DeploymentPlan(name, name), own) for name, own in inputs.items()
    }
    leaders = {name: next(iter(one.setups.values())) for name, one in planned.items()}
    findings = [found for name, setup in leaders.items() for found in _history_findings(cluster, name, setup)]
    findings += _port_findings(cluster, leaders.values())
    others = {name: one for name, one in stored.items() if name not in planned and cluster.history(name).holders}
    return planned | others, findings


def _port_offsets(cluster: ServingCluster, names: Sequence[str]) -> dict[str, int]:
    """Return each deployment's offset. It keeps its ports for life, so that others come and go without moving it."""
    offsets = {DEFAULT: 0}
    for name in names:
        if (latest := cluster.history(name).latest) and latest.port_offset not in offsets.values():
            offsets.setdefault(name, latest.port_offset)
    free = (offset for offset in itertools.count(0, _PORTS_EACH) if offset not in offsets.values())
    for name in names:
        offsets[name] = offsets[name] if name in offsets else next(free)
    return offsets


_LAST_PORT = 65535


def _port_findings(cluster: ServingCluster, setups: Iterable[Setup]) -> Iterator[Finding]:
    wanted = [(cluster.settings.vllm_serve_port, "vllm_serve_port", [cluster.leader], "start")]
    if cluster.settings.spark_monitoring:
        for name, hosts in (
            ("spark_monitoring_port", [cluster.leader]),
            ("spark_monitoring_exporter_port", cluster.hosts),
        ):
            wanted.append((getattr(cluster.settings, name), name, hosts, "vllm_serve"))
    for setup in setups:
        leader, ray, ranks = setup.hosts[:1], setup.ray_port, setup.cluster_port
        wanted += [(setup.api_port + step, "vllm_serve_backend_port", leader, "start") for step in (0, 1)]
        if setup.executor is not Executor.SINGLE:
            wanted.append((ranks, "vllm_serve_cluster_port", leader, "start"))
        if setup.executor is Executor.NATIVE:
            wanted.append((ranks + 1, "vllm_serve_cluster_port", leader, "start"))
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
                (one for one in cluster.facts[host].system.listeners if one.port == port and not one.ours), None
            ):
                evidence = f"Port {port} is taken by {other.name or 'another program'} (pid {other.pid})."
                fix = f"Stop it with: {other.stop}\nOr set {name}." if other.stop else f"Set {name}."
                yield Finding("port-in-use", "error", evidence, fix, host, tuple(dict.fromkeys(["start", stage])))


def node_findings(cluster: ServingCluster, name: str) -> Iterator[Finding]:
    """Yield what the nodes report. A run mends damaged records, but a full disk must not cost a running server."""
    for host, facts in cluster.facts.items():
        if facts.serve.of(name).is_format_1:
            evidence = "It has a set-up of version 0.1.0, which may still be serving. This version cannot use it yet."
            fix = "Run --tags stop, which ends it and migrates all that is stored. Then run site.yml."
            blocks = tuple(sorted({*selection.ROLES, *selection.OPERATIONS} - {"stop", "uninstall"}))
            yield Finding("migration-needed", "error", evidence, fix, host, blocks)
        for problem in facts.serve.of(name).problems:
            if problem.id == "disk-full":
                yield replace(problem, host=host, blocks=("start", "ray", "restart", "rollback"))
            else:
                severity: Severity = "error" if cluster.selected == {"doctor"} else "warning"
                yield replace(problem, host=host, severity=severity, blocks=("vllm_serve",))


def _history_findings(cluster: ServingCluster, deployment: str, setup: Setup) -> Iterator[Finding]:
    """Yield what this set-up takes over from those before it."""
    history, blocks = cluster.history(deployment), ("vllm_serve",)
    if history.good and (gone := [host for host in history.good.hosts if host not in cluster.hosts]):
        evidence = (
            f"{', '.join(gone)} served here and is no longer in the inventory. It keeps the key, and its services."
        )
        fix = "To clear it, run --tags uninstall with an inventory that names it alone."
        yield Finding("node-removed", "warning", evidence, fix, blocks=blocks)
    alike = [one for one in history.served if (one.release, one.model) == (setup.release, setup.model)]
    source = min(alike, key=lambda one: one.id != setup.id, default=None)
    for choice in (
        choice for choice in setup.safer_choices if source and choice.name in [c.name for c in source.safer]
    ):
        evidence = f"vLLM runs {choice.description}, since a first start of this model failed otherwise."
        field, name = ("args", choice.flag) if choice.flag else ("env", ", ".join(choice.env))
        where = f"vllm_serve_{field}" if setup.entry == DEFAULT else f"the {field} of {setup.entry}"
        fix = f"To decide it yourself, name {name} in {where}. A new release tries afresh."
        yield Finding("safer-choice", "warning", evidence, fix, blocks=blocks)
