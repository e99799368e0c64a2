"""Gives a node its part of a deployment's plan."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..module_utils._core.call import Result
from ..module_utils._deploy.presence import Contents
from ..module_utils._ops.deployment import Applied, State, Wanted
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments import setups
from ..plugin_utils._deployments.history import SwitchPlan
from ..plugin_utils._deployments.rollout import Displaced

_MOST_SHOWN = 10


@dataclass(frozen=True)
class Arguments(Planned):
    name: str
    state: State
    switch: SwitchPlan | None = None
    displaced: list[Displaced] = field(default_factory=list)


@dataclass(frozen=True)
class Done(Result):
    since: float


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Done:
        deployment, switch = args.plan.deployments[args.name], args.switch
        wanted = Wanted(args.name, args.state)
        if switch and switch.target:
            wanted = replace(
                wanted,
                setup_id=switch.target.id,
                fallback=switch.fallback.id if switch.fallback else "",
                ray_only=switch.target.ray_only,
                keep_ray=switch.keep_ray,
                is_rollback=switch.is_rollback,
                displaced={one.name: one.switch.target.hosts for one in args.displaced if one.switch.target},
            )
        if args.state == "present":
            contents = Contents(
                units=setups.unit_texts(args.plan.layout, args.name),
                policy=switch.policy if switch else deployment.policy,
                setup=deployment.setups[self.host] if not switch or switch.is_planned else None,
            )
            wanted = replace(wanted, contents=contents)
        applied = self.call("_deployment", wanted, Applied)
        if args.state == "present" and switch:
            self._announce(args, switch, applied.differences)
        differs = switch and applied.before != applied.after
        diff = [{"before": applied.before, "after": applied.after}] if differs else []
        return Done(applied.since, changed=applied.changed, diff=[*diff, *applied.diff])

    def _announce(self, args: Arguments, switch: SwitchPlan, differences: list[str]) -> None:
        """One host speaks for all: the first that has both set-ups, if any has."""
        assert switch.target
        knowing = (host for host in switch.target.hosts if switch.fallback and host in switch.fallback.hosts)
        if self.host != next(knowing, switch.target.leader):
            return
        label = f" of {args.name}" if len(args.plan.deployments) > 1 else ""
        if switch.is_rollback:
            setup = args.plan.facts[self.host].serve.of(args.name).setups[switch.target.id]
            hosts = ", ".join(setup.hosts)
            say(f"Back to the earlier set-up{label}: {setup.model} on {hosts}, release {setup.release}")
        if differences:
            shown, rest = differences[:_MOST_SHOWN], differences[_MOST_SHOWN:]
            more = [f"and {len(rest)} more, which --diff shows"] if rest else []
            say("\n  ".join([f"What changes in the set-up{label}:", *shown, *more]))
