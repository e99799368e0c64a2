#!/usr/bin/python
"""Address a node's rails."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _fabric
short_description: Address a node's rails
description:
  - A staged change is on trial. The node takes it back by itself unless a run makes it present.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description: V(present) takes the change back on all nodes if a check has a finding.
    type: str
    choices: [staged, present, absent]
  plan:
    description: The plan of this run.
    type: dict
  staged:
    description: Each host's result of V(staged).
    type: dict
  listeners:
    description: Each host's listeners.
    type: dict
  checks:
    description: Each host's check of its peers.
    type: dict
"""

EXAMPLES = r"""
- name: Address a node's rails
  dgx_spark.vllm._fabric:
    state: staged
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import fabric


def main() -> None:
    run_module(fabric.Wanted, fabric.apply)


if __name__ == "__main__":
    main()
