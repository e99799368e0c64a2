"""Variables that look like ours and are not."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

from ...module_utils._core.findings import Finding, Severity
from .._core import specs


def misspelt(names: Iterable[str]) -> list[Finding]:
    known = specs.options()
    prefixes = ("spark_", *(f"{role}_" for role in specs.by_role() if role != "preflight"))
    findings = []
    for name in sorted(set(names) - set(known)):
        ours = name.lower().startswith(prefixes)
        if name.startswith(("ansible_", "_")):
            continue
        near = difflib.get_close_matches(name.lower(), known, 1, 0.8 if ours else 0.9)
        if ours:
            tail = name.lower().removeprefix(next(prefix for prefix in prefixes if name.lower().startswith(prefix)))
            near = [f"{prefix}{tail}" for prefix in prefixes if f"{prefix}{tail}" in known] or near
        if near or ours:
            severity: Severity = "error" if near else "warning"
            fix = f"Did you mean {' or '.join(near)}?" if near else "Remove it, or find its name in docs/variables.md."
            findings.append(Finding("setting-unknown", severity, f"{name} is not a variable of this collection.", fix))
    return findings
