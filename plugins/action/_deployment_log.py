"""Fetch what a node's services have logged since this run started them."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._ops.deployment import Applied
from ..module_utils._ops.deployment_log import Logged, Span
from ..plugin_utils._action import Action, Planned

_JOINED_LOG_S = 1800


@dataclass(frozen=True)
class Arguments(Planned):
    name: str
    started: Applied


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Logged:
        serving = args.plan.facts[self.host].serve
        joined = max(serving.now - _JOINED_LOG_S, serving.of(args.name).slots.switch.began)
        return self.call("_deployment_log", Span(args.name, args.started.since or joined), Logged)
