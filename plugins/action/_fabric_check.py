"""Tells a node which addresses to listen on, and which peers to reach."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..module_utils._ops.fabric import Check, Checked, CheckState
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._cluster import proof

_NEW_LINK_S = 20


@dataclass(frozen=True)
class Arguments(Planned):
    state: CheckState
    listeners: dict[str, Checked] = field(default_factory=dict)


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Checked:
        fabric = args.plan.fabric
        assert fabric
        node = fabric.nodes[self.host]
        addresses = {rail.netdev: rail.address for rail in node.rails}
        if node.change:
            addresses.update({netdev: "" for netdev, rail in node.change.rails.items() if "/" not in rail.address})
        routes = list(proof.routes(fabric, args.listeners, self.host)) if args.state == "reachable" else []
        patience = _NEW_LINK_S if any(other.change for other in fabric.nodes.values()) else 0
        return self.call("_fabric_check", Check(args.state, addresses, routes, patience), Checked)
