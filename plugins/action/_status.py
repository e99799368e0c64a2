"""Print the cluster's state."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say, say_finding
from ..plugin_utils._operations import drift, reporting, status, status_text


class ActionModule(Action[Planned]):
    arguments = Planned
    needs_host = False

    def perform(self, args: Planned) -> dict[str, Any]:
        found = status.gather(args.plan.hosts, args.plan.facts, list(args.plan.deployments))
        asked = self.fingerprinted_settings, self.credentials.vllm_serve_api_key
        found = replace(found, drift=drift.differences(*asked, args.plan.hosts, args.plan.facts))
        if self.settings.spark_report_format == "json":
            say(json.dumps(found.public()))
        else:
            say("\n".join(status_text.lines(found)))
            for finding in found.findings:
                say_finding(finding)
            reporting.say_absent(args.plan)
        return {"status": found.public()}
