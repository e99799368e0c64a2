"""Print a line among the run's own, as it is."""

from __future__ import annotations

from dataclasses import dataclass

from ..plugin_utils._action import Action
from ..plugin_utils._core.output import say


@dataclass(frozen=True)
class Arguments:
    text: str


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> None:
        say(f"  {args.text}")
