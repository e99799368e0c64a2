"""Make the plan from every node's facts, and stop where it shows that the run cannot succeed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ansible import context

from ..module_utils._core.errors import Finding, SparkError
from ..module_utils._deploy.secrets import fingerprint
from ..module_utils._fabric.cables import TraceResult
from ..plugin_utils import _planner
from ..plugin_utils._action import Action
from ..plugin_utils._cluster.cluster import Cluster
from ..plugin_utils._config import inventory
from ..plugin_utils._core import selection
from ..plugin_utils._core.output import say, say_finding
from ..plugin_utils._deployments import access_changes, certificates, keys
from ..plugin_utils._deployments.access_changes import Revoked
from ..plugin_utils._operations import fit, reporting, revocation, work
from ..plugin_utils._operations.look import LOGIN_VARIABLES, Look, comments
from ..plugin_utils._planner import ClusterPlan

# Reports, stop and uninstall make do with the nodes that answer.
_NEED_EVERYONE = (*selection.ROLES, "plan", "bench", "tune", "restart", "rollback")


class ActionModule(Action):
    needs_host = False
    _requires_connection = False

    def possible(self) -> None:
        """Check the tags and the inventory, before any node is contacted."""
        groups, mistakes = self.task_vars["groups"], self._unknown_tags()
        try:
            inventory.check(groups, self.task_vars.get("ansible_inventory_sources") or [])
        except SparkError as error:
            raise SparkError("\n".join([*mistakes, error.message])) from None
        for host in inventory.hosts(groups):
            mistakes += comments(self.task_vars["hostvars"].raw_get(host), LOGIN_VARIABLES)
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

    def made(self, looks: dict[str, Look], surveys: dict[str, TraceResult], is_first: bool) -> dict[str, object]:
        """Return the plan, with the `idle_roles` that site.yml leaves out."""
        plan = self._make(looks, surveys, is_first)
        return {**vars(plan), "idle_roles": work.idle_roles(plan)}

    def _make(self, looks: dict[str, Look], surveys: dict[str, TraceResult], is_first: bool) -> ClusterPlan:
        hosts = inventory.hosts(self.task_vars["groups"])
        first = next(looks[host] for host in hosts if host in looks)
        selected = frozenset(name for look in looks.values() for name in look.selected)
        facts = {
            host: replace(look.facts, survey=surveys.get(host, TraceResult()).survey)
            for host in hosts
            if (look := looks.get(host)) and look.facts
        }
        cluster = Cluster(hosts, {host: looks.get(host, first).settings for host in hosts}, facts, selected)
        findings = [finding for host in hosts for finding in _of_look(host, looks.get(host))]
        given_key, revoked = fingerprint(self.credentials.vllm_serve_api_key), Revoked()
        if selected & {"plan", "vllm_serve"} and cluster.leader in facts:
            revoked = access_changes.revoked(cluster, given_key)
            findings += self._of_certificate(cluster)
            findings += (*access_changes.of_tls(cluster), *access_changes.of_keys(cluster, revoked))
        plan = _planner.make(cluster, findings, given_key)
        if is_first and selected & {"plan", *selection.ROLES}:
            reporting.show(plan, first.asked)
        closing = "Nothing was changed." if is_first else ""
        stoppers = _planner.blocking(plan.findings, {*first.asked, "vllm_serve"} - {"plan"})
        if revoked and revocation.is_possible(cluster, stoppers):
            if "vllm_serve" in first.asked and "plan" not in first.asked:
                for finding in stoppers:
                    say_finding(finding)
                return revocation.planned(cluster, plan, revoked, check_mode=self.check_mode)
            closing += f" A run of site.yml would revoke {revoked} all the same, and do nothing else."
        reporting.stop_for(plan, first.asked, closing, self._fit_hint(plan) if "plan" in first.asked else "")
        return plan

    def _of_certificate(self, cluster: Cluster) -> Iterator[Finding]:
        """Yield what a run would do to the certificate. The planner is given no secret, and reads no file."""
        tls, leader = self.credentials.vllm_serve_tls, cluster.facts[cluster.leader].system
        if tls.mode == "auto":
            names = keys.server_names(cluster.hosts, self.leaders_address, leader, cluster.settings)
            yield from access_changes.of_authority(cluster, names, self.report_path("-ca.pem").name)
        elif tls.mode == "given" and cluster.settings.vllm_serve_hostnames:
            with suppress(SparkError):  # the look has reported it
                certificate = certificates.of_owner(tls.cert, tls.key, self.inventory.parent)
                yield from access_changes.of_owners_certificate(cluster, certificate)

    def _fit_hint(self, plan: ClusterPlan) -> str:
        if all(finding.id != "node-unreachable" for finding in plan.findings):
            return ""
        sources = self.task_vars.get("ansible_inventory_sources") or []
        command = fit.command(sources, context.CLIARGS.get("extra_vars") or ())
        return f"To see what fits while the nodes are off, run:\n  {command}"


def _of_look(host: str, look: Look | None) -> Iterator[Finding]:
    if look is None:
        evidence = "It is part of the cluster, and --limit or the play's hosts leave it out."
        fix = "Run on all nodes: those that need no change get none. To drop a node, remove it from the inventory."
        yield Finding("node-left-out", "error", evidence, fix, host, _NEED_EVERYONE)
    else:
        yield from (replace(finding, blocks=_NEED_EVERYONE if finding.host else ()) for finding in look.findings)
