"""What must cross the fabric once every node has reused what it has."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...module_utils._models.reuse import Filled
from .._transfer.routes import Transfer
from .files import FilesPlan

# For each host, the names that each of its unfinished folders lacks.
Lacking = Mapping[str, Mapping[str, Sequence[str]]]


@dataclass(frozen=True)
class Routes:
    """`repairs`: a folder was damaged, so a server may be running on files that are now replaced."""

    gather: list[Transfer]
    download: bool
    spread: list[Transfer]
    repairs: bool


def routes(store: Path, leader: str, plan: FilesPlan, filled: Mapping[str, Filled]) -> Routes:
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
    """Files that the leader lacks and a follower has, which saves their download.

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
