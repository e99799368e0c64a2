#!/usr/bin/python
"""Check that each rail reaches its peers."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _fabric_check
short_description: Check that each rail reaches its peers
description:
  - All nodes listen first. Each then sends a small ping and a jumbo one, and opens a connection.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description: What is to hold.
    type: str
    choices: [listening, reachable, stopped]
  plan:
    description: The plan of this run.
    type: dict
  listeners:
    description: Each host's result of V(listening).
    type: dict
"""

EXAMPLES = r"""
- name: Check that each rail reaches its peers
  dgx_spark.vllm._fabric_check:
    state: listening
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import fabric


def main() -> None:
    run_module(fabric.Check, fabric.check)


if __name__ == "__main__":
    main()
