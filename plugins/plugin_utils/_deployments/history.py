"""What has served as each deployment, and so which set-up a switch goes to, and back to if it fails."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._ops.facts import NodeFacts
from ...module_utils._schema.deployment import Policy, SetupSummary
from ...module_utils._schema.status import Phase
from .._cluster.cluster import Cluster


@dataclass(frozen=True)
class SwitchPlan:
    """One change of set-up.

    With a `refusal`, there is nothing to switch to. `no_way_back` says why a `fallback` is missing.
    """

    target: SetupSummary | None = None
    refusal: str = ""
    has_never_served: bool = False  # the refusal is only that no such set-up has served
    fallback: SetupSummary | None = None
    no_way_back: str = ""
    policy: Policy | None = None  # while it lasts; None keeps the stored one
    is_planned: bool = False  # or else the nodes have the set-up already
    has_begun: bool = False  # an earlier run or a boot has started it, so this run only waits
    is_rollback: bool = False
    ray_only: bool = False
    restarts: int = 0  # how many the run has seen before, if it has begun
    keep_ray: bool = False
    checks_arguments: bool = False
    drains: str = ""  # the host on which it first finishes its requests, since other replicas can take new ones


class History:
    """What has served as one deployment. The nodes that it has left know an older part of that, and new ones none."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._nodes = {host: facts.serve.of(name) for host, facts in cluster.facts.items()}
        self._settings = cluster.settings
        knowing = [own for own in self._nodes.values() if own.slots.good]
        knowing.sort(key=lambda own: (not own.vllm.enabled, -own.slots.served_at))
        known = self._known = next(iter(knowing), None)
        self.policy = next((own.policy for own in (known, *self._nodes.values()) if own and own.policy), None)
        self.good = known.setups.get(known.slots.good) if known else None
        last = known.slots.good if known else ""
        earlier = [
            (own.slots.previous_served_at, own.setups.get(own.slots.previous))
            if own.slots.good == last
            else (own.slots.served_at, own.setups.get(own.slots.good))
            for own in self._nodes.values()
        ]
        # Format 1 has no times, so there the leader's counts.
        self.previous = next((setup for _, setup in sorted(earlier, key=lambda pair: -pair[0]) if setup), None)
        self.served = [setup for setup in (self.good, self.previous) if setup]
        self.holders = [host for host, own in self._nodes.items() if own.setups]
        self.running = [host for host, own in self._nodes.items() if own.is_on]

    @property
    def latest(self) -> SetupSummary | None:
        """Return the last set-up that served, or else any that a node has."""
        return self.good or next((setup for own in self._nodes.values() for setup in own.setups.values()), None)

    @property
    def serving_on(self) -> str:
        """Return the host whose vLLM takes its requests now."""
        for host, own in self._nodes.items():
            setup = own.setups.get(own.slots.active)
            if setup and setup.hosts[0] == host and own.vllm.phase is Phase.SERVING:
                return host
        return ""

    def lacking(self, setup: SetupSummary) -> list[str]:
        """Return its hosts that no longer have it, or are not in the inventory."""
        return [host for host in setup.hosts if host not in self._nodes or setup.id not in self._nodes[host].setups]

    def with_fallback(self, switch: SwitchPlan) -> SwitchPlan:
        if fitting := next((setup for setup in self.served if not self.lacking(setup)), None):
            return replace(switch, fallback=fitting)
        return replace(switch, no_way_back=self._needs(self.good, "The last set-up that served") if self.good else "")

    def restart(self) -> SwitchPlan:
        return self._to([self.good], "No set-up")

    def rollback(self) -> SwitchPlan:
        """Return the switch to the set-up before.

        From a start that has not ended, or a trial, that is the last good one.
        """
        is_good_active = self._known and self._known.slots.active == self._known.slots.good
        switch = self._to([self.previous] if is_good_active else [self.good, self.previous], "No earlier set-up")
        return replace(switch, is_rollback=True)

    def _to(self, candidates: list[SetupSummary | None], nothing: str) -> SwitchPlan:
        if not (stored := [setup for setup in candidates if setup]):
            refusal = f"{nothing} has served here, so nothing was changed. Run site.yml without tags."
            return SwitchPlan(refusal=refusal, has_never_served=True)
        if not (setup := next((setup for setup in stored if not self.lacking(setup)), None)):
            return SwitchPlan(refusal=f"{self._needs(stored[0], 'That set-up')} Run site.yml without tags.")
        own = (entry.trust_remote_code for entry in self._settings.models if entry.name == setup.entry)
        if setup.trusts_remote_code and next(own, not self._settings.forbids_remote_code) is False:
            said = f"That set-up runs the code that comes with {setup.model}, which the inventory forbids."
            return SwitchPlan(refusal=f"{said} Nothing was changed. Run site.yml without tags, or allow remote code.")
        obstacles = [
            f"[{one.id}] {host}: {one.evidence} {one.fix}"
            for host in setup.hosts
            for one in self._nodes[host].setups[setup.id].obstacles
        ]
        if obstacles:
            return SwitchPlan(refusal="\n".join([*obstacles, "No rank starts on such files, so nothing was changed."]))
        return self.with_fallback(SwitchPlan(setup))

    def _needs(self, setup: SetupSummary, which: str) -> str:
        return (
            f"{which} also needs {', '.join(self.lacking(setup))}, which no longer has it or is not in the inventory."
        )


