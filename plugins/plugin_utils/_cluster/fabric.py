"""The fabric's part of the plan: cables, addresses, and the variables that make NCCL and Gloo use them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._core.records import digest
from ...module_utils._fabric.cables import Survey
from ...module_utils._fabric.change import NetworkChange
from ...module_utils._fabric.facts import FabricFacts
from ...module_utils._fabric.netplan import LINK_LOCAL
from ...module_utils._fabric.rails import RailState, is_link_local
from ...module_utils._ops.facts import NodeFacts
from .._core import selection
from . import addressing, cabling, netplan
from .addressing import Addresses
from .cabling import Cabling
from .cluster import Cluster


@dataclass
class Rail:
    """One end of a rail. `address` is empty for a 169.254 one that the node has yet to pick."""

    device: str
    netdev: str
    address: str
    prefix: int
    mtu: int
    peers: dict[str, str] = field(default_factory=dict)
    mac: str = ""
    lane: int = 0


@dataclass
class FabricNode:
    """One node of the fabric.

    `address` and `interface` are where the ranks find each other. A `dynamic` address can change at a boot.
    """

    address: str
    interface: str
    dynamic: bool = False
    env: dict[str, str] = field(default_factory=dict)
    rails: list[Rail] = field(default_factory=list)
    mac: str = ""
    change: NetworkChange | None = None
    survey: Survey = field(default_factory=Survey)


@dataclass
class FabricPlan:
    """The cables and addresses. `order` and `nodes` are in rank order, which on a ring of four follows the cables."""

    layout: str
    order: list[str]
    nodes: dict[str, FabricNode]
    digest: str
    adopted: bool = False
    proven: bool = True  # as planned, and nothing has moved since


def single(host: str) -> FabricPlan:
    return FabricPlan("single", [host], {host: FabricNode("127.0.0.1", "lo", env=_socket_variables("lo"))}, "single")


def digest_of(layout: str, nodes: Mapping[str, FabricNode]) -> str:
    shape = {
        host: [node.env, [(rail.netdev, rail.mtu, "" if node.dynamic else rail.address) for rail in node.rails]]
        for host, node in nodes.items()
    }
    return digest(layout, shape)[:16]


def plan(cluster: Cluster) -> tuple[FabricPlan | None, list[Finding]]:
    if not cluster.followers:
        return single(cluster.leader), []
    facts = {host: cluster.facts[host].fabric for host in cluster.hosts}
    if findings := list(_absent_cards(facts)):
        return None, findings
    surveys = {host: _survey(cluster.facts[host]) for host in cluster.hosts}
    cables, findings = _trace(facts, surveys)
    if not cables:
        return None, findings
    if cables.spare:
        evidence = "More cables are plugged in than are used. One already carries all that a node's PCIe lanes can."
        findings.append(Finding("cable-spare", "info", evidence, ""))
    adopted = cluster.settings.cx7_netplan_existing == "adopt" and bool(addressing.owners(cables, facts))
    addresses = addressing.adopt(cables, facts) if adopted else _own_addresses(cluster, cables)
    findings += addressing.adoption_findings(cables, addresses, facts) if adopted else ()
    nodes = _nodes(cluster, cables, addresses, adopted)
    for host, node in nodes.items():
        node.survey = surveys[host]
    name = digest_of(cables.layout, nodes)
    proven = all(
        own.holds and own.record and own.record.digest == name and not nodes[host].change for host, own in facts.items()
    )
    findings += (*_unapplied_changes(cluster, nodes), *_shared_arp(cluster, nodes))
    return FabricPlan(cables.layout, cables.order, nodes, name, adopted, proven), findings


def _survey(facts: NodeFacts) -> Survey:
    """Return the new trace of the cables, or the stored one where that fabric still holds."""
    return facts.survey or (facts.fabric.record.survey if facts.fabric.record else Survey())


def _trace(facts: Mapping[str, FabricFacts], surveys: Mapping[str, Survey]) -> tuple[Cabling | None, list[Finding]]:
    """Return the cabling, or else the bonds in its way. One on a port that the fabric does not need is the owner's."""
    rails = {host: own.rails for host, own in facts.items()}
    try:
        cables = cabling.trace(rails, surveys)
    except SparkError:
        if bonds := list(_bonds(facts, rails)):  # a bond can swallow the frames that trace a cable
            return None, bonds
        raise
    bonds = list(_bonds(facts, {host: [lane[host] for lane in cables.lanes if host in lane] for host in facts}))
    return None if bonds else cables, bonds


