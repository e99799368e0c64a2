"""Take the collection off one node."""

from __future__ import annotations

from ..module_utils._core.call import Result
from ..module_utils._ops.uninstall import Removal
from ..plugin_utils._action import Action, Planned


class ActionModule(Action[Planned]):
    arguments = Planned

    def perform(self, args: Planned) -> Result:
        return self.call("_uninstall", Removal(self.settings.spark_purge_models), Result)