@dataclass(frozen=True)
class ServingCluster(Cluster):
    """The cluster with each deployment's history, which is read once."""

    _histories: dict[str, History] = field(default_factory=dict)

    @classmethod
    def of(cls, cluster: Cluster) -> ServingCluster:
        return cls(cluster.hosts, cluster.node_settings, _with_present_names(cluster.facts), cluster.selected)

    def history(self, name: str) -> History:
        if name not in self._histories:
            self._histories[name] = History(self, name)
        return self._histories[name]


def _with_present_names(facts: Mapping[str, NodeFacts]) -> dict[str, NodeFacts]:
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
                    former = setup.hosts[setup.rank]
                    # Of two copies of one disk, the one that has kept the name counts.
                    if former == host or (name, setup.id, former) not in self._members:
                        self._members[name, setup.id, former] = host
                    if setup.id == own.slots.active and (own.is_on or former not in self._machines):
                        self._machines[former] = host
        self._gateways = [host for host, node in facts.items() if node.serve.gateway.record]
        self._gateways.sort(key=lambda host: not facts[host].serve.gateway.is_on)

    def applied_to(self, deployment: str, setup: SetupSummary) -> SetupSummary:
        known = {former: self._members.get((deployment, setup.id, former)) for former in setup.hosts}
        # A node that has left may have passed its name on to one that has stayed.
        present = {
            former: host or (f"the former {former}" if former in known.values() else former)
            for former, host in known.items()
        }
        return replace(setup, hosts=list(present.values()), gateway=known.get(setup.gateway) or self._gateway(setup))

    def _gateway(self, setup: SetupSummary) -> str:
        """Return the gateway's host, where that is none of the set-up's own. It need not have any set-up."""
        if setup.gateway in self._gateways[:1]:
            return setup.gateway
        host = self._machines.get(setup.gateway, setup.gateway)
        return host if host in self._gateways else next(iter(self._gateways), host)


def leader_of(hosts: Sequence[str], facts: Mapping[str, NodeFacts], name: str) -> str:
    """Return the host on which a deployment's vLLM listens, by the node that has switched it last."""
    knowing = [own for host in hosts if host in facts and (own := facts[host].serve.of(name)).setups]
    knowing.sort(key=lambda own: (not own.is_on, -own.slots.switch.began))
    setup = next(filter(None, (own.setups.get(own.slots.active) for own in knowing)), None)
    return setup.hosts[0] if setup and setup.hosts[0] in hosts else hosts[0]
