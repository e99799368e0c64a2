#!/usr/bin/python
"""Keep the proof of the fabric."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _fabric_proof
short_description: Keep the proof of the fabric
description:
  - A verdict with an error removes the stored proof, and stops the run.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  plan:
    description: The plan of this run.
    type: dict
  verdict:
    description: What all nodes' checks come to.
    type: dict
"""

EXAMPLES = r"""
- name: Keep the proof of the fabric
  dgx_spark.vllm._fabric_proof:
    plan: "{{ _spark }}"
    verdict: "{{ verdict }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._nccl import stored_proof


def main() -> None:
    run_module(stored_proof.Wanted, stored_proof.apply)


if __name__ == "__main__":
    main()
