#!/usr/bin/python
"""Run the passive checks on a node, and fetch its logs."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _examine
short_description: Run the passive checks on a node, and fetch its logs
description:
  - Changes nothing and sends no traffic. It needs nothing of this collection on the node.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  plan:
    description: The plan of this run.
    type: dict
"""

EXAMPLES = r"""
- name: Run the passive checks on a node, and fetch its logs
  dgx_spark.vllm._examine:
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import examine


def main() -> None:
    run_module(examine.Expected, examine.examine, secrets=["secrets"])


if __name__ == "__main__":
    main()
