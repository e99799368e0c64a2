"""Stop at the errors that block one role, or the final start."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..module_utils._core.errors import Finding, SparkError
from ..plugin_utils._action import Action
from ..plugin_utils._config.inventory import misspelt
from ..plugin_utils._core import selection
from ..plugin_utils._core.output import say_finding
from ..plugin_utils._operations import reporting

_FIX = (
    "The plan is made once in a play, before its first role. So set each in the inventory or in the play's vars, "
    "or give this role a play of its own."
)


class ActionModule(Action):
    needs_host = False

    def perform(self, role: str) -> None:
        plan = self.plan
        # site.yml gives no role variables of its own, so its runs are spared the check.
        if role in selection.ROLES and "_spark_site" not in self.task_vars:
            unknown = [finding for finding in misspelt(self.task_vars) if finding not in plan.findings]
            for warning in (finding for finding in unknown if finding.severity != "error"):
                say_finding(warning)
            plan = replace(plan, findings=[*plan.findings, *unknown, *self._unplanned(role)])
        reporting.stop_for(plan, [role])
        if role in selection.ROLES and role not in plan.selected:
            raise SparkError(
                f"The plan was made before {role} was known to be part of this play. "
                "Bring in all of the collection's roles the same way: by `roles:` and import_role, or by include_role."
            )

    def _unplanned(self, role: str) -> Iterator[Finding]:
        """Yield an error for each node on which this role has other settings than the plan was made from."""
        for host in self.plan.facts:
            variables = self.task_vars if host == self.host else self._variables_on(host, self._task)
            planned, seen = variables["_spark_look"]["settings"]["digests"], self.read(variables)[0].digests
            names = _differing(role, planned, seen)
            if names and host != self.host:
                # Another host's templates lack what its connection adds, so only the role's own can be judged.
                outside = self._variables_on(host, None)
                names = [name for name in names if variables.get(name) != outside.get(name)]
            if names:
                evidence = f"The role {role} sees {', '.join(names)} differently from the plan."
                yield Finding("setting-differs", "error", evidence, _FIX, host)

    def _variables_on(self, host: str, task: object) -> dict[str, Any]:
        """Return what a task of this play would see there. This one runs only once, and hostvars lacks a role's."""
        manager = self._task.get_variable_manager()
        return dict(manager.get_vars(self._task.get_play(), manager._inventory.get_host(host), task))


def _differing(role: str, planned: Mapping[str, str], seen: Mapping[str, str]) -> list[str]:
    """Return the names in which two `Settings.digests` differ. A role need not repeat another role's variables."""
    of_others = tuple(f"{other}_" for other in selection.ROLES if other != role)
    names = {*seen, *(name for name in planned if not name.startswith(of_others))}
    return sorted(name for name in names if planned.get(name) != seen.get(name))
