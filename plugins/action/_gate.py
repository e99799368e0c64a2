"""Stop at the errors that block one role, or the final start."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._core.errors import SparkError
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core import selection
from ..plugin_utils._preflight import reporting


@dataclass(frozen=True)
class Arguments(Planned):
    role: str


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> None:
        reporting.stop_for(args.plan, [args.role])
        if args.role in selection.ROLES and args.role not in args.plan.selected:
            raise SparkError(
                f"The plan was made before {args.role} was known to be part of this play. "
                "Bring in all of the collection's roles the same way: by `roles:` and import_role, or by include_role."
            )
