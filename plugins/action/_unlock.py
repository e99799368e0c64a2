"""Give the lease back, also after a run that stopped before it had a plan."""

from __future__ import annotations

from ..module_utils._core.call import Nothing, Result
from ..plugin_utils._action import Action


class ActionModule(Action[Nothing]):
    arguments = Nothing
    needs_host = False

    def perform(self, args: Nothing) -> Result:
        return self.call("_unlock", args, Result)
