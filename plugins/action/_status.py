"""Print the cluster's state."""

from __future__ import annotations

import json
from typing import Any

from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core import wording
from ..plugin_utils._core.output import say
from ..plugin_utils._reports import status, status_text


class ActionModule(Action[Planned]):
    arguments = Planned
    needs_host = False

    def perform(self, args: Planned) -> dict[str, Any]:
        found = status.gather(args.plan.hosts, args.plan.facts, list(args.plan.deployments))
        if self.settings.spark_report_format == "json":
            say(json.dumps(found.public()))
        else:
            say("\n".join(status_text.lines(found)))
            for finding in args.plan.findings:
                if finding.host and finding.host not in args.plan.facts:
                    say(wording.describe(finding), "yellow")
        return {"status": found.public()}
