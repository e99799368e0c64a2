#!/usr/bin/python
"""Run vLLM's benchmark against a deployment."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _bench
short_description: Run vLLM's benchmark against a deployment
description:
  - It runs detached on the leader, as the service account, with each set of prompts and at each concurrency.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(measured) starts or joins the benchmark, and returns its figures.
    type: str
    required: true
    choices: [measured]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core import jobs
from ..module_utils._core.call import Call
from ..module_utils._core.module import Operation, run_module
from ..module_utils._runtime.bench import BenchFigures, BenchLoad


def measure(call: Call, load: BenchLoad) -> BenchFigures:
    return jobs.follow(call, "bench", "_runtime.bench", load, BenchFigures)


def main() -> None:
    run_module(Operation(measure, ["measured"]))


if __name__ == "__main__":
    main()
