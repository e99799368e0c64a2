#!/usr/bin/python
"""Remove the units, releases, settings and caches from a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _uninstall
short_description: Remove the units, releases, settings and caches from a node
description:
  - The services must be stopped, and the network put back, before this.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  plan:
    description: The plan of this run.
    type: dict
"""

EXAMPLES = r"""
- name: Remove the units, releases, settings and caches from a node
  dgx_spark.vllm._uninstall:
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import uninstall


def main() -> None:
    run_module(uninstall.Removal, uninstall.remove)


if __name__ == "__main__":
    main()