def _bonds(facts: Mapping[str, FabricFacts], rails: Mapping[str, list[RailState]]) -> Iterator[Finding]:
    for host, links in rails.items():
        yield from cabling.bond_findings(host, facts[host], [link.netdev for link in links])


def _absent_cards(facts: Mapping[str, FabricFacts]) -> Iterator[Finding]:
    for host in (host for host, own in facts.items() if not own.rails):
        evidence = "It has no RDMA device. A Spark powers its ConnectX card off while no cable is plugged in."
        yield Finding("cx7-absent", "error", evidence, "Plug in the QSFP cable, and reboot.", host)


def _own_addresses(cluster: Cluster, cables: Cabling) -> Addresses:
    typed = {host: cluster.host_settings(host).cx7_netplan_addresses for host in cluster.hosts}
    if cluster.settings.cx7_netplan_mode == "link_local":
        if cables.layout == "ring" or any(typed.values()):
            raise SparkError(
                "cx7_netplan_mode=link_local has one subnet, and suits neither a ring nor given addresses."
            )
        return [{} if index else dict.fromkeys(lane, LINK_LOCAL) for index, lane in enumerate(cables.lanes)]
    routes: dict[str, str] = {}
    for host in cluster.hosts:
        own = cluster.facts[host].fabric
        rails = {*(lane[host].netdev for lane in cables.lanes if host in lane), *addressing.our_addresses(own)}
        for network, netdev in own.routes.items():
            if netdev not in rails:
                routes.setdefault(network, f"{host} routes over {netdev}")
    if any(typed.values()):
        return addressing.given(cables.lanes, typed, routes)
    return addressing.assign(cables.lanes, _held(cluster, cables), routes, cluster.settings.cx7_netplan_pool)


def _held(cluster: Cluster, cables: Cabling) -> Addresses:
    """Return the addresses to keep: our own, even if the cable has moved to the other port, and SSH's."""
    held: Addresses = [{} for _ in cables.lanes]
    for host in cluster.hosts:
        facts = cluster.facts[host].fabric
        ours = {netdev: one for netdev, one in addressing.our_addresses(facts).items() if one != LINK_LOCAL}
        links = {index: lane[host] for index, lane in enumerate(cables.lanes) if host in lane}
        moved = [one for netdev, one in ours.items() if netdev not in [link.netdev for link in links.values()]]
        for index, link in links.items():
            in_use = [one for one in link.ipv4 if one.startswith(f"{facts.came_in_by}/") and not is_link_local(one)]
            if address := next(iter(in_use), "") or ours.get(link.netdev) or (moved.pop(0) if moved else ""):
                held[index][host] = address
    return held


def _nodes(cluster: Cluster, cables: Cabling, addresses: Addresses, adopted: bool) -> dict[str, FabricNode]:
    mtu = cluster.settings.cx7_netplan_mtu
    patience = cluster.settings.cx7_netplan_revert_after
    rails: dict[str, list[Rail]] = {host: [] for host in cluster.hosts}
    wanted: dict[str, dict[str, str]] = {host: {} for host in cluster.hosts}
    for index, (lane, planned) in enumerate(zip(cables.lanes, addresses, strict=True)):
        ends = {
            host: next(filter(is_link_local, lane[host].ipv4), "/16") if one == LINK_LOCAL else one
            for host, one in planned.items()
        }
        bare = {host: one.partition("/")[0] for host, one in ends.items()}
        for host, one in ends.items():
            link, peers = lane[host], {peer: address for peer, address in bare.items() if peer != host}
            prefix, size = int(one.partition("/")[2]), link.mtu if adopted else mtu
            rails[host].append(Rail(link.device, link.netdev, bare[host], prefix, size, peers, link.mac, index))
            wanted[host][link.netdev] = planned[host]
    nodes = {host: _node(cluster, host, rails[host], cables.layout == "ring") for host in cables.order}
    for host, node in nodes.items() if not adopted else ():
        node.change = netplan.plan(host, cluster.facts[host], wanted[host], mtu, patience)
    return nodes


