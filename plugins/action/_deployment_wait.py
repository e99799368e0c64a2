"""Follow a start, and tell of each safer choice as it is taken."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..module_utils._core.terminal import printable
from ..module_utils._ops.deployment_wait import Awaited, Outcome
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments.history import Target


@dataclass(frozen=True)
class Arguments(Planned):
    name: str
    target: Target


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Outcome:
        awaited = Awaited(args.name, args.target.id, args.target.ray_only, args.target.restarts)
        while True:
            outcome = self.call("_deployment_wait", awaited, Outcome)
            for note in outcome.notes:
                say(f"  {self.host}: {note}", "yellow")
            awaited = replace(awaited, retries=awaited.retries + len(outcome.notes))
            if outcome.shown:
                label = f"{args.name} on " if len(args.plan.deployments) > 1 else ""
                say(f"  {label}{self.host}: {outcome.shown}")
                for warning in outcome.warning.splitlines():
                    say(f"  {warning}", "yellow")
                if awaited.retries:
                    say("  That is remembered for this model and release. --tags status shows it.", "yellow")
            if failure := outcome.failure:  # the task that ends the run prints these as they are
                failure = replace(failure, reason=printable(failure.reason), error=printable(failure.error))
                return replace(outcome, failure=failure)
            if outcome.shown:
                return outcome
