"""Tells a node what to offer to its peers, what to pass on, or where to copy from."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..module_utils._ops.transfer import State, Transferred, Wanted
from ..module_utils._transfer.receive import Order
from ..plugin_utils._action import Action, Planned, Skipped
from ..plugin_utils._cluster import transfers
from ..plugin_utils._cluster.transfers import Transfer


@dataclass(frozen=True)
class Arguments(Planned):
    state: State
    folders: list[Transfer]
    secret: str
    offers: dict[str, Transferred] = field(default_factory=dict)
    relays: dict[str, Transferred] = field(default_factory=dict)


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Transferred | Skipped:
        assert args.plan.fabric
        nodes = args.plan.fabric.nodes
        if args.state == "copied":
            return self._copy(args, nodes)
        if self.check_mode:
            return Skipped()
        if args.state == "relayed":
            forwards = transfers.forwards_of(nodes, args.folders, self.host, _ports(args.offers))
            wanted, concerned = Wanted("relayed", args.secret, forwards=forwards), bool(forwards)
        else:
            wanted = Wanted(args.state, args.secret, *transfers.offer(nodes, args.folders, self.host))
            has_relay = args.state == "withdrawn" and transfers.hops(nodes, args.folders, self.host)
            concerned = bool(wanted.folders or has_relay)
        return self.call("_transfer", wanted, Transferred) if concerned else Skipped()

    def _copy(self, args: Arguments, nodes: transfers.Nodes) -> Transferred | Skipped:
        if not (own := [transfer for transfer in args.folders if self.host in transfer.hosts]):
            return Skipped()
        if self.check_mode:
            return Transferred(changed=True)
        offers, relayed = _ports(args.offers), _ports(args.relays)
        orders = [
            Order(one.path, one.source, transfers.offer_urls(nodes, one.source, self.host, offers, relayed), one.partly)
            for one in own
        ]
        return self.call("_transfer", Wanted("copied", args.secret, orders=orders), Transferred)


def _ports(results: dict[str, Transferred]) -> transfers.Ports:
    return {host: result.ports for host, result in results.items()}
