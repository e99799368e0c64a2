"""How findings and sizes read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._core.findings import SEVERITIES

COLORS = {"error": "red", "warning": "yellow", "info": None}


def gib(size: float) -> str:
    return f"{size / 2**30:.1f} GiB"


def describe(finding: Mapping[str, Any]) -> str:
    host = finding.get("host")
    where = f"{host}: " if host and not finding["evidence"].startswith(host) else ""
    said = f"{finding['severity'].upper()} [{finding['id']}] {where}{finding['evidence']}\n{finding['fix']}"
    return said.rstrip().replace("\n", "\n    ")


def worst_first(findings: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding["severity"]))


def any_of(options: list[str]) -> str:
    """One sentence that offers these fixes."""
    text = ", ".join([*options[:-1], f"or {options[-1]}"]) if len(options) > 1 else options[0]
    return f"{text[0].upper()}{text[1:]}."
