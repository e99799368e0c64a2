"""Gives the gateway's host its configuration."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ..module_utils._core.call import Result
from ..module_utils._core.errors import SparkError
from ..module_utils._deploy.secrets import Access, Secrets
from ..module_utils._ops.gateway import State, Wanted
from ..module_utils._schema.gateway import MAIN_KEY
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._deployments import gateway


@dataclass(frozen=True)
class Arguments(Planned):
    """`present` takes the gateway of a `rollout`, as it is to be at that `stage`."""

    state: State
    rollout: str = ""
    stage: Literal["during", "final"] = "final"
    secrets: Secrets = field(default_factory=Secrets)


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Result:
        if args.state == "stopped":
            return self.call("_gateway", Wanted("stopped"), Result)
        rollout, access = args.plan.rollouts[args.rollout], args.secrets.access or Access()
        assert rollout.gateway
        record = rollout.gateway.during if args.stage == "during" else rollout.gateway.final
        if record.has_tls and not access.certificate:
            raise SparkError("The gateway's certificate is lost on every node. Run site.yml without tags.")
        wanted = gateway.build(
            record,
            args.plan.layout,
            keys={MAIN_KEY: args.secrets.key, **access.keys},
            token=args.secrets.token,
            certificate=access.certificate if record.has_tls else "",
        )
        # Only this run's own changes can have outdated the facts.
        is_untouched = not any(one.steps or one.clearings for one in args.plan.rollouts.values())
        if is_untouched and args.plan.facts[self.host].serve.gateway.stamp == wanted.stamp:
            return Result()
        is_port_held = args.stage == "during" and rollout.gateway.is_port_held
        return self.call("_gateway", Wanted("present", wanted, rollout.gateway.backend_port, is_port_held), Result)
