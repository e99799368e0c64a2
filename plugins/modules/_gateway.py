#!/usr/bin/python
"""Run the gateway on a node, or stop it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _gateway
short_description: Run the gateway on a node, or stop it
description:
  - The gateway is HAProxy and the router.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(present) checks a new configuration and puts it in force, and breaks no open stream.
    type: str
    required: true
    choices: [present, stopped]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._ops import gateway


def main() -> None:
    run_module(Operation(gateway.apply, ["present", "stopped"]))


if __name__ == "__main__":
    main()
