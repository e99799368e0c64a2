#!/usr/bin/python
"""Put the collection's folders and runtime on a node, or take the collection off it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _node
short_description: Put the collection's folders and runtime on a node, or take the collection off it
description:
  - The runtime is the code that services and detached jobs run, as one Python archive.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(present) also keeps needrestart from restarting the services.
      - V(absent) removes the units, releases, settings and caches. The services must be stopped, and the network put
        back, before this.
    type: str
    required: true
    choices: [present, absent]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._ops import node


def main() -> None:
    run_module(Operation(node.prepare, ["present"]), Operation(node.uninstall, ["absent"]))


if __name__ == "__main__":
    main()
