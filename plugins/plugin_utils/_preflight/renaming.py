"""Hosts that the inventory has renamed. A set-up names its nodes as they were called when it was planned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...module_utils._ops.deployment_facts import StoredSetup
from ...module_utils._ops.facts import NodeFacts


def with_present_names(facts: Mapping[str, NodeFacts]) -> dict[str, NodeFacts]:
    """Return the facts, with each stored set-up's hosts under the names that those machines have now."""
    names = _Names(facts)

    def renamed(node: NodeFacts) -> NodeFacts:
        deployments = {
            name: replace(own, setups={key: names.applied_to(name, setup) for key, setup in own.setups.items()})
            for name, own in node.serve.deployments.items()
        }
        return replace(node, serve=replace(node.serve, deployments=deployments))

    return {host: renamed(node) for host, node in facts.items()}


class _Names:
    """Each machine's copy of a set-up has its own rank, and so tells what the machine was called."""

    def __init__(self, facts: Mapping[str, NodeFacts]) -> None:
        self._members: dict[tuple[str, str, str], str] = {}  # by deployment, set-up and former name
        self._machines: dict[str, str] = {}  # by the name in a set-up that is on
        for host, node in facts.items():
            for name, own in node.serve.deployments.items():
                for setup in own.setups.values():
                    if setup.rank is None:
                        continue
                    former = setup.hosts[setup.rank]
                    # Of two copies of one disk, the one that has kept the name counts.
                    if former == host or (name, setup.id, former) not in self._members:
                        self._members[name, setup.id, former] = host
                    if setup.id == own.slots.active and (own.is_on or former not in self._machines):
                        self._machines[former] = host
        self._gateways = [host for host, node in facts.items() if node.serve.gateway.record]
        self._gateways.sort(key=lambda host: not facts[host].serve.gateway.is_on)

    def applied_to(self, deployment: str, setup: StoredSetup) -> StoredSetup:
        known = {former: self._members.get((deployment, setup.id, former)) for former in setup.hosts}
        # A node that has left may have passed its name on to one that has stayed.
        present = {
            former: host or (f"the former {former}" if former in known.values() else former)
            for former, host in known.items()
        }
        return replace(setup, hosts=list(present.values()), gateway=known.get(setup.gateway) or self._gateway(setup))

    def _gateway(self, setup: StoredSetup) -> str:
        """Return the gateway's host, where that is none of the set-up's own. It need not have any set-up."""
        if not setup.gateway or setup.gateway in self._gateways[:1]:
            return setup.gateway
        host = self._machines.get(setup.gateway, setup.gateway)
        return host if host in self._gateways else next(iter(self._gateways), host)
