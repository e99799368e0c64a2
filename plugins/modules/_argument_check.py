#!/usr/bin/python
"""Have vLLM's own parser read the planned command line."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _argument_check
short_description: Have vLLM's own parser read the planned command line
description:
  - It fails at a flag or a value that the installed release refuses.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  name:
    description: The deployment.
    type: str
  plan:
    description: The plan of this run.
    type: dict
"""

EXAMPLES = r"""
- name: Have vLLM's own parser read the planned command line
  dgx_spark.vllm._argument_check:
    name: default
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import argument_check


def main() -> None:
    run_module(argument_check.Proposed, argument_check.check)


if __name__ == "__main__":
    main()
