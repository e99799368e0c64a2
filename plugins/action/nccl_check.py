"""Runs the nccl_check module, and names the cause in the log of a probe that did not finish."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule as RunModule

from ..module_utils._core.errors import Finding
from ..module_utils._rdma import health
from ..plugin_utils._cluster.proof import with_causes


class ActionModule(RunModule):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        if result.get("log") and result.get("findings"):
            result.update(
                health.describe_findings(with_causes([Finding(**each) for each in result["findings"]], result["log"]))
            )
        return result
