"""Check the inventory before any node is contacted."""

from __future__ import annotations

from ..module_utils._core.call import Nothing
from ..plugin_utils._action import Action
from ..plugin_utils._preflight import cluster


class ActionModule(Action[Nothing]):
    arguments = Nothing
    needs_host = False
    _requires_connection = False

    def perform(self, args: Nothing) -> None:
        cluster.check(self.task_vars["groups"], self.task_vars.get("ansible_inventory_sources") or [])
