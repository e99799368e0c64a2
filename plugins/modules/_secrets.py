#!/usr/bin/python
"""Give a node the cluster's key and token."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _secrets
short_description: Give a node the cluster's key and token
description:
  - Every node has both, so that any of them can lead.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  plan:
    description: The plan of this run.
    type: dict
  secrets:
    description: The key and the token.
    type: dict
"""

EXAMPLES = r"""
- name: Give a node the cluster's key and token
  dgx_spark.vllm._secrets:
    plan: "{{ _spark }}"
    secrets: "{{ secrets }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._deploy.secrets import Secrets
from ..module_utils._ops import cluster_secrets


def main() -> None:
    run_module(Secrets, cluster_secrets.store, secrets=["key", "token", "access"])


if __name__ == "__main__":
    main()
