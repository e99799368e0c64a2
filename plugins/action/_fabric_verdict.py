"""Weigh what roce_check and nccl_check have found on all nodes, and print it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..plugin_utils._action import Action, Planned
from ..plugin_utils._cluster import proof
from ..plugin_utils._cluster.proof import RailsResult, RankResult, Verdict
from ..plugin_utils._core import wording
from ..plugin_utils._core.output import say, say_finding

_LOG_LINES = 25


@dataclass(frozen=True)
class Arguments(Planned):
    """Each list is in the order of the plan's hosts."""

    listeners: list[RailsResult]
    rails: list[RailsResult]
    ranks: list[RankResult]


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> Verdict:
        ranks = dict(zip(args.plan.hosts, args.ranks, strict=True))
        rails = list(zip(ranks, args.listeners, args.rails, strict=True))
        found = {host: [*listener.found, *own.found] for host, listener, own in rails if args.plan.proof.rdma}
        findings, measured = proof.weigh(found, ranks), {host: own.measurements for host, _, own in rails}
        for host, rank in ranks.items():
            for line in proof.summary(measured[host], rank.all_reduce, rank.nccl_version):
                say(f"  {host}: {line}")
        for host in dict.fromkeys(each.host for each in findings if each.id == "nccl-probe-failed"):
            say("\n    ".join([f"  {host}: the probe's log ends:", *ranks[host].log.splitlines()[-_LOG_LINES:]]))
        for finding in wording.worst_first(findings):
            say_finding(finding)
        return Verdict(findings, measured, {host: replace(rank, log="") for host, rank in ranks.items()})
