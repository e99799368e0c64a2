"""Print the stored models."""

from __future__ import annotations

import json
from typing import Any

from ..module_utils._core.errors import SparkError
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._operations import reporting, stored_models


class ActionModule(Action[Planned]):
    arguments = Planned
    needs_host = False

    def perform(self, args: Planned) -> dict[str, Any]:
        report = args.plan.stored_models
        assert report
        if self.settings.spark_report_format == "json":
            say(json.dumps(report.public()))
        else:
            if report.stock.free:
                say("\n".join(stored_models.lines(report)))
            for host, fault in report.stock.missing.items():
                say(f"{host}: its models are not listed. {fault}", "yellow")
            reporting.say_absent(args.plan)
        if not report.stock.free:
            raise SparkError("No node's models could be read: see above.")
        return {"models": report.public()}
