"""Tells a node what to offer to its peers, or where to copy from."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..module_utils._ops.transfer import State, Transferred, Wanted
from ..module_utils._transfer.receive import Order
from ..plugin_utils._action import Action, Planned, Skipped
from ..plugin_utils._transfer import routes
from ..plugin_utils._transfer.routes import Transfer


@dataclass(frozen=True)
class Arguments(Planned):
    state: State
    folders: list[Transfer]
    secret: str
    offers: dict[str, Transferred] = field(default_factory=dict)


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Transferred | Skipped:
        assert args.plan.fabric
        nodes = args.plan.fabric.nodes
        if args.state != "copied":
            offer = Wanted(args.state, args.secret, *routes.offer(nodes, args.folders, self.host))
            return self.call("_transfer", offer, Transferred) if offer.folders and not self.check_mode else Skipped()
        if not (own := [transfer for transfer in args.folders if self.host in transfer.hosts]):
            return Skipped()
        if self.check_mode:
            return Transferred(changed=True)
        orders = []
        for transfer in own:
            ports = args.offers[transfer.source].ports
            urls = [
                f"http://{address}:{ports[address]}" for address in routes.addresses(nodes, transfer.source, self.host)
            ]
            orders.append(Order(transfer.path, transfer.source, urls, transfer.partly))
        return self.call("_transfer", Wanted("copied", args.secret, orders=orders), Transferred)
