"""Whether the fabric needs a proof, and what each node does in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.digest import digest
from .._core.settings import Settings
from .._fabric.proof import peers_in_turn
from .._serve.environment import of_service

TIME_LIMIT_S = 180


@dataclass(frozen=True)
class ProofPlan:
    due: bool
    note: str = ""  # for the owner
    key: str = ""  # stands for all that a proof depends on
    backend: str = "gloo"
    rdma: bool = False
    env: dict[str, dict[str, str]] = field(default_factory=dict)


def decide(plan: Mapping[str, Any], facts: Mapping[str, Any], settings: Mapping[str, Settings]) -> ProofPlan:
    own = settings[plan["leader"]]
    if own["spark_fabric_proof"] == "never" or not plan["followers"]:
        return ProofPlan(False)
    hosts = plan["fabric"]["order"]
    env = {
        host: of_service(plan["environment"][host], settings[host], plan["release"]["vllm_version"]) for host in hosts
    }
    gpus = own["spark_accelerator"] == "cuda" and all(facts[host]["system"]["gpu"]["name"] for host in hosts)
    backend, rdma = "nccl" if gpus else "gloo", own["spark_transport"] == "roce"
    key = _key(plan, env, backend, rdma)

    if own["spark_fabric_proof"] == "auto":
        if all((facts[host]["proof"]["record"] or {}).get("key") == key for host in hosts):
            return ProofPlan(False)
        if busy := [f"{server} runs on {host}" for host in hosts if (server := _server(facts[host]))]:
            return ProofPlan(
                False,
                f"This fabric and release are not proven together yet, because {', '.join(busy)}. "
                "The first run with no server does it, or one with -e spark_fabric_proof=always.",
            )
    steps = f"{'measure the rails and ' if rdma else ''}run an all-reduce over {'NCCL' if gpus else 'Gloo'}"
    return ProofPlan(True, f"To prove the fabric: {steps}, within {TIME_LIMIT_S} s.", key, backend, rdma, env)


def _key(plan: Mapping[str, Any], env: Mapping[str, Mapping[str, str]], backend: str, rdma: bool) -> str:
    # The rest of the environment follows the model, and the tags of the run.
    network = {
        host: {name: value for name, value in variables.items() if name.startswith(("NCCL_", "GLOO_"))}
        for host, variables in env.items()
    }
    return digest(plan["fabric"]["digest"], plan["release"]["id"], network, backend, rdma)[:16]


def _server(facts: Mapping[str, Any]) -> str:
    """What a proof would disturb, and be starved of memory by."""
    if facts["proof"]["serving"]:
        return "the server"
    return next((str(rival["kind"]) for rival in facts["system"]["rivals"] if rival["kind"] != "program"), "")


def rails_of(fabric: Mapping[str, Any], host: str) -> list[Mapping[str, Any]]:
    return [rail for rail in fabric["nodes"][host]["rails"] if rail["address"] and rail["peers"]]


def expectations(fabric: Mapping[str, Any], host: str) -> dict[str, Any]:
    """The arguments of roce_check. An adopted fabric is proven as it is, at its own MTU."""
    rails = rails_of(fabric, host)
    return {"devices": [rail["device"] for rail in rails], "mtu": min((rail["mtu"] for rail in rails), default=0)}


def partners(fabric: Mapping[str, Any], host: str) -> list[dict[str, str]]:
    """On each rail the next node in rank order, so that every listener gets the one client that it takes."""
    return [
        {"device": rail["device"], "address": rail["peers"][peers_in_turn(fabric, host, rail)[0]]}
        for rail in rails_of(fabric, host)
    ]


def rank_of(plan: Mapping[str, Any], proof: Mapping[str, Any], host: str) -> dict[str, Any]:
    """The arguments of nccl_check."""
    fabric = plan["fabric"]
    order = fabric["order"]
    # One rail gives some 12 GB/s at best, and NVIDIA passes a ring at 10.
    both_rails = fabric["layout"] != "ring" and len(rails_of(fabric, host)) > 1
    return {
        "python": f"{plan['release']['venv']}/bin/python",
        "user": plan["layout"]["user"],
        "env": proof["env"][host],
        "inherit_env": False,
        "backend": proof["backend"],
        "transport": "roce" if proof["rdma"] else "tcp",
        "min_bus_bandwidth_gbs": 10 if both_rails else 6,
        "timeout": TIME_LIMIT_S,
        "all_reduce": {
            "rank": order.index(host),
            "ranks": len(order),
            "master_address": fabric["nodes"][order[0]]["address"],
        },
    }
