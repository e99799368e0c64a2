#!/usr/bin/python
"""Fill the model store from local files, or from the Hub."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _model_files
short_description: Fill the model store from local files, or from the Hub
description:
  - Both run detached, resume, and check every file against its hash. It also prunes the store.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description: V(pruned) removes the models that the plan names. V(reused) takes files that the node has.
      V(downloaded) fetches the rest.
    type: str
    choices: [pruned, reused, downloaded]
  plan:
    description: The plan of this run.
    type: dict
  leaders:
    description: For a follower, the leader's result of V(reused).
    type: dict
"""

EXAMPLES = r"""
- name: Fill the model store from local files, or from the Hub
  dgx_spark.vllm._model_files:
    state: downloaded
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import model_files


def main() -> None:
    run_module(model_files.Wanted, model_files.apply, secrets=["token"])


if __name__ == "__main__":
    main()
