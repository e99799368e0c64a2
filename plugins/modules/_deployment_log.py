#!/usr/bin/python
"""Read what a deployment's services have logged."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _deployment_log
short_description: Read what a deployment's services have logged
description:
  - Secrets are taken out on the node.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  name:
    description: The deployment.
    type: str
  plan:
    description: The plan of this run.
    type: dict
  started:
    description: This host's result of the start, which says since when.
    type: dict
"""

EXAMPLES = r"""
- name: Read what a deployment's services have logged
  dgx_spark.vllm._deployment_log:
    name: default
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import deployment_log


def main() -> None:
    run_module(deployment_log.Span, deployment_log.read)


if __name__ == "__main__":
    main()
