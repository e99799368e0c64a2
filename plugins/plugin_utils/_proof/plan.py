"""Whether the fabric needs a proof, and what each node does in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...module_utils._core.digest import digest
from ...module_utils._ops.facts import NodeFacts
from .._build.plan import ReleasePlan
from .._core.context import Context
from .._fabric.plan import FabricPlan, Rail
from .._fabric.proof import peers_in_turn

TIME_LIMIT_S = 180


@dataclass(frozen=True)
class NodeProof:
    """The arguments of roce_check and nccl_check that differ between nodes."""

    devices: list[str]
    mtu: int
    peers: list[dict[str, str]]
    rank: int
    env: dict[str, str]
    min_bus_bandwidth_gbs: int


@dataclass(frozen=True)
class ProofPlan:
    due: bool = False
    note: str = ""  # for the owner
    key: str = ""  # stands for all that a proof depends on
    backend: str = "gloo"
    rdma: bool = False
    nodes: dict[str, NodeProof] = field(default_factory=dict)
    time_limit: int = TIME_LIMIT_S


def plan(ctx: Context, fabric: FabricPlan, release: ReleasePlan, envs: Mapping[str, dict[str, str]]) -> ProofPlan:
    """`envs` has the environment of each node's services."""
    settings = ctx.settings
    if settings.spark_fabric_proof == "never" or not ctx.followers:
        return ProofPlan()
    gpus = settings.spark_accelerator == "cuda" and all(facts.system.gpu.name for facts in ctx.facts.values())
    backend, rdma = "nccl" if gpus else "gloo", settings.spark_transport == "roce"
    # The rest of the environment follows the model, and the tags of the run.
    network = {
        host: {name: value for name, value in env.items() if name.startswith(("NCCL_", "GLOO_"))}
        for host, env in envs.items()
    }
    key = digest(fabric.digest, release.id, network, backend, rdma)[:16]
    if settings.spark_fabric_proof == "auto":
        if all(facts.proof and facts.proof.key == key for facts in ctx.facts.values()):
            return ProofPlan()
        if busy := [f"{server} runs on {host}" for host, facts in ctx.facts.items() if (server := _server(facts))]:
            return ProofPlan(
                note=f"This fabric and release are not proven together yet, because {', '.join(busy)}. "
                "The first run with no server does it, or one with -e spark_fabric_proof=always."
            )
    steps = f"{'measure the rails and ' if rdma else ''}run an all-reduce over {'NCCL' if gpus else 'Gloo'}"
    nodes = {host: _node(fabric, host, envs[host]) for host in fabric.order}
    return ProofPlan(True, f"To prove the fabric: {steps}, within {TIME_LIMIT_S} s.", key, backend, rdma, nodes)


def _server(facts: NodeFacts) -> str:
    """What a proof would disturb, and be starved of memory by."""
    if any(deployment.vllm.is_active for deployment in facts.serve.deployments.values()):
        return "the server"
    return next((rival.kind for rival in facts.system.rivals if rival.kind != "program"), "")


def _rails(fabric: FabricPlan, host: str) -> list[Rail]:
    return [rail for rail in fabric.nodes[host].rails if rail.address and rail.peers]


def expectations(fabric: FabricPlan, host: str) -> tuple[list[str], int]:
    """The RDMA devices and their MTU. An adopted fabric is proven as it is, at its own MTU."""
    rails = _rails(fabric, host)
    return [rail.device for rail in rails], min((rail.mtu for rail in rails), default=0)


def _node(fabric: FabricPlan, host: str, env: dict[str, str]) -> NodeProof:
    rails = _rails(fabric, host)
    # On each rail the next node in rank order, so that every listener gets the one client that it takes.
    peers = [{"device": rail.device, "address": rail.peers[peers_in_turn(fabric, host, rail)[0]]} for rail in rails]
    # One rail gives some 12 GB/s at best, and NVIDIA passes a ring at 10.
    least = 10 if fabric.layout != "ring" and len(rails) > 1 else 6
    return NodeProof(*expectations(fabric, host), peers, fabric.order.index(host), env, least)
