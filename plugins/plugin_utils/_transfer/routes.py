"""Who offers which folders on which addresses, who passes them on, and who asks for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

from ...module_utils._transfer.relay import Forward
from .._fabric.plan import FabricNode

Nodes = Mapping[str, FabricNode]
Ports = Mapping[str, Mapping[str, int]]  # each host's open port on each of its addresses


@dataclass(frozen=True)
class Transfer:
    path: str
    hosts: list[str]
    source: str
    partly: bool = False


def addresses(nodes: Nodes, source: str, target: str) -> list[str]:
    """The source's address on each rail that joins the two."""
    return [rail.address for rail in nodes[source].rails if target in rail.peers]


def relays(nodes: Nodes, source: str, target: str) -> list[str]:
    """The neighbours of both, where the two share no rail."""
    if addresses(nodes, source, target):
        return []
    return [host for host in nodes if addresses(nodes, host, source) and addresses(nodes, host, target)]


def offer(nodes: Nodes, transfers: Sequence[Transfer], source: str) -> tuple[list[str], list[str], list[str]]:
    """The folders that `source` must offer, its addresses to offer them on, and those of its peers."""
    own = [transfer for transfer in transfers if transfer.source == source and transfer.hosts]
    targets = {target for transfer in own for target in transfer.hosts}
    peers = {peer for target in targets for peer in relays(nodes, source, target) or [target]}
    return (
        [transfer.path for transfer in own],
        sorted({address for peer in peers for address in addresses(nodes, source, peer)}),
        sorted({address for peer in peers for address in addresses(nodes, peer, source)}),
    )


def hops(nodes: Nodes, transfers: Sequence[Transfer], relay: str) -> list[tuple[str, str]]:
    """Each source and target that `relay` stands between."""
    ends = {(transfer.source, target) for transfer in transfers for target in transfer.hosts}
    return sorted(pair for pair in ends if relay in relays(nodes, *pair))


def forwards(nodes: Nodes, transfers: Sequence[Transfer], relay: str, offers: Ports) -> list[Forward]:
    """Each rail to a target is joined to one from its source, so that a copy still uses both."""
    return [
        Forward(rail.address, rail.peers[target], far, offers[source][far])
        for source, target in hops(nodes, transfers, relay)
        for rail, far in zip(
            (rail for rail in nodes[relay].rails if target in rail.peers), cycle(addresses(nodes, source, relay))
        )
    ]


def urls(nodes: Nodes, source: str, target: str, offers: Ports, relayed: Ports) -> list[str]:
    """Where `target` finds the offer of `source`. A relay that has dropped out of the run is passed over."""
    between = relays(nodes, source, target)
    ports = {host: relayed[host] for host in between if host in relayed} if between else {source: offers[source]}
    return [f"http://{at}:{ports[host][at]}" for host in ports for at in addresses(nodes, host, target)]
