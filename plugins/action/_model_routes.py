"""Work out where the model files come from that no node could take from its own disks."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._models.reuse import Filled
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._cluster import transfers
from ..plugin_utils._cluster.transfers import Routes


@dataclass(frozen=True)
class Arguments(Planned):
    leaders: Filled
    followers: dict[str, Filled]


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> Routes:
        leader, store = args.plan.leader, args.plan.layout.models
        filled = {leader: args.leaders, **{host: args.followers.get(host, Filled()) for host in args.plan.followers}}
        assert args.plan.files
        return transfers.routes(store, leader, args.plan.files, filled)
