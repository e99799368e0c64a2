"""End a stop with what it could not make sure of."""

from __future__ import annotations

from ..plugin_utils._action import Action, Planned
from ..plugin_utils._operations import reporting


class ActionModule(Action[Planned]):
    arguments = Planned
    needs_host = False

    def perform(self, args: Planned) -> None:
        reporting.confirm_stop(args.plan, is_narrowed=bool(self.settings.spark_only))
