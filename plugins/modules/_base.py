#!/usr/bin/python
"""Make the collection's folders on a node, and install its runtime."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _base
short_description: Make the collection's folders on a node, and install its runtime
description:
  - The runtime is the code that services and detached jobs run, as one Python archive.
  - It also keeps needrestart from restarting them.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  plan:
    description: The plan of this run.
    type: dict
"""

EXAMPLES = r"""
- name: Make the collection's folders on a node, and install its runtime
  dgx_spark.vllm._base:
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import base


def main() -> None:
    run_module(base.Base, base.prepare)


if __name__ == "__main__":
    main()
