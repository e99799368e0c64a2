"""What a run prints while a task is still at work: lines, findings and the progress of long work."""

from __future__ import annotations

import re

from ansible.utils.display import Display

from ...module_utils._core.errors import Finding
from ...module_utils._core.safe_text import printable
from . import wording

_COLORS = {"error": "red", "warning": "yellow", "info": None}


def say(text: str, color: str | None = None) -> None:
    """Print a text, which may quote whatever a node's service account has written."""
    Display().display(printable(text), color=color)


def say_finding(finding: Finding) -> None:
    say(wording.describe(finding), _COLORS[finding.severity])


_FIGURE = re.compile(r"\d[\d.]* ?(?:[kMG]?B|s|min|h)?\b")
_LEAST_PAUSE_S, _LONGEST_PAUSE_S = 30, 180


class Progress:
    """A new phase is told at once. New figures of the same one are told less often, the longer the work lasts."""

    def __init__(self, host: str) -> None:
        self._host, self._phase, self._told_at = host, "", 0.0

    def line(self, report: str, seconds: float) -> str:
        """Return the line for a report, or "" if it is to be passed over."""
        phase = _FIGURE.sub("", report)
        if phase == self._phase and seconds - self._told_at < min(max(seconds / 5, _LEAST_PAUSE_S), _LONGEST_PAUSE_S):
            return ""
        self._phase, self._told_at = phase, seconds
        return f"  {self._host} [{int(seconds) // 60}:{int(seconds) % 60:02}] {report}"
