"""Address the rails on all nodes or on none, check them, and judge their proof."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

from ..module_utils._core.call import Result
from ..module_utils._core.errors import Finding, SparkError
from ..module_utils._deploy import managed
from ..module_utils._fabric.cables import Route
from ..module_utils._fabric.netplan import OUR_FILE
from ..module_utils._nccl import stored_proof
from ..module_utils._ops.fabric import Check, Checked, CheckState, FabricRequest, FabricResult
from ..plugin_utils._action import Action, for_cluster
from ..plugin_utils._cluster import proof
from ..plugin_utils._cluster.fabric import FabricPlan
from ..plugin_utils._cluster.proof import RailsResult, RankResult, Verdict
from ..plugin_utils._core import wording
from ..plugin_utils._core.output import say, say_finding

_NEW_LINK_S = 20
_LOG_LINES = 25


@dataclass(frozen=True)
class Staged(Result):
    findings: list[Finding] = field(default_factory=list)


class ActionModule(Action):
    @property
    def _fabric(self) -> FabricPlan:
        assert self.plan.fabric
        return self.plan.fabric

    def staged(self) -> Staged:
        change, before = self._fabric.nodes[self.host].change, self.plan.facts[self.host].fabric.our_text
        diff = []
        if change:
            replaced = "".join(f"# replaces {path}\n" for path in change.replaces)
            diff = [{"before": before, "after": change.text + replaced, "after_header": str(OUR_FILE)}]
        if self.check_mode:
            return Staged(diff=diff, changed=bool(change))
        try:
            return Staged(diff=diff, changed=self.call(FabricRequest("staged", change), FabricResult).changed)
        except SparkError as error:
            # Not a failure yet: the other nodes must take their changes back too.
            return Staged([Finding("netplan-failed", "error", error.message, "")])

    def present(
        self, staged: dict[str, Staged], listeners: dict[str, Checked], checks: dict[str, Checked]
    ) -> FabricResult:
        """Keep the staged change, or take it back if any node has a finding."""
        fabric = self._fabric
        findings = [
            replace(finding, host=host)
            for host in self.plan.hosts
            for finding in staged[host].findings or (*listeners[host].findings, *checks[host].findings)
        ]
        if findings:
            self.call(FabricRequest("reverted"), FabricResult)
            for finding in findings if self.host == self.plan.leader else ():
                say_finding(finding)
            raise SparkError(
                f"The fabric failed its proof by {wording.error_ids(findings)}: see above. The network is as it was."
            )
        record = proof.record(fabric, listeners, self.plan.hosts, self.host)
        peers = {address for own in listeners.values() for address in own.addresses.values()}
        peers |= {node.address for node in fabric.nodes.values() if node.address}
        kept = self.call(FabricRequest("present", fabric.nodes[self.host].change, record, sorted(peers)), FabricResult)
        for route in record.paths:
            say(f"  {self.host}: {route.netdev} {route.source} reaches {route.peer} at MTU {route.mtu}")
        return kept

    def absent(self) -> FabricResult:
        facts = self.plan.facts[self.host].fabric
        removed = self.call(FabricRequest("absent", came_in_by=facts.came_in_by), FabricResult)
        if removed.kept:
            say(f"  {self.host}: {removed.kept}", "yellow")
            return removed
        diff = managed.change(OUR_FILE, "the rails as they are now", "the network as it was before the first run")
        return replace(removed, diff=diff)

    def listening(self) -> Checked:
        return self._check("listening", [])

    def reachable(self, listeners: dict[str, Checked]) -> Checked:
        return self._check("reachable", list(proof.routes(self._fabric, listeners, self.host)))

    def stopped(self) -> Checked:
        return self._check("stopped", [])

    def _check(self, state: CheckState, routes: list[Route]) -> Checked:
        node = self._fabric.nodes[self.host]
        addresses = {rail.netdev: rail.address for rail in node.rails}
        if node.change:
            addresses.update({netdev: "" for netdev, rail in node.change.rails.items() if "/" not in rail.address})
        patience = _NEW_LINK_S if any(other.change for other in self._fabric.nodes.values()) else 0
        return self.call(Check(state, addresses, routes, patience), Checked)

    @for_cluster
    def announced(self) -> Result:
        """Say whether the fabric gets a proof. Check mode makes none, and counts one that is due as a change."""
        say(f"  {self.plan.proof.note}")
        return Result(changed=self.plan.proof.due and self.check_mode)

    @for_cluster
    def weighed(
        self, listeners: dict[str, RailsResult], rails: dict[str, RailsResult], ranks: dict[str, RankResult]
    ) -> Verdict:
        """Weigh and print what roce_check and nccl_check have found on all nodes."""
        ranks, nothing = {host: ranks[host] for host in self.plan.hosts}, RailsResult()
        found = {host: [*listeners.get(host, nothing).found, *rails.get(host, nothing).found] for host in ranks}
        findings = proof.weigh(found if self.plan.proof.rdma else {}, ranks)
        measured = {host: rails.get(host, nothing).measurements for host in ranks}
        for host, rank in ranks.items():
            for line in proof.summary(measured[host], rank.all_reduce, rank.nccl_version):
                say(f"  {host}: {line}")
        for host in dict.fromkeys(each.host for each in findings if each.id == "nccl-probe-failed"):
            say("\n    ".join([f"  {host}: the probe's log ends:", *ranks[host].log.splitlines()[-_LOG_LINES:]]))
        for finding in wording.worst_first(findings):
            say_finding(finding)
        return Verdict(findings, measured, {host: replace(rank, log="") for host, rank in ranks.items()})

    def judged(self, verdict: Verdict) -> Result:
        """Keep this node's part of the verdict as its proof, or stop the run."""
        plan = self.plan
        if errors := wording.error_ids(verdict.findings):
            self.call(stored_proof.StoredProofRequest("absent"), Result, "judged")  # an earlier proof no longer holds
            tcp = "To accept TCP, set spark_transport=tcp. " if plan.proof.rdma else ""
            raise SparkError(
                f"The fabric failed its proof by {errors}: see above. No model was fetched, and no "
                f"server was touched. {tcp}To go on without a proof, set spark_fabric_proof=never."
            )
        assert plan.release
        passed = stored_proof.StoredProof(
            key=plan.proof.key,
            time=int(time.time()),
            release=plan.release.id,
            rails=verdict.rails[self.host],
            all_reduce=verdict.ranks[self.host].all_reduce,
            nccl_version=verdict.ranks[self.host].nccl_version,
            warnings=[each.id for each in verdict.findings if each.host == self.host],
        )
        return self.call(stored_proof.StoredProofRequest("present", passed), Result, "judged")
