"""Work out where the model files come from that no node could take from its own disks."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._models.reuse import Filled
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._models import transfers
from ..plugin_utils._transfer.routes import Transfer


@dataclass(frozen=True)
class Arguments(Planned):
    leaders: Filled
    followers: dict[str, Filled]


@dataclass(frozen=True)
class Routes:
    """`repairs`: a folder was damaged, so a server may be running on files that are now replaced."""

    gather: list[Transfer]
    download: bool
    spread: list[Transfer]
    repairs: bool


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> Routes:
        leader, store = args.plan.leader, args.plan.layout.models
        filled = {leader: args.leaders, **{host: args.followers.get(host, Filled()) for host in args.plan.followers}}
        lacking = {host: own.lacking for host, own in filled.items()}
        assert args.plan.files
        holders: dict[str, set[str]] = {}
        for model in args.plan.files.models:
            holders.setdefault(model.folder, set()).update(args.plan.files.hosts[model.key])
        return Routes(
            gather=transfers.gather(store, leader, lacking, holders),
            download=bool(lacking[leader]),
            spread=transfers.spread(store, leader, lacking),
            repairs=any(own.repairs for own in filled.values()),
        )
