"""Gives a node its part of the planned fabric, and keeps a change on all nodes or on none."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from ..module_utils._core.call import Result
from ..module_utils._core.errors import SparkError
from ..module_utils._core.findings import Finding
from ..module_utils._fabric.change import Change
from ..module_utils._fabric.netplan import OUR_FILE
from ..module_utils._ops.fabric import Applied, Checked, Wanted
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._cluster import proof
from ..plugin_utils._cluster.fabric import FabricPlan
from ..plugin_utils._core import wording
from ..plugin_utils._core.output import say, say_finding


@dataclass(frozen=True)
class Staged(Result):
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Arguments(Planned):
    state: Literal["staged", "present", "absent"]
    staged: dict[str, Staged] = field(default_factory=dict)
    listeners: dict[str, Checked] = field(default_factory=dict)
    checks: dict[str, Checked] = field(default_factory=dict)


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Result:
        facts = args.plan.facts[self.host].fabric
        if args.state == "absent":
            removed = self.call("_fabric", Wanted("absent", came_in_by=facts.came_in_by), Applied)
            if removed.kept:
                say(f"  {self.host}: {removed.kept}", "yellow")
            return removed
        assert args.plan.fabric
        if args.state == "staged":
            return self._stage(args.plan.fabric.nodes[self.host].change, facts.our_text)
        return self._settle(args, args.plan.fabric)

    def _stage(self, change: Change | None, before: str) -> Staged:
        diff = []
        if change:
            replaced = "".join(f"# replaces {path}\n" for path in change.replaces)
            diff = [{"before": before, "after": change.text + replaced, "after_header": str(OUR_FILE)}]
        if self.check_mode:
            return Staged(diff=diff, changed=bool(change))
        try:
            return Staged(diff=diff, changed=self.call("_fabric", Wanted("staged", change), Applied).changed)
        except SparkError as error:
            # Not a failure yet: the other nodes must take their changes back too.
            return Staged([Finding("netplan-failed", "error", error.message, "")])

    def _settle(self, args: Arguments, fabric: FabricPlan) -> Applied:
        findings = [
            replace(finding, host=host)
            for host in args.plan.hosts
            for finding in args.staged[host].findings or (*args.listeners[host].findings, *args.checks[host].findings)
        ]
        if findings:
            self.call("_fabric", Wanted("reverted"), Applied)
            for finding in findings if self.host == args.plan.leader else ():
                say_finding(finding)
            raise SparkError(
                f"The fabric failed its proof by {wording.error_ids(findings)}: see above. The network is as it was."
            )
        record = proof.record(fabric, args.listeners, args.plan.hosts, self.host)
        peers = {address for own in args.listeners.values() for address in own.addresses.values()}
        peers |= {node.address for node in fabric.nodes.values() if node.address}
        kept = self.call("_fabric", Wanted("present", fabric.nodes[self.host].change, record, sorted(peers)), Applied)
        for route in record.paths:
            say(f"  {self.host}: {route.netdev} {route.source} reaches {route.peer} at MTU {route.mtu}")
        return kept
