#!/usr/bin/python
"""Run monitoring on a node, or take it away."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _monitoring
short_description: Run monitoring on a node, or take it away
description:
  - Each node has an exporter and a collector of metrics, and the leader has Prometheus.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(installable) names the missing packages, and keeps their own services from starting.
      - V(scraping) waits on the leader until Prometheus has read every node.
      - V(absent) keeps the history.
    type: str
    required: true
    choices: [installable, present, scraping, absent]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._ops import monitoring


def main() -> None:
    run_module(Operation(monitoring.apply, ["installable", "present", "scraping", "absent"]))


if __name__ == "__main__":
    main()
