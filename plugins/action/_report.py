"""The reports on a cluster: its status, its stored models, its logs and the doctor's findings."""

from __future__ import annotations

import json
import time
from dataclasses import replace
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._core.errors import Finding, SparkError
from ..module_utils._core.safe_text import redact, redact_all, secrets_in
from ..module_utils._ops.examine import Exam, Expected
from ..module_utils._ops.fabric import Checked
from ..module_utils._ops.journal import Journal, JournalRequest
from ..plugin_utils._action import Action, for_cluster
from ..plugin_utils._cluster.proof import expectations
from ..plugin_utils._core import wording
from ..plugin_utils._core.output import say, say_finding
from ..plugin_utils._operations import doctor, logs, reporting, status, status_text, stored_models
from ..plugin_utils._operations.logs import Fetched


class ActionModule(Action):
    @for_cluster
    def status(self) -> dict[str, Any]:
        found = status.gather(self.plan.hosts, self.plan.facts, list(self.plan.deployments))
        found = replace(found, drift=self.plan.drift)
        if self.settings.spark_report_format == "json":
            say(json.dumps(found.public()))
        else:
            say("\n".join(status_text.lines(found)))
            for finding in found.findings:
                say_finding(finding)
            reporting.say_absent(self.plan)
        return {"status": found.public()}

    @for_cluster
    def models(self) -> dict[str, Any]:
        report = self.plan.stored_models
        assert report
        if self.settings.spark_report_format == "json":
            say(json.dumps(report.public()))
        else:
            if report.stock.free:
                say("\n".join(stored_models.lines(report)))
            for host, fault in report.stock.missing.items():
                say(f"{host}: its models are not listed. {fault}", "yellow")
            reporting.say_absent(self.plan)
        if not report.stock.free:
            raise SparkError("No node's models could be read: see above.")
        return {"models": report.public()}

    def journal(self) -> Fetched:
        """Fetch the services' lines from this node's journal."""
        plan, settings, secrets = self.plan, self.settings, self._secrets
        request = JournalRequest(
            host=self.host,
            seconds=settings.spark_logs_since,
            deployments=plan.chosen if settings.spark_only else [],
            with_routine=settings.spark_logs_all,
            # Only the leader is ever given the controller's HF_TOKEN.
            secrets=[*secrets, self.credentials.hub_token] if self.host == plan.leader else secrets,
            download_env=self.host_settings.spark_download_env,
            home=plan.facts[self.host].system.login.home,
        )
        asked = time.time()
        try:
            journal = self.call(request, Journal, "journal")
        except (SparkError, AnsibleError) as error:
            return Fetched(fault=f"it could not be read: {error}")
        return Fetched(asked=asked, answered=time.time(), packed=logs.pack(journal))

    @for_cluster
    def logs(self, journals: dict[str, Fetched]) -> dict[str, Any]:
        """Print the nodes' journals as one log."""
        plan, settings = self.plan, self.settings
        merged = logs.merge(plan.hosts, journals, settings)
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

    def examined(self) -> Exam:
        """Run the doctor's checks on this node, against what it should have."""
        plan = self.plan
        stored = plan.facts[self.host].serve
        setups = (one.setups.get(self.host) for name, one in plan.deployments.items() if stored.of(name).setups)
        planned = next((setup for setup in setups if setup and setup.hosts[1:]), None)
        devices, mtu = expectations(plan.fabric, self.host) if plan.fabric else ([], 0)
        expected = Expected(
            clustered=bool(plan.followers),
            rdma=self.settings.spark_transport == "roce",
            nccl=self.settings.spark_accelerator == "cuda",
            environment=planned.env if planned else {},
            devices=devices,
            mtu=mtu,
            secrets=self.credentials.texts,
        )
        try:
            return self.call(expected, Exam, "examined")
        except SparkError as error:
            return Exam([Finding("look-failed", "error", error.message, "")])

    @for_cluster
    def doctor(
        self, exams: dict[str, Exam], listeners: dict[str, Checked], checks: dict[str, Checked]
    ) -> dict[str, Any]:
        """Put all findings together, print them, and write the report."""
        plan, settings = self.plan, self.settings
        whole = {host: own for host, own in plan.facts.items() if not {"fabric", "serve"} & set(own.faults)}
        state = status.gather(plan.hosts, whole, list(plan.deployments))
        table = doctor.compare(whole, exams)
        findings = [*doctor.of_plan(plan.findings, installed=bool(state.url))]
        findings += (*doctor.of_server(state), *doctor.differences(table), *doctor.of_ranks(state, whole))
        for host, exam in exams.items():
            rails = [finding for each in (listeners, checks) if host in each for finding in each[host].findings]
            findings += (replace(finding, host=host) for finding in (*rails, *exam.findings))
            findings += doctor.of_logs(host, exam.logs, state.health in ("serving", status.DAMAGED))
        secrets = self._secrets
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

    @property
    def _secrets(self) -> list[str]:
        """Return the secrets that the inventory holds, which no report may show."""
        own = self.host_settings
        environments = [own.vllm_serve_env, *(spec.env for spec in self.settings.models)]
        found = [*self.credentials.texts, *secrets_in(own.spark_download_env)]
        return [*found, *(secret for env in environments for secret in secrets_in(env))]
