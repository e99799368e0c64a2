"""The fabric's proofs: the routes that are pinged, what each node does in the all-reduce, and the verdict on it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._core.errors import Finding
from ...module_utils._core.records import digest
from ...module_utils._fabric.cables import Route
from ...module_utils._fabric.facts import FabricRecord
from ...module_utils._nccl.results import UNEXPLAINED
from ...module_utils._nccl.stored_proof import AllReduce
from ...module_utils._ops.fabric import Checked
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._rdma.measure import Measurement
from .._knowledge.failures import explain
from .cluster import Cluster
from .fabric import FabricPlan, Rail
from .release import ReleasePlan


def peers_in_turn(fabric: FabricPlan, host: str, rail: Rail) -> list[str]:
    """Return the peers on a rail in rank order, starting after this host."""
    rank = fabric.order.index(host)
    return [peer for peer in fabric.order[rank + 1 :] + fabric.order[:rank] if peer in rail.peers]


def routes(fabric: FabricPlan, listeners: Mapping[str, Checked], host: str) -> Iterator[Route]:
    """Yield a route from each rail to each peer on it."""
    for rail in fabric.nodes[host].rails:
        for peer in peers_in_turn(fabric, host, rail):
            there = next(end.netdev for end in fabric.nodes[peer].rails if end.lane == rail.lane)
            source, target = listeners[host].addresses.get(rail.netdev), listeners[peer].addresses.get(there)
            if source and target:
                yield Route(rail.netdev, source, peer, there, target, rail.mtu, listeners[peer].ports[target])


def record(fabric: FabricPlan, listeners: Mapping[str, Checked], hosts: list[str], host: str) -> FabricRecord:
    """Return what a node stores. `hosts` are in the inventory's order, which a rerun compares before any trace."""
    first: dict[str, Route] = {}
    for route in routes(fabric, listeners, host):
        first.setdefault(route.netdev, replace(route, port=0))
    survey = fabric.nodes[host].survey
    return FabricRecord(fabric.layout, hosts, fabric.digest, fabric.adopted, list(first.values()), survey)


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


def plan(cluster: Cluster, fabric: FabricPlan, release: ReleasePlan, envs: Mapping[str, dict[str, str]]) -> ProofPlan:
    """Plan the proof. `envs` has the environment of each node's services."""
    settings = cluster.settings
    if settings.spark_fabric_proof == "never" or not cluster.followers:
        return ProofPlan()
    gpus = settings.spark_accelerator == "cuda" and all(facts.system.gpu.name for facts in cluster.facts.values())
    backend, rdma = "nccl" if gpus else "gloo", settings.spark_transport == "roce"
    # The rest of the environment follows the model, and the tags of the run.
    network = {
        host: {name: value for name, value in env.items() if name.startswith(("NCCL_", "GLOO_"))}
        for host, env in envs.items()
    }
    key = digest(fabric.digest, release.id, network, backend, rdma)[:16]
    if settings.spark_fabric_proof == "auto":
        if all(facts.proof and facts.proof.key == key for facts in cluster.facts.values()):
            return ProofPlan()
        if busy := [f"{server} runs on {host}" for host, facts in cluster.facts.items() if (server := _server(facts))]:
            return ProofPlan(
                note=f"This fabric and release are not proven together yet, because {', '.join(busy)}. "
                "The first run with no server does it, or one with -e spark_fabric_proof=always."
            )
    steps = f"{'measure the rails and ' if rdma else ''}run an all-reduce over {'NCCL' if gpus else 'Gloo'}"
    nodes = {host: _node(fabric, host, envs[host]) for host in fabric.order}
    return ProofPlan(True, f"To prove the fabric: {steps}, within {TIME_LIMIT_S} s.", key, backend, rdma, nodes)


def _server(facts: NodeFacts) -> str:
    """Return what a proof would disturb, and be starved of memory by."""
    if any(deployment.vllm.is_active for deployment in facts.serve.deployments.values()):
        return "the server"
    return next((rival.kind for rival in facts.system.rivals if rival.kind != "program"), "")


def _rails(fabric: FabricPlan, host: str) -> list[Rail]:
    return [rail for rail in fabric.nodes[host].rails if rail.address and rail.peers]


def expectations(fabric: FabricPlan, host: str) -> tuple[list[str], int]:
    """Return the RDMA devices and their MTU. An adopted fabric is proven as it is, at its own MTU."""
    rails = _rails(fabric, host)
    return [rail.device for rail in rails], min((rail.mtu for rail in rails), default=0)


