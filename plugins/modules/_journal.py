#!/usr/bin/python
"""Read the services' lines from a node's journal."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _journal
short_description: Read the services' lines from a node's journal
description:
  - Secrets are taken out on the node. It changes nothing, and needs nothing of this collection there.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  plan:
    description: The plan of this run.
    type: dict
"""

EXAMPLES = r"""
- name: Read the services' lines from a node's journal
  dgx_spark.vllm._journal:
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import journal


def main() -> None:
    # The arguments are never shown. With no_log, Ansible would also mask a short secret inside the lines' times.
    run_module(journal.Request, journal.read)


if __name__ == "__main__":
    main()
