#!/usr/bin/python
"""Store, start or stop a deployment on a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _deployment
short_description: Store, start or stop a deployment on a node
description:
  - V(present) stores its units, set-up and policy, and disturbs nothing that runs.
  - V(drained) has a replica finish its requests, and take no new ones.
  - V(absent) removes its units and records, and keeps its model.
  - V(started) begins a switch, which the nodes end by themselves, in the new set-up or the old one.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  name:
    description: The deployment.
    type: str
  state:
    description: What is to hold.
    type: str
    choices: [present, drained, started, stopped, absent]
  plan:
    description: The plan of this run.
    type: dict
  switch:
    description: The plan's switch.
    type: dict
  displaced:
    description: The removed deployments that V(started) stops to make room, and that return if it fails.
    type: list
    elements: dict
"""

EXAMPLES = r"""
- name: Store, start or stop a deployment on a node
  dgx_spark.vllm._deployment:
    name: default
    state: stopped
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import deployment


def main() -> None:
    run_module(deployment.Wanted, deployment.apply)


if __name__ == "__main__":
    main()