def _node(fabric: FabricPlan, host: str, env: dict[str, str]) -> NodeProof:
    rails = _rails(fabric, host)
    # On each rail the next node in rank order, so that every listener gets the one client that it takes.
    peers = [{"device": rail.device, "address": rail.peers[peers_in_turn(fabric, host, rail)[0]]} for rail in rails]
    # One rail gives some 12 GB/s at best, and NVIDIA passes a ring at 10.
    least = 10 if fabric.layout != "ring" and len(rails) > 1 else 6
    return NodeProof(*expectations(fabric, host), peers, fabric.order.index(host), env, least)


# A card stuck at 25 Gb/s or less cannot carry this over its two rails; a healthy single rail carries more.
_DEGRADED_BUS_GBS = 6.25


@dataclass(frozen=True)
class RailsResult:
    """The result of roce_check. It has no `findings` if it could not run, and `msg` then says why."""

    findings: list[Finding] | None = None
    measurements: list[Measurement] = field(default_factory=list)
    msg: str = ""

    @property
    def found(self) -> list[Finding]:
        failed = Finding("perftest-failed", "warning", self.msg, "Run roce_check by itself to see more.")
        return [failed] if self.findings is None else self.findings


@dataclass(frozen=True)
class RankResult:
    """The result of nccl_check."""

    findings: list[Finding]
    all_reduce: AllReduce = field(default_factory=AllReduce)
    nccl_version: str = ""
    log: str = ""


@dataclass(frozen=True)
class Verdict:
    findings: list[Finding]
    rails: dict[str, list[Measurement]]
    ranks: dict[str, RankResult]


def weigh(rails: Mapping[str, Sequence[Finding]], ranks: Mapping[str, RankResult]) -> list[Finding]:
    """Return all nodes' findings, weighed by the all-reduce: it is the server's work, so it has the last word."""
    findings = [
        replace(each, host=host)
        for host, rank in ranks.items()
        # The session's limit is not that of the probe or of the services, which have none.
        for each in (*(found for found in rails.get(host, ()) if found.id != "memlock-low"), *rank.findings)
    ]
    if all(rank.all_reduce.verified and rank.all_reduce.bus_bandwidth_gbs is not None for rank in ranks.values()):
        findings = [_after_success(finding, ranks[finding.host].all_reduce) for finding in findings]
    elif any(finding.severity == "error" and finding.id != "nccl-peer-failed" for finding in findings):
        findings = [finding for finding in findings if finding.id != "nccl-peer-failed"]
    return list(dict.fromkeys(findings))


def _after_success(finding: Finding, result: AllReduce) -> Finding:
    confirmed = {
        "nccl-socket-fallback": result.transport == "socket",
        "cx7-degraded-13g": result.transport == "ib" and (result.bus_bandwidth_gbs or 0) < _DEGRADED_BUS_GBS,
    }
    if finding.severity == "error" and not confirmed.get(finding.id):
        return replace(finding, severity="warning")
    return finding


def summary(rails: Sequence[Measurement], result: AllReduce, nccl_version: str) -> list[str]:
    """Return one node's figures."""
    lines = [f"{each.device} to {each.peer}: {each.bandwidth_gbps:g} Gb/s, {each.latency_us:g} us" for each in rails]
    if result.verified and result.bus_bandwidth_gbs is not None:
        library = f"NCCL {nccl_version}" if result.backend == "nccl" else "Gloo"
        way = {"ib": "RDMA", "socket": "TCP"}.get(result.transport, "an unknown transport")
        on = f" on {', '.join(result.devices)}" if result.devices else ""
        lines.append(f"{library} all-reduce over {way}{on}: sum right, {result.bus_bandwidth_gbs:g} GB/s")
    return lines


# The module judges the transport itself, and knows whether TCP was chosen and whether the ranks met.
_JUDGED = ("nccl-socket-fallback", "nccl-arm-deadlock", "rank-never-joined")


def with_causes(findings: list[Finding], log: str) -> list[Finding]:
    """Put the causes that the log names in place of a bare "the probe failed"."""
    others = [finding for finding in findings if finding.id not in UNEXPLAINED]
    if others == findings:
        return findings
    causes = [
        Finding(kind["id"], "error", f"The probe's log says: {kind['evidence']} ({kind['cause']})", kind["fix"])
        for kind in explain(log)
        if kind["id"] not in _JUDGED
    ]
    return [*others, *causes] if causes else findings
