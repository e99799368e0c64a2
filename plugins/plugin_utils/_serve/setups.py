"""What each node of a deployment needs to serve."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...module_utils._core import codec
from ...module_utils._core.digest import digest
from ...module_utils._schema.deployment import LOOPBACK, Executor, Member, Setup
from .._build.plan import ReleasePlan
from .._core import runtime
from .._core.context import Context
from .._engine.plan import EnginePlan
from .._fabric import groups
from .._fabric.plan import FabricPlan
from .._models.plan import ModelPlan
from .._settings import fingerprints
from . import environment


@dataclass(frozen=True)
class Inputs:
    """With no model, the set-up is good for Ray alone. `group` is the deployment's part of the fabric."""

    entry: str
    fabric: FabricPlan
    group: FabricPlan
    release: ReleasePlan
    executor: Executor
    envs: Mapping[str, dict[str, str]]  # of each node's services
    port_offset: int = 0
    model: ModelPlan | None = None
    engine: EnginePlan | None = None
    cache_bytes: int = 0
    is_sharing: bool = False


def make(ctx: Context, inputs: Inputs) -> dict[str, Setup]:
    """By host, in rank order."""
    settings, nodes, model, engine = ctx.settings, inputs.group.nodes, inputs.model, inputs.engine
    api_host, gateway_address = way_from_leader(ctx, inputs.fabric, inputs.group.order[0])
    common = Setup(
        id="",
        executor=inputs.executor,
        rank=0,
        nodes=[Member(host, one.interface, one.mac, "" if one.dynamic else one.address) for host, one in nodes.items()],
        release=inputs.release.id,
        venv=inputs.release.venv,
        env={},
        api_host=api_host,
        api_port=settings.vllm_serve_backend_port + inputs.port_offset,
        cluster_port=settings.vllm_serve_cluster_port + inputs.port_offset,
        ray_port=settings.ray_cluster_port + inputs.port_offset,
        object_store_mib=settings.ray_cluster_object_store_mib,
        firewall=settings.vllm_serve_firewall,
        peers=[],
        link_local_on=[],
        own_variables=environment.not_forwarded_env(list(inputs.envs.values())),
        services_digest=runtime.digest(*runtime.SERVICES),
        entry=inputs.entry,
        port_offset=inputs.port_offset,
    )
    if model and engine:
        common = replace(common, model=model.id, model_folders=model.folders, names=model.names)
        common = replace(common, arguments=engine.arguments, vision=engine.vision, task=engine.task)
    setups = {host: replace(common, rank=rank, env=inputs.envs[host]) for rank, host in enumerate(nodes)}
    safer = engine.safer_choices if engine else []
    name = digest(codec.encode(setups), [choice.name for choice in safer])[:12]
    fixed = [node for node in inputs.fabric.nodes.values() if not node.dynamic]
    rails = (rail.address for node in fixed for rail in node.rails)
    peers = {gateway_address, *(node.address for node in fixed), *rails} - {""}
    # Outside the id is what is no reason to restart: other nodes and deployments, advice, memory to the byte, and
    # code that the services do not run.
    return {
        host: replace(
            setup,
            id=name,
            runtime=str(ctx.layout.runtime),
            planner_digest=runtime.planner_digest(),
            gateway=ctx.leader,
            peers=sorted(peers),
            link_local_on=[node.interface] if (node := inputs.fabric.nodes[host]).dynamic else [],
            takes_turns=inputs.is_sharing,
            fingerprints=fingerprints.with_nodes(settings.fingerprints.get(inputs.entry, {}), ctx.hosts),
            safer_choices=safer,
            files=engine.files if engine else {},
            stall_advice=inputs.release.stall_advice,
            needed_bytes=engine.needed_bytes if engine else 0,
            cache_bytes=inputs.cache_bytes,
            max_model_len=engine.max_model_len if engine else 0,
            gives_logprobs=bool(engine and engine.gives_logprobs),
            has_chat_template=bool(model and model.has_chat_template) or "--chat-template" in setup.arguments,
        )
        for host, setup in setups.items()
    }


def way_from_leader(ctx: Context, fabric: FabricPlan, host: str) -> tuple[str, str]:
    """Where a service listens on this host, and the leader's own address if no rail with fixed ones joins the two."""
    if host == ctx.leader:
        return LOOPBACK, ""
    if address := groups.address_for(fabric, host, ctx.leader):
        return address, ""
    return ctx.facts[host].system.management.address, ctx.facts[ctx.leader].system.management.address
