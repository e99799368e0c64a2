#!/usr/bin/python
"""Let the next run change the cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _unlock
short_description: Let the next run change the cluster
description:
  - Gives back the lease that this run took on this node. Another run's lease stays.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
"""

EXAMPLES = r"""
- name: Let the next run change the cluster
  dgx_spark.vllm._unlock:
"""

RETURN = r""" # """

from ..module_utils._core import lease
from ..module_utils._core.call import Call, Nothing, Result
from ..module_utils._core.module import run_module


def unlock(call: Call, _: Nothing) -> Result:
    lease.release(call.run)
    return Result()


def main() -> None:
    run_module(Nothing, unlock)


if __name__ == "__main__":
    main()
