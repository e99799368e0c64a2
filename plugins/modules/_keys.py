#!/usr/bin/python
"""Read or store the cluster's keys, token and certificates."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _keys
short_description: Read or store the cluster's keys, token and certificates
description:
  - Every node has them, so that any of them can lead.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(held) returns them in the clear, so its task needs C(no_log). V(present) stores them.
    type: str
    required: true
    choices: [held, present]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._ops import cluster_secrets


def main() -> None:
    run_module(
        Operation(cluster_secrets.read, ["held"]),
        Operation(cluster_secrets.store, ["present"], secrets=["key", "token", "keys", "authority", "certificate"]),
    )


if __name__ == "__main__":
    main()
