"""What must cross the fabric: who offers which folders on which addresses, who passes them on, and who asks."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from ...module_utils._models.reuse import FillResult
from ...module_utils._transfer.relay import Forward
from .fabric import FabricNode
from .model_files import FilesPlan

Nodes = Mapping[str, FabricNode]
Ports = Mapping[str, Mapping[str, int]]  # each host's open port on each of its addresses


@dataclass(frozen=True)
class Transfer:
    path: str
    hosts: list[str]
    source: str
    partly: bool = False


def addresses(nodes: Nodes, source: str, target: str) -> list[str]:
    """Return the source's address on each rail that joins the two."""
    return [rail.address for rail in nodes[source].rails if target in rail.peers]


def relays(nodes: Nodes, source: str, target: str) -> list[str]:
    """Return the neighbours of both, where the two share no rail."""
    if addresses(nodes, source, target):
        return []
    return [host for host in nodes if addresses(nodes, host, source) and addresses(nodes, host, target)]


def offer(nodes: Nodes, transfers: Sequence[Transfer], source: str) -> tuple[list[str], list[str], list[str]]:
    """Return the folders that `source` must offer, its addresses to offer them on, and those of its peers."""
    own = [transfer for transfer in transfers if transfer.source == source and transfer.hosts]
    targets = {target for transfer in own for target in transfer.hosts}
    peers = {peer for target in targets for peer in relays(nodes, source, target) or [target]}
    return (
        [transfer.path for transfer in own],
        sorted({address for peer in peers for address in addresses(nodes, source, peer)}),
        sorted({address for peer in peers for address in addresses(nodes, peer, source)}),
    )


def hops(nodes: Nodes, transfers: Sequence[Transfer], relay: str) -> list[tuple[str, str]]:
    """Return each source and target that `relay` stands between."""
    ends = {(transfer.source, target) for transfer in transfers for target in transfer.hosts}
    return sorted(pair for pair in ends if relay in relays(nodes, *pair))


def forwards_of(nodes: Nodes, transfers: Sequence[Transfer], relay: str, offers: Ports) -> list[Forward]:
    """Return what a relay passes on. It joins each rail to a target to one from the source, so a copy uses both."""
    return [
        Forward(rail.address, rail.peers[target], far, offers[source][far])
        for source, target in hops(nodes, transfers, relay)
        for rail, far in zip(
            (rail for rail in nodes[relay].rails if target in rail.peers), cycle(addresses(nodes, source, relay))
        )
    ]


def offer_urls(nodes: Nodes, source: str, target: str, offers: Ports, relayed: Ports) -> list[str]:
    """Return where `target` finds the offer of `source`. A relay that has dropped out of the run is passed over."""
    between = relays(nodes, source, target)
    ports = {host: relayed[host] for host in between if host in relayed} if between else {source: offers[source]}
    return [f"http://{at}:{ports[host][at]}" for host in ports for at in addresses(nodes, host, target)]


# For each host, the names that each of its unfinished folders lacks.
Lacking = Mapping[str, Mapping[str, Sequence[str]]]


@dataclass(frozen=True)
class Routes:
    """The copies to make. With `repairs` a folder was damaged, so a server may run on files that are replaced."""

    gather: list[Transfer]
    download: bool
    spread: list[Transfer]
    repairs: bool


def routes(store: Path, leader: str, plan: FilesPlan, filled: Mapping[str, FillResult]) -> Routes:
    """Return where the rest comes from, given each host's result of reusing what it has."""
    whole = {host: set(plan.whole[host]) - set(own.damaged) for host, own in filled.items()}
    # A follower's folder that the inventory names comes from the leader, with the others.
    damaged = {
        host: sorted(set(own.damaged) - set(plan.no_room[host]) - set(own.lacking if host != leader else ()))
        for host, own in filled.items()
    }
    restores = _restore(store, damaged, whole)
    restored = {Path(one.path).name for one in restores if leader in one.hosts}
    lacking = {host: own.lacking for host, own in filled.items()}
    lacking[leader] = {folder: names for folder, names in lacking[leader].items() if folder not in restored}
    holders: dict[str, set[str]] = {}
    for model in plan.models:
        holders.setdefault(model.folder, set()).update(plan.hosts[model.key])
    return Routes(
        gather=[*restores, *gather(store, leader, lacking, holders)],
        download=bool(lacking[leader]),
        spread=spread(store, leader, lacking),
        repairs=bool(restores) or any(own.repairs for own in filled.values()),
    )


def gather(store: Path, leader: str, lacking: Lacking, holders: Mapping[str, Collection[str]]) -> list[Transfer]:
    """Return copies of the files that the leader lacks and a follower has, which saves their download.

    `holders` has, by folder, the hosts that are to have it. Nothing is known of the others.
    """
    transfers = []
    for folder, names in lacking[leader].items():
        wanted = set(names)
        for host, theirs in lacking.items():
            if host in holders[folder] and (useful := wanted - set(theirs.get(folder, ()))):
                transfers.append(Transfer(str(store / folder), [leader], host, partly=True))
                wanted -= useful
    return transfers


def _restore(
    store: Path, damaged: Mapping[str, Collection[str]], whole: Mapping[str, Collection[str]]
) -> list[Transfer]:
    """Return a copy for each damaged folder, from a node that has it whole. Both have folders by host."""
    return [
        Transfer(str(store / folder), [host], source)
        for host, folders in damaged.items()
        for folder in folders
        if (source := next((other for other in whole if other != host and folder in whole[other]), None))
    ]


def spread(store: Path, leader: str, lacking: Lacking) -> list[Transfer]:
    hosts: dict[str, list[str]] = {}
    for host, folders in lacking.items():
        for folder in folders if host != leader else ():
            hosts.setdefault(folder, []).append(host)
    return [Transfer(str(store / folder), targets, leader) for folder, targets in hosts.items()]
