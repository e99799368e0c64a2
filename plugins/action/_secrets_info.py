"""Read the key and the token that a node has."""

from __future__ import annotations

from ..module_utils._core.call import Nothing
from ..module_utils._ops.cluster_secrets import Held
from ..plugin_utils._action import Action, Planned


class ActionModule(Action[Planned]):
    arguments = Planned

    def perform(self, args: Planned) -> Held:
        return self.call("_secrets_info", Nothing(), Held)
