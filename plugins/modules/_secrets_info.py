#!/usr/bin/python
"""Read the cluster's key and token."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _secrets_info
short_description: Read the cluster's key and token
description:
  - Use it with C(no_log).
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  plan:
    description: The plan of this run.
    type: dict
"""

EXAMPLES = r"""
- name: Read the cluster's key and token
  dgx_spark.vllm._secrets_info:
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.call import Nothing
from ..module_utils._core.module import run_module
from ..module_utils._ops import cluster_secrets


def main() -> None:
    run_module(Nothing, cluster_secrets.read)


if __name__ == "__main__":
    main()
