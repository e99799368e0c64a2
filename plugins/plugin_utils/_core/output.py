"""What a run prints while a task is still at work."""

from __future__ import annotations

from ansible.utils.display import Display

from ...module_utils._core.findings import Finding
from . import wording

_COLORS = {"error": "red", "warning": "yellow", "info": None}


def say(text: str, color: str | None = None) -> None:
    Display().display(text, color=color)


def say_finding(finding: Finding) -> None:
    say(wording.describe(finding), _COLORS[finding.severity])
