#!/usr/bin/python
"""Run the gateway on a node, or stop it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _gateway
short_description: Run the gateway on a node, or stop it
description:
  - V(present) checks a new configuration and puts it in force, and breaks no open stream.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description: What is to hold.
    type: str
    choices: [present, stopped]
  plan:
    description: The plan of this run.
    type: dict
  rollout:
    description: For V(present), the role or operation whose routes it takes.
    type: str
  stage:
    description: Whether that is still switching deployments.
    type: str
    choices: [during, final]
  secrets:
    description: For V(present), the keys and the certificate.
    type: dict
"""

EXAMPLES = r"""
- name: Stop the gateway
  dgx_spark.vllm._gateway:
    state: stopped
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import gateway


def main() -> None:
    run_module(gateway.Wanted, gateway.apply)


if __name__ == "__main__":
    main()