def on_rails(rails: list[Rail], transport: str) -> FabricNode:
    """Return a node whose first rail reaches all the others."""
    first = rails[0]
    env = _nccl_variables(first.netdev, [rail.device for rail in rails], transport)
    dynamic = not first.address or is_link_local(first.address)
    return FabricNode(first.address, first.netdev, dynamic, env, rails, first.mac)


def _node(cluster: Cluster, host: str, rails: list[Rail], ring: bool) -> FabricNode:
    transport = cluster.settings.spark_transport
    if not ring:
        return on_rails(rails, transport)
    # No rail of a ring reaches every node, so the ranks find each other over the management network.
    management = cluster.facts[host].system.management
    devices = [rail.device for rail in rails]
    env = _nccl_variables(management.interface, devices, transport, ring_size=len(cluster.hosts))
    return FabricNode(management.address, management.interface, env=env, rails=rails)


def _unapplied_changes(cluster: Cluster, nodes: Mapping[str, FabricNode]) -> Iterator[Finding]:
    """Yield an error for each node that is not as cx7_netplan would leave it, if the run leaves that role out."""
    if {"cx7_netplan", "plan"} & cluster.selected:
        return
    for host, node in nodes.items():
        if node.change:
            evidence = f"{', '.join(node.change.touches or node.change.rails)}: not addressed as planned."
            blocks = (*selection.needing("fabric"), "bench", "tune")
            yield Finding("fabric-ip-lost", "error", evidence, "Run with --tags cx7_netplan.", host, blocks)


def _shared_arp(cluster: Cluster, nodes: Mapping[str, FabricNode]) -> Iterator[Finding]:
    """Yield a warning where rails on one wire lack arp_ignore. DGX OS sets it, and plain Ubuntu and Debian do not."""
    for host, node in nodes.items():
        loose = [rail.netdev for rail in node.rails if rail.netdev in cluster.facts[host].fabric.answers_arp_for_others]
        if loose and len(node.rails) > 1:
            evidence = (
                f"arp_ignore is 0 for {', '.join(loose)}, so one rail can answer for the other, and RDMA then fails."
            )
            fix = "Put net.ipv4.conf.all.arp_ignore=1 in a file under /etc/sysctl.d, and run: sudo sysctl --system"
            yield Finding("rail-arp-shared", "warning", evidence, fix, host)


_RING = {"NCCL_IB_SUBNET_AWARE_ROUTING": "1", "NCCL_IB_MERGE_NICS": "0", "NCCL_NET_PLUGIN": "none"}
# NCCL's tree and PAT join opposite nodes. Unless it connects on first use, which needs cuMem, it connects
# both at the start, whatever NCCL_ALGO says.
_NEIGHBOURS_ONLY = {"NCCL_ALGO": "Ring", "NCCL_CUMEM_ENABLE": "1", "NCCL_RUNTIME_CONNECT": "1"}


def _socket_variables(interface: str) -> dict[str, str]:
    return {"NCCL_SOCKET_IFNAME": f"={interface}", "GLOO_SOCKET_IFNAME": interface}


def _nccl_variables(interface: str, devices: Sequence[str], transport: str, *, ring_size: int = 0) -> dict[str, str]:
    if transport == "tcp":
        return {**_socket_variables(interface), "NCCL_IB_DISABLE": "1", "NCCL_NET": "Socket"}
    return {
        **_socket_variables(interface),
        # = asks for these very names, and NCCL_NET makes a fall back to TCP an error.
        "NCCL_IB_HCA": f"={','.join(devices)}",
        "NCCL_IB_DISABLE": "0",
        "NCCL_NET": "IB",
        **(_RING if ring_size else {}),
        **(_NEIGHBOURS_ONLY if ring_size > 3 else {}),
    }
