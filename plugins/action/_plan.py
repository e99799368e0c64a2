"""Make the plan from every node's facts, and stop where it shows that the run cannot succeed."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from ansible import context

from ..module_utils._core.errors import SparkError
from ..module_utils._core.findings import Finding
from ..module_utils._fabric.survey import Traced
from ..plugin_utils import _planner
from ..plugin_utils._action import Action
from ..plugin_utils._cluster.context import Context
from ..plugin_utils._config import inventory
from ..plugin_utils._core import selection
from ..plugin_utils._core.output import say_finding
from ..plugin_utils._deployments import access_changes, certificates, keys
from ..plugin_utils._deployments.access_changes import Revoked
from ..plugin_utils._operations import fit, reporting, revocation
from ..plugin_utils._operations.look import Look
from ..plugin_utils._planner import ClusterPlan

# Reports, stop and uninstall make do with the nodes that answer.
_NEED_EVERYONE = (*selection.ROLES, "plan", "bench", "tune", "restart", "rollback")


@dataclass(frozen=True)
class Arguments:
    looks: dict[str, Look]
    surveys: dict[str, Traced]
    is_first: bool


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> ClusterPlan:
        hosts = inventory.hosts(self.task_vars["groups"])
        first = next(args.looks[host] for host in hosts if host in args.looks)
        selected = frozenset(name for look in args.looks.values() for name in look.selected)
        ctx = Context(hosts, {host: args.looks.get(host, first).settings for host in hosts}, {}, selected)
        for host in hosts:
            _gather(ctx, host, args.looks.get(host), args.surveys.get(host, Traced()))
        revoked = self._check_access(ctx) if selected & {"plan", "vllm_serve"} else Revoked()
        plan = _planner.make(ctx)
        if args.is_first and selected & {"plan", *selection.ROLES}:
            reporting.show(plan, first.asked)
        closing = "Nothing was changed." if args.is_first else ""
        stoppers = _planner.blocking(plan.findings, {*first.asked, "vllm_serve"} - {"plan"})
        if revoked and revocation.is_possible(ctx, stoppers):
            if "vllm_serve" in first.asked and "plan" not in first.asked:
                for finding in stoppers:
                    say_finding(finding)
                return revocation.planned(ctx, plan, revoked, check_mode=self.check_mode)
            closing += f" A run of site.yml would revoke {revoked} all the same, and do nothing else."
        reporting.stop_for(plan, first.asked, closing, self._fit_hint(plan) if "plan" in first.asked else "")
        return plan

    def _check_access(self, ctx: Context) -> Revoked:
        """Report what a run would do to the keys and to HTTPS. The planner is given no secret, and reads no file."""
        if ctx.leader not in ctx.facts:
            return Revoked()
        tls = self.credentials.vllm_serve_tls
        if tls.mode == "auto":
            address = self._templar.template(self.task_vars["hostvars"][ctx.leader].get("ansible_host", ""))
            names = keys.server_names(ctx.hosts, str(address), ctx.facts[ctx.leader].system, ctx.settings)
            ctx.findings += access_changes.of_authority(ctx, names, self.report_path("-ca.pem").name)
        elif tls.mode == "given" and ctx.settings.vllm_serve_hostnames:
            with suppress(SparkError):  # the look has reported it
                certificate = certificates.of_owner(tls.cert, tls.key, self.inventory.parent)
                ctx.findings += access_changes.of_owners_certificate(ctx, certificate)
        revoked = access_changes.revoked(ctx, self.credentials.vllm_serve_api_key)
        ctx.findings += [*access_changes.of_tls(ctx), *access_changes.of_keys(ctx, revoked)]
        return revoked

    def _fit_hint(self, plan: ClusterPlan) -> str:
        if all(finding.id != "node-unreachable" for finding in plan.findings):
            return ""
        sources = self.task_vars.get("ansible_inventory_sources") or []
        command = fit.command(sources, context.CLIARGS.get("extra_vars") or ())
        return f"To see what fits while the nodes are off, run:\n  {command}"


def _gather(ctx: Context, host: str, look: Look | None, traced: Traced) -> None:
    if look is None:
        evidence = "It is part of the cluster, and --limit or the play's hosts leave it out."
        fix = "Run on all nodes: those that need no change get none. To drop a node, remove it from the inventory."
        ctx.report(Finding("node-left-out", "error", evidence, fix, host, _NEED_EVERYONE))
        return
    for finding in look.findings:
        ctx.report(replace(finding, blocks=_NEED_EVERYONE if finding.host else ()))
    if look.facts:
        ctx.facts[host] = replace(look.facts, survey=traced.survey)
