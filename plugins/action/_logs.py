"""Print the nodes' journals as one log."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ..module_utils._core.errors import SparkError
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._operations import logs, reporting
from ..plugin_utils._operations.logs import Fetched


@dataclass(frozen=True)
class Arguments(Planned):
    journals: dict[str, Fetched]


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> dict[str, Any]:
        plan, settings = args.plan, self.settings
        merged = logs.merge(plan.hosts, args.journals, settings)
        has_any = len(merged.missing) < len(plan.hosts)
        if settings.spark_report_format == "json":
            say(json.dumps(merged.public()))
        else:
            if has_any:
                say("\n".join([*logs.text(merged), *logs.notes(merged, settings)]))
            for warning in logs.warnings(merged, plan.hosts):
                say(warning, "yellow")
            reporting.say_absent(plan)
        if not has_any:
            raise SparkError("No node's log could be read: see above.")
        return {"logs": merged.public()}
