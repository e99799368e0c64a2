#!/usr/bin/python
"""Read all that the plan needs from a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _facts
short_description: Read all that the plan needs from a node
description:
  - Changes nothing, except that it takes the leader's lease for a run that will change the cluster.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
"""

EXAMPLES = r"""
- name: Read all that the plan needs from a node
  dgx_spark.vllm._facts:
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import facts


def main() -> None:
    run_module(facts.Request, facts.gather)


if __name__ == "__main__":
    main()
