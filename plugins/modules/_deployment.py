#!/usr/bin/python
"""Store, start, follow or remove a deployment on a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _deployment
short_description: Store, start, follow or remove a deployment on a node
description:
  - A start begins a switch, which the nodes end by themselves, in the new set-up or the old one.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(parsed) fails at a flag or a value that the installed vLLM's own parser refuses.
      - V(present) stores its units, set-up and policy, and disturbs nothing that runs.
      - V(drained) has a replica finish its requests, and take no new ones.
      - V(started) begins a switch. On the set-up's leader, V(settled) waits until it serves, or returns its failure
        without failing.
      - V(logged) returns what its services have logged, with the secrets taken out.
      - V(stopped) holds after a boot too. V(absent) removes its units and records, and keeps its model.
    type: str
    required: true
    choices: [parsed, present, drained, started, settled, logged, stopped, absent]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._ops import deployment, start


def main() -> None:
    run_module(
        Operation(start.check_arguments, ["parsed"]),
        Operation(deployment.apply, ["present", "drained", "started", "stopped", "absent"]),
        Operation(start.wait, ["settled"]),
        Operation(start.read_log, ["logged"]),
    )


if __name__ == "__main__":
    main()
