"""Trace the cables, unless the stored fabric still holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ..module_utils._fabric.survey import Beacon, Traced
from ..plugin_utils._action import Action, Skipped
from ..plugin_utils._config import inventory
from ..plugin_utils._operations.look import Look

_PATIENCE_S = 3
_LINK_TRAINING_S = 20


@dataclass(frozen=True)
class Arguments:
    state: Literal["started", "stopped"]
    looks: dict[str, Look] = field(default_factory=dict)
    started: dict[str, Traced] = field(default_factory=dict)


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> Traced | Skipped:
        hosts = inventory.hosts(self.task_vars["groups"])
        if args.state == "stopped":
            patience = _LINK_TRAINING_S if any(own.raised for own in args.started.values()) else _PATIENCE_S
            peers = [host for host in hosts if host != self.host]
            return self.call("_beacon", Beacon("stopped", self.host, peers=peers, patience=patience), Traced)
        read = [look.facts.fabric for look in args.looks.values() if look.facts and "fabric" not in look.facts.faults]
        holds = all(own.holds and own.record and own.record.hosts == hosts for own in read)
        if len(hosts) == 1 or len(read) < len(hosts) or holds:
            return Skipped()
        raise_ports = args.looks[self.host].selected != ["doctor"]
        return self.call("_beacon", Beacon("started", self.host, raise_ports), Traced)
