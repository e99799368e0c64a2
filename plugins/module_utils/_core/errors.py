"""What is wrong: the one exception that becomes a failed task, and what a check or the planner has found."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class SparkError(Exception):
    """A problem told in the owner's terms. `details` are added to the task's result."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details


@dataclass(frozen=True)
class Finding:
    """A fault or remark. `blocks` names the roles that an error stops, or "start" for the final start alone."""

    id: str
    severity: Severity
    evidence: str
    fix: str
    host: str = ""
    blocks: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"[{self.id}] {self.evidence} {self.fix}".rstrip()

    def public(self) -> dict[str, str]:
        return {"id": self.id, "severity": self.severity, "evidence": self.evidence, "fix": self.fix}


def raise_errors(findings: Iterable[Finding], *preface: str) -> None:
    """Raise those of the findings that are errors, if any, each with its fix."""
    if errors := [finding for finding in findings if finding.severity == "error"]:
        said = (f"[{error.id}] {error.evidence}\n{error.fix}" for error in errors)
        raise SparkError("\n".join([*preface, *said]), findings=[error.public() for error in errors])
