"""Telling the owner what the plan holds."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ...module_utils._core.errors import Finding, SparkError
from .._cluster import model_store
from .._core import wording
from .._core.output import say, say_finding
from .._planner import ClusterPlan, blocking


def _stoppers(plan: ClusterPlan, names: Collection[str]) -> list[Finding]:
    """Return the errors that stop these roles or operations. For `plan`, that is whatever would stop a whole run."""
    errors = [finding for finding in plan.findings if finding.severity == "error"]
    return errors if "plan" in names else blocking(errors, names)


def show(plan: ClusterPlan, selected: Collection[str]) -> None:
    """Print the summary, and the findings that concern this run without stopping it now."""
    if plan.table:
        say("\n".join(plan.table))
    changes = plan.rollouts.get("vllm_serve") if {"plan", "vllm_serve"} & set(selected) else None
    lines = {
        "Release:": plan.release and plan.release.summary,
        "  because": plan.release and plan.release.why,
        "  so": plan.release and plan.release.change,
        "Kernels:": plan.kernels and plan.kernels.summary,
        "Model files:": plan.files and plan.files.summary,
        "Monitoring:": changes and plan.monitoring and plan.monitoring.summary,
        "Starts:": changes and len(plan.deployments) > 1 and ", then ".join(step.name for step in changes.steps),
        "Removes:": changes and ", ".join(one.name for one in changes.teardowns if one.state == "absent"),
    }
    for label, text in lines.items():
        if text:
            say(f"{label} {text}")
    if plan.files and plan.files.removals and {"plan", "model_sync"} & set(selected):
        say("\n".join(["Pruning:", *model_store.preview(plan.files.removals)]))
    concerns = {*selected, *(["start"] if "vllm_serve" in selected else [])}
    stoppers = _stoppers(plan, selected)
    for finding in wording.worst_first(plan.findings):
        if ("plan" in selected or not finding.blocks or concerns & set(finding.blocks)) and finding not in stoppers:
            later = "\nAll but the final start goes ahead." if finding.severity == "error" else ""
            say_finding(replace(finding, fix=finding.fix + later))


def say_absent(plan: ClusterPlan) -> None:
    """Print why a report lacks a node."""
    for finding in plan.findings:
        if finding.host and finding.host not in plan.facts:
            say(wording.describe(finding), "yellow")


def confirm_stop(plan: ClusterPlan, *, is_narrowed: bool) -> None:
    """Raise unless all was stopped that could be. A node that is off only gets a warning, if others answer."""
    unread = [one for one in plan.findings if one.host not in ("", *plan.facts) and one.id != "node-left-out"]
    faults = [
        Finding("look-failed", "error", facts.faults["serve"], "", host)
        for host, facts in plan.facts.items()
        if "serve" in facts.faults
    ]
    is_found = any(
        facts.serve.of(name).setups or not is_narrowed for facts in plan.facts.values() for name in plan.chosen
    )
    off = [one for one in unread if one.id == "node-unreachable" and is_found]
    for finding in off:
        say_finding(replace(finding, severity="warning", evidence=f"Nothing was stopped there. {finding.evidence}"))
    if errors := [one for one in (*unread, *faults) if one not in off]:
        for finding in errors:
            say_finding(finding)
        hosts = ", ".join(dict.fromkeys(one.host for one in errors))
        raise SparkError(f"The services on {hosts} may still run: see above. Mend that, and stop them again.")


def stop_for(plan: ClusterPlan, names: Collection[str], closing: str = "", hint: str = "") -> None:
    """Print the errors that stop these roles or operations, and raise if there are any.

    The `hint` is printed as it is, while Ansible would fold and quote the `closing`.
    """
    stoppers = _stoppers(plan, names)
    for finding in stoppers:
        say_finding(finding)
    if stoppers and hint:
        say(hint)
    if stoppers:
        raise SparkError(f"Stopped by {wording.error_ids(stoppers)}: see above. {closing}".rstrip())
