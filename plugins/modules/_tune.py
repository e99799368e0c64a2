#!/usr/bin/python
"""Find the fastest set-up of a deployment."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _tune
short_description: Find the fastest set-up of a deployment
description:
  - The search runs detached on the deployment's leader, and ends there with a set-up that serves.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(planned) stores the set-ups that may be tried, and V(absent) removes them.
      - V(finished) starts or joins the search, and returns its trials.
    type: str
    required: true
    choices: [planned, finished, absent]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._ops import tune


def main() -> None:
    run_module(Operation(tune.apply, ["planned", "finished", "absent"]))


if __name__ == "__main__":
    main()
