"""Gives a node its part of monitoring."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._ops.monitoring import Applied, State, Wanted
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments import monitoring


@dataclass(frozen=True)
class Arguments(Planned):
    state: State


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Applied:
        if args.state == "absent":
            return self.call("_monitoring", Wanted("absent"), Applied)
        assert args.plan.monitoring
        assert args.plan.monitoring.wanted
        wanted = monitoring.build(args.plan.monitoring.wanted, args.plan.layout, self.host)
        applied = self.call("_monitoring", Wanted(args.state, wanted), Applied)
        for reason in applied.unread:
            say(f"Prometheus lacks some metrics, and goes on trying: {reason}", "yellow")
        return applied
