#!/usr/bin/python
"""Make, install or activate a release of vLLM."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _release
short_description: Make, install or activate a release of vLLM
description:
  - Starts or joins the detached job that makes a release's wheels, installs them or loads their kernels.
  - Or moves the C(current) link.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._step
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [make, install, check_kernels, activate]
  spec:
    description: The release and its inputs. A running job with the same spec is joined. Filled in by the action plugin.
    type: dict
    required: true
  env:
    description: The job's environment. Filled in by the action plugin.
    type: dict
    default: {}
  memory:
    description: The job's memory cap in bytes. Filled in by the action plugin.
    type: int
"""

EXAMPLES = r"""
- name: Install the planned release
  dgx_spark.vllm._release:
    step: install
"""

RETURN = r"""
contents:
  description: A digest of the release's wheels.
  returned: after O(step=make)
  type: str
versions:
  description: The versions that really load.
  returned: after O(step=install)
  type: dict
refused:
  description: What the driver said, for each family of kernels that it does not load.
  returned: after O(step=check_kernels)
  type: dict
pruned:
  description: The releases that were removed.
  returned: after O(step=activate)
  type: list
  elements: str
"""

from ..module_utils._build.steps import STEPS
from ..module_utils._core.module import run_step


def main() -> None:
    run_step(
        {
            "step": {"type": "str", "required": True, "choices": list(STEPS)},
            "spec": {"type": "dict", "required": True},
            "env": {"type": "dict", "default": {}},
            "memory": {"type": "int"},
        },
        lambda step: STEPS[step.params["step"]](step),
    )


if __name__ == "__main__":
    main()
