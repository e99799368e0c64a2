"""The deployments that the inventory no longer has: which of them serve until the end, and which must make room."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ...module_utils._schema.deployment import Setup, SetupSummary
from .._config import fingerprints
from .history import ServingCluster
from .plan import DeploymentPlan
from .sizing import limit

Deployments = Mapping[str, DeploymentPlan]
Outgoing = Mapping[str, SetupSummary]


def outgoing(cluster: ServingCluster, deployments: Deployments) -> dict[str, SetupSummary]:
    """Return the set-ups of those that are on, or that are off only for a switch which has not ended."""
    everywhere = (own for facts in cluster.facts.values() for own in facts.serve.deployments.values())
    displaced = {name for own in everywhere for name in own.slots.switch.displaced}
    found = {}
    for name in (name for name, one in deployments.items() if not one.target):
        history = cluster.history(name)
        good = history.good
        if good and not history.lacking(good) and (name in displaced or set(good.hosts) <= set(history.running)):
            found[name] = good
    return found


def successors(deployments: Deployments, leaving: Outgoing, changing: Sequence[str]) -> set[str]:
    """Return the entries that most likely take their places: by the model, then by the task, and then the largest."""
    found = set()
    for old in leaving.values():
        likeness = {
            name: (new.model == old.model, new.task is old.task, new.needed_bytes)
            for name in changing
            for host, new in deployments[name].setups.items()
            if host in old.hosts
        }
        if likeness:
            found.add(deployments[max(likeness, key=likeness.__getitem__)].entry)
    return found


def displaced(
    cluster: ServingCluster, deployments: Deployments, leaving: Outgoing, order: Sequence[str], stopped: Collection[str]
) -> dict[str, list[str]]:
    """Return, for each deployment that switches in this order, those that must stop for it: as few as will do.

    `stopped` has the deployments that are stopped before the first switch.
    """
    staying = {name: one for name, one in deployments.items() if one.target}
    taken = {name: _needs(one) if name not in order else held(cluster, name) for name, one in staying.items()}
    taken |= {name: {} for name in stopped if name in order}
    taken |= {name: dict.fromkeys(old.hosts, old.needed_bytes) for name, old in leaving.items()}
    largest_first = sorted(leaving, key=lambda name: -leaving[name].needed_bytes)
    found: dict[str, list[str]] = {name: [] for name in order}
    for name in order:
        taken[name] = _needs(deployments[name])
        for host, new in deployments[name].setups.items():
            for other in (other for other in largest_first if host in taken[other]):
                is_full = sum(one.get(host, 0) for one in taken.values()) > _room(cluster, host)
                if is_full or _may_share_a_port(leaving[other], new):
                    found[name].append(other)
                    taken[other] = {}
    return found


def held(cluster: ServingCluster, name: str) -> dict[str, int]:
    """Return the memory that a deployment has now, by host."""
    history = cluster.history(name)
    good = history.good
    return {host: good.needed_bytes for host in good.hosts if host in history.running} if good else {}


def _needs(deployment: DeploymentPlan) -> dict[str, int]:
    return {host: setup.needed_bytes for host, setup in deployment.setups.items()}


def _room(cluster: ServingCluster, host: str) -> int:
    memory = cluster.facts[host].system.memory
    return min(limit(cluster, host), memory.available + memory.ours)


def _may_share_a_port(old: SetupSummary, new: Setup) -> bool:
    """Return whether a port's setting has changed. Otherwise each one's own offset keeps their ports apart."""
    return any(name.endswith("_port") for name in fingerprints.differing(old.fingerprints, new.fingerprints))
