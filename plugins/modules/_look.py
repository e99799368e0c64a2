#!/usr/bin/python
"""Read all that the plan needs from a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _look
short_description: Read all that the plan needs from a node
description:
  - It needs nothing of this collection on the node.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(facts) returns the facts. It changes nothing, except that it takes the lease for a run that will change the
        cluster.
      - V(started) starts a beacon on each rail, to trace the cables. V(stopped) returns whom the node has heard.
    type: str
    required: true
    choices: [facts, started, stopped]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._fabric import cables
from ..module_utils._ops import facts


def main() -> None:
    run_module(Operation(facts.gather, ["facts"]), Operation(cables.trace, ["started", "stopped"]))


if __name__ == "__main__":
    main()
