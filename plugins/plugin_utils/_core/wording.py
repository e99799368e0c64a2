"""How findings and sizes read."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._core.findings import SEVERITIES, Finding


def gib(size: float) -> str:
    return f"{size / 2**30:.1f} GiB"


def describe(finding: Finding) -> str:
    where = f"{finding.host}: " if finding.host and not finding.evidence.startswith(finding.host) else ""
    said = f"{finding.severity.upper()} [{finding.id}] {where}{finding.evidence}\n{finding.fix}"
    return said.rstrip().replace("\n", "\n    ")


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def error_ids(findings: Iterable[Finding]) -> str:
    return ", ".join(dict.fromkeys(finding.id for finding in findings if finding.severity == "error"))


def any_of(options: list[str]) -> str:
    """One sentence that offers these fixes."""
    text = ", ".join([*options[:-1], f"or {options[-1]}"]) if len(options) > 1 else options[0]
    return f"{text[0].upper()}{text[1:]}."
