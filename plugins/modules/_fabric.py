#!/usr/bin/python
"""Address a node's rails, check them, and keep their proof."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _fabric
short_description: Address a node's rails, check them, and keep their proof
description:
  - A change of addresses is on trial at first. The node takes it back by itself unless a run confirms it.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(staged) begins the trial, and V(present) or V(reverted) ends it. V(absent) puts the network back as it was
        before the first run.
      - V(listening) opens a port on each rail, until V(stopped). V(reachable) sends each peer a small ping and a jumbo
        one, and opens a connection.
      - V(judged) stores the proof of an all-reduce, or removes the one that no longer holds.
    type: str
    required: true
    choices: [staged, present, reverted, absent, listening, reachable, stopped, judged]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._nccl import stored_proof
from ..module_utils._ops import fabric


def main() -> None:
    run_module(
        Operation(fabric.apply, ["staged", "present", "reverted", "absent"]),
        Operation(fabric.check, ["listening", "reachable", "stopped"]),
        Operation(stored_proof.apply, ["judged"]),
    )


if __name__ == "__main__":
    main()
