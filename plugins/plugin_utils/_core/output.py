"""What a run prints while a task is still at work."""

from __future__ import annotations

from ansible.utils.display import Display

from ...module_utils._core.findings import Finding
from ...module_utils._core.terminal import printable
from . import wording

_COLORS = {"error": "red", "warning": "yellow", "info": None}


def say(text: str, color: str | None = None) -> None:
    """Print a text, which may quote whatever a node's service account has written."""
    Display().display(printable(text), color=color)


def say_finding(finding: Finding) -> None:
    say(wording.describe(finding), _COLORS[finding.severity])
