"""Check the tags and the inventory before any node is contacted."""

from __future__ import annotations

from ansible import context

from ..module_utils._core.call import Nothing
from ..module_utils._core.errors import SparkError
from ..plugin_utils._action import Action
from ..plugin_utils._config import inventory
from ..plugin_utils._core import selection
from ..plugin_utils._core.output import say
from ..plugin_utils._operations import look


class ActionModule(Action[Nothing]):
    arguments = Nothing
    needs_host = False
    _requires_connection = False

    def perform(self, args: Nothing) -> None:
        groups, mistakes = self.task_vars["groups"], self._unknown_tags()
        try:
            inventory.check(groups, self.task_vars.get("ansible_inventory_sources") or [])
        except SparkError as error:
            raise SparkError("\n".join([*mistakes, error.message])) from None
        for host in inventory.hosts(groups):
            mistakes += look.comments(self.task_vars["hostvars"].raw_get(host), look.LOGIN_VARIABLES)
        if mistakes:
            raise SparkError("\n".join([*dict.fromkeys(mistakes), "Nothing was changed."]))

    def _unknown_tags(self) -> list[str]:
        given, own = self.task_vars["ansible_run_tags"], self._task.tags
        # Molecule and other tools skip tags of their own in every run.
        skipped = selection.unknown_tags(self.task_vars["ansible_skip_tags"], own, near_only=True)
        mistakes = [*selection.unknown_tags(given, own, near_only=False), *skipped]
        if not mistakes or all(map(selection.is_site_alone, context.CLIARGS.get("args") or [""])):
            return mistakes
        for doubt in (*selection.unknown_tags(given, own, near_only=True), *skipped):
            say(f"In dgx_spark.vllm: {doubt}", "yellow")
        return []
