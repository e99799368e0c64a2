"""Say what fits on Sparks that exist only as a description. No node is contacted."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..module_utils._core import files
from ..module_utils._core.errors import SparkError
from ..plugin_utils._action import Action
from ..plugin_utils._config import inventory
from ..plugin_utils._config.inventory import misspelt
from ..plugin_utils._core import wording
from ..plugin_utils._core.output import say, say_finding
from ..plugin_utils._operations import fit, fit_inputs


class ActionModule(Action):
    needs_host = False
    _requires_connection = False

    def perform(self) -> dict[str, bool]:
        if report := self._report:
            with _writing(report):  # first, so that no failure leaves an earlier answer
                report.unlink(missing_ok=True)
        inventory.check_encoding(self.task_vars.get("ansible_inventory_sources") or [])
        settings, findings = self.resolved_settings, misspelt(self.task_vars)
        found = fit_inputs.look_up(settings, self.credentials)
        answered = fit.ask(settings, found, inventory.hosts(self.task_vars["groups"]), findings)
        if answered.is_answered:
            say("\n".join(fit.summary(answered)))
        for finding in (findings := fit.findings(answered)):
            say_finding(finding)
        if report:
            with _writing(report):
                files.write(report, json.dumps(fit.record(answered), indent=2) + "\n")
            say(f"Report: {report}")
        if not answered.is_answered:
            raise SparkError(f"There is no answer, because of {wording.error_ids(findings)}: see above.")
        return {"is_report": True}

    @property
    def _report(self) -> Path | None:
        """It is about one count. One that cannot be read may have been meant as one."""
        is_unreadable = any(problem.name == "spark_fit_nodes" for problem in self.settings.problems)
        path = Path(self.settings.spark_report_dir, fit.FILE).expanduser().absolute()
        return path if is_unreadable or len(self.settings.spark_fit_nodes) == 1 else None

    def prepared(self, variables: dict[str, Any]) -> dict[str, Any]:
        return fit_inputs.made_absolute(variables)


@contextmanager
def _writing(report: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SparkError(f"{report} cannot be written ({error}). Set spark_report_dir.") from None
