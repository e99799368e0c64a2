#!/usr/bin/python
"""Run monitoring on a node, or take it away."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _monitoring
short_description: Run monitoring on a node, or take it away
description:
  - V(installable) names the missing packages, and keeps their own services from starting.
  - V(scraping) waits on the leader until Prometheus has read every node.
  - V(absent) keeps the history.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description: What is to hold.
    type: str
    choices: [installable, present, scraping, absent]
  plan:
    description: The plan of this run.
    type: dict
"""

EXAMPLES = r"""
- name: Take monitoring away
  dgx_spark.vllm._monitoring:
    state: absent
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import monitoring


def main() -> None:
    run_module(monitoring.Wanted, monitoring.apply)


if __name__ == "__main__":
    main()
