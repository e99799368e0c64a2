#!/usr/bin/python
"""Read what the doctor and the logs need from a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _report
short_description: Read what the doctor and the logs need from a node
description:
  - It changes nothing, sends no traffic and needs nothing of this collection on the node. Secrets are taken out there.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(examined) runs the passive checks, and fetches the logs that they explain.
      - V(journal) reads the services' lines from the journal.
    type: str
    required: true
    choices: [examined, journal]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._ops import examine, journal


def main() -> None:
    run_module(
        Operation(examine.examine, ["examined"], secrets=["secrets"]),
        # Ansible would also mask a short secret inside the lines' times.
        Operation(journal.read, ["journal"]),
    )


if __name__ == "__main__":
    main()
