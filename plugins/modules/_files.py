#!/usr/bin/python
"""Fill a node's model store, and copy models and wheels between nodes."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _files
short_description: Fill a node's model store, and copy models and wheels between nodes
description:
  - Downloads and copies run detached, resume, and check every file against its hash.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(pruned) removes the named models. V(reused) takes files that the node has. V(downloaded) fetches the rest.
      - V(offered) serves sealed folders, read-only, only to the named peers and only with the secret, until
        V(withdrawn). V(copied) fetches them from an offer.
      - V(relayed) passes on the connections between nodes that share no cable, and stores nothing.
    type: str
    required: true
    choices: [pruned, reused, downloaded, offered, relayed, copied, withdrawn]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._ops import model_files, transfer


def main() -> None:
    run_module(
        Operation(model_files.apply, ["pruned", "reused", "downloaded"], secrets=["token"]),
        Operation(transfer.apply, ["offered", "relayed", "copied", "withdrawn"], secrets=["secret"]),
    )


if __name__ == "__main__":
    main()
