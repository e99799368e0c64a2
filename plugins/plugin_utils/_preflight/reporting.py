"""Telling the owner what the plan holds."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ...module_utils._core.errors import SparkError
from .._core import wording
from .._core.action import StepAction
from .planner import blocking


def _stoppers(plan: Mapping[str, Any], names: Collection[str]) -> list[Mapping[str, Any]]:
    """Asked for the plan, an owner wants to hear of whatever would stop a whole run."""
    errors = [finding for finding in plan["findings"] if finding["severity"] == "error"]
    return errors if "plan" in names else blocking(errors, names)


class ReportingAction(StepAction):
    needs_host = False

    def show(self, plan: Mapping[str, Any], selected: Collection[str]) -> None:
        """The summary, and the findings that concern this run without stopping it now."""
        if plan["engine"]:
            self.say("\n".join(plan["engine"]["table"]))
        lines = (
            ("release", "summary", "Release:"),
            ("release", "why", "  because"),
            ("kernels", "summary", "Kernels:"),
            ("model", "summary", "Model files:"),
        )
        for part, key, label in lines:
            if plan[part] and plan[part][key]:
                self.say(f"{label} {plan[part][key]}")
        concerns = {*selected, *(["start"] if "vllm_serve" in selected else [])}
        stoppers = _stoppers(plan, selected)
        for finding in wording.worst_first(plan["findings"]):
            relevant = "plan" in selected or not finding["blocks"] or concerns & set(finding["blocks"])
            if relevant and finding not in stoppers:
                later = "\nAll but the final start goes ahead." if finding["severity"] == "error" else ""
                self.say(
                    wording.describe({**finding, "fix": finding["fix"] + later}), wording.COLORS[finding["severity"]]
                )

    def stop_for(self, plan: Mapping[str, Any], names: Collection[str], closing: str = "") -> None:
        stoppers = _stoppers(plan, names)
        for finding in stoppers:
            self.say(wording.describe(finding), wording.COLORS["error"])
        if stoppers:
            kinds = ", ".join(dict.fromkeys(finding["id"] for finding in stoppers))
            raise SparkError(f"Stopped by {kinds}: see above. {closing}".rstrip())
