#!/usr/bin/python
"""Trace the cables."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _beacon
short_description: Trace the cables
description:
  - All nodes start a beacon on each rail. Stopping it returns whom it has heard.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description: V(started) is skipped where the stored fabric still holds.
    type: str
    choices: [started, stopped]
  looks:
    description: Each host's facts.
    type: dict
  started:
    description: Each host's result of V(started).
    type: dict
"""

EXAMPLES = r"""
- name: Trace the cables
  dgx_spark.vllm._beacon:
    state: started
    looks: "{{ looks }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._fabric import survey


def main() -> None:
    run_module(survey.Beacon, survey.apply)


if __name__ == "__main__":
    main()
