#!/usr/bin/python
"""Wait until a set-up serves or has failed."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _deployment_wait
short_description: Wait until a set-up serves or has failed
description:
  - It runs on the leader of that set-up, and returns a failure without failing.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  name:
    description: The deployment.
    type: str
  plan:
    description: The plan of this run.
    type: dict
  target:
    description: The set-up, as the plan names it.
    type: dict
"""

EXAMPLES = r"""
- name: Wait until a set-up serves or has failed
  dgx_spark.vllm._deployment_wait:
    name: default
    plan: "{{ _spark }}"
    target: "{{ _spark.deployments.default.serve.target }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import deployment_wait


def main() -> None:
    run_module(deployment_wait.Awaited, deployment_wait.wait)


if __name__ == "__main__":
    main()
