"""Each node's set-up, and what it takes to get from what runs now to that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from ...module_utils._core.digest import digest
from ...module_utils._serve.setups import Policy, Setup
from .._build.plan import ReleasePlan
from .._core.context import Context
from .._engine import executor
from .._engine.plan import EnginePlan
from .._fabric.plan import FabricPlan
from .._models.plan import ModelPlan
from . import checks, environment


@dataclass
class ServePlan:
    """`work` is none, switch, or join for a start that an earlier run began. `ray_work` is none, form or switch."""

    id: str
    setups: dict[str, Setup]
    policy: Policy
    work: str
    ray_work: str
    ray_is_formed: bool
    needs_token: bool


def plan(
    ctx: Context,
    fabric: FabricPlan,
    release: ReleasePlan,
    model: ModelPlan | None,
    engine: EnginePlan | None,
    ranks: Mapping[str, Mapping[str, str]],
) -> ServePlan:
    """`ranks` has each node's environment. With no model, the set-up is good for Ray alone."""
    settings, kind = ctx.settings, executor.choose(ctx)
    checks.check(ctx, kind)
    envs = {
        host: environment.of_service(ranks[host], ctx.node_settings[host], release.vllm_version)
        for host in fabric.order
    }
    nodes = [
        {"host": host, "interface": node.interface, "mac": node.mac, "address": "" if node.dynamic else node.address}
        for host, node in fabric.nodes.items()
    ]
    fixed = [node for node in fabric.nodes.values() if not node.dynamic]
    common = Setup(
        id="",
        executor=kind,
        rank=0,
        nodes=nodes,
        release=release.id,
        venv=release.venv,
        env={},
        api_host=settings["vllm_serve_host"],
        api_port=settings["vllm_serve_port"],
        cluster_port=settings["vllm_serve_cluster_port"],
        ray_port=settings["ray_cluster_port"],
        object_store_mib=settings["ray_cluster_object_store_mib"],
        firewall=settings["vllm_serve_firewall"],
        peers=sorted({node.address for node in fixed} | {rail.address for node in fixed for rail in node.rails}),
        link_local_on=[],
        own_variables=environment.own_variables(list(envs.values())),
    )
    if model and engine:
        common = replace(common, model=model.id, names=model.names, arguments=engine.arguments, vision=engine.vision)
    own = {
        host: {"rank": rank, "env": envs[host], "link_local_on": [node.interface] if node.dynamic else []}
        for rank, (host, node) in enumerate(fabric.nodes.items())
    }
    # Outside the id: total memory differs a little from boot to boot, and advice is no reason to restart.
    name = digest(asdict(common), own)[:12]
    common = replace(
        common, id=name, needed_bytes=engine.needed_bytes if engine else 0, stall_advice=release.stall_advice
    )
    policy = Policy(**{field.name: settings[f"vllm_serve_{field.name}"] for field in fields(Policy)})
    setups = {host: Setup(**{**vars(common), **differences}) for host, differences in own.items()}
    return _with_work(ctx, ServePlan(name, setups, policy, "switch", "none", False, False), kind, bool(model))


def _with_work(ctx: Context, serve: ServePlan, kind: str, has_model: bool) -> ServePlan:
    facts: list[dict[str, Any]] = [ctx.facts[host]["serve"] for host in ctx.hosts]
    tokens = {own["token_digest"] for own in facts}
    serve.needs_token = kind != "single" and (len(tokens) > 1 or "" in tokens)

    def runs(service: str) -> bool:
        states = (own["services"][service] for own in facts)
        return not serve.needs_token and all(state["enabled"] and state.get("setup") == serve.id for state in states)

    if runs("vllm") and (kind != "ray" or runs("ray")):
        serving = facts[0]["services"]["vllm"]["phase"] == "serving"
        if serving and all(own["choice"]["good"] == serve.id for own in facts):
            serve.work = "none"
        elif serving or not facts[0]["restarts"]["row"]:
            serve.work = "join"
    if kind == "ray":
        if any(own["services"]["vllm"]["state"] in ("active", "activating") for own in facts):
            # Ray cannot change under a running vLLM, so both change together, and once.
            alone = "vllm_serve" not in ctx.selected and has_model
            serve.ray_work = "switch" if alone and not runs("ray") else "none"
        else:
            formed = runs("ray") and all(own["services"]["ray"]["phase"] == "formed" for own in facts)
            serve.ray_work = "none" if formed else "form"
            serve.ray_is_formed = formed or "ray_cluster" in ctx.selected
    return serve
