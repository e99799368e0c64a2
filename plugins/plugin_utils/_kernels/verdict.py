"""What a node's check of the kernels means."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._core.findings import Finding, raise_errors
from ...module_utils._releases.recipe import Outcome
from .._engine.backends import NAMES
from .._logs.explain import explain


def of_check(result: Outcome, driver: str, fixes: Mapping[str, str]) -> str:
    """What was shown. A refusal is raised, with the fix for its family."""
    findings = [
        Finding(
            next((kind["id"] for kind in explain(said)), "release-broken"),
            "error",
            f"Driver {driver} refuses the release's {NAMES[family]} kernels, which the model needs: {said}.",
            fixes[family],
        )
        for family, said in result.refused.items()
    ]
    for family in result.traps:
        evidence = (
            f"The release's {NAMES[family]} kernels, which the model needs, were compiled into traps for this GPU."
        )
        findings.append(Finding("sm121-kernel-gap", "error", evidence, fixes[family]))
    raise_errors(findings)
    if result.skipped_because:
        return f"vLLM's kernels were not loaded, because {result.skipped_because}. The next run tries again."
    return f"nvcc compiles, and driver {driver} loads vLLM's kernels: {', '.join(NAMES[family] for family in fixes)}"
