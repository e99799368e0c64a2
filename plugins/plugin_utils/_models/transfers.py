"""What must cross the fabric once every node has reused what it has."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from .._transfer.routes import Transfer

# For each host, the names that each of its unfinished folders lacks.
Lacking = Mapping[str, Mapping[str, Sequence[str]]]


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


def spread(store: Path, leader: str, lacking: Lacking) -> list[Transfer]:
    hosts: dict[str, list[str]] = {}
    for host, folders in lacking.items():
        for folder in folders if host != leader else ():
            hosts.setdefault(folder, []).append(host)
    return [Transfer(str(store / folder), targets, leader) for folder, targets in hosts.items()]
