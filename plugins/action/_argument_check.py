"""Hand the planned command line to the installed vLLM's parser."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._ops.argument_check import Parsed, Proposed
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say


@dataclass(frozen=True)
class Arguments(Planned):
    name: str


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Parsed:
        setup = args.plan.deployments[args.name].setups[self.host]
        parsed = self.call("_argument_check", Proposed(args.name, setup), Parsed)
        if parsed.skipped_because:
            say(
                f"  {self.host}: vLLM's parser could not be asked, so the start will tell: {parsed.skipped_because}",
                "yellow",
            )
        return parsed
