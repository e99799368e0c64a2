"""Put all findings together, print them, and write the report."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any

from ..module_utils._core.errors import SparkError
from ..module_utils._core.redact import redact, redact_all, secrets_in
from ..module_utils._ops.examine import Exam
from ..module_utils._ops.fabric import Checked
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core import wording
from ..plugin_utils._core.output import say, say_finding
from ..plugin_utils._operations import doctor, status, status_text


@dataclass(frozen=True)
class Arguments(Planned):
    exams: dict[str, Exam]
    listeners: dict[str, Checked]
    checks: dict[str, Checked]


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> dict[str, Any]:
        plan, settings = args.plan, self.settings
        whole = {host: own for host, own in plan.facts.items() if not {"fabric", "serve"} & set(own.faults)}
        state = status.gather(plan.hosts, whole, list(plan.deployments))
        table = doctor.compare(whole, args.exams)
        findings = [*doctor.of_plan(plan.findings, installed=bool(state.url))]
        findings += (*doctor.of_server(state), *doctor.differences(table), *doctor.of_ranks(state, whole))
        for host, exam in args.exams.items():
            rails = [
                finding for each in (args.listeners, args.checks) if host in each for finding in each[host].findings
            ]
            findings += (replace(finding, host=host) for finding in (*rails, *exam.findings))
            findings += doctor.of_logs(host, exam.logs, state.health in ("serving", status.DAMAGED))
        secrets = [
            *self.credentials.texts,
            *secrets_in({**settings.vllm_serve_env, **settings.spark_download_env}),
            *(secret for entry in settings.entries for secret in secrets_in(entry.env)),
        ]
        findings = [
            replace(each, evidence=redact(each.evidence, secrets), fix=redact(each.fix, secrets))
            for each in doctor.tidy(findings)
        ]
        report = {"findings": [{**each.public(), "host": each.host} for each in findings]}
        report |= redact_all({"status": state.public(), "nodes": table}, secrets)
        screen = [redact(line, secrets) for line in status_text.lines(state)]
        saved = self.save_report("-doctor.md", doctor.markdown(screen, redact_all(table, secrets), findings))
        if settings.spark_report_format == "json":
            self.save_report("-doctor.json", json.dumps(report, indent=1) + "\n")
            say(json.dumps(report))
        else:
            say("\n".join(screen))
            for finding in findings:
                say_finding(finding)
            say(f"{'' if findings else 'No findings. '}A report without secrets, to share: {saved}")
        if errors := wording.error_ids(findings):
            raise SparkError(f"The doctor found {errors}: see above.")
        return {"report": report}
