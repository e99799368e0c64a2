#!/usr/bin/python
"""Build, install or activate a release of vLLM."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _release
short_description: Build, install or activate a release of vLLM
description:
  - Starts or joins the detached job that makes a release's wheels, installs them or checks them.
  - Or moves the C(current) link, and prunes old releases.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description: V(checked) has the driver load its kernels, and V(imported) imports the models' code.
    type: str
    choices: [built, installed, checked, imported, current]
  plan:
    description: The plan of this run.
    type: dict
"""

EXAMPLES = r"""
- name: Build, install or activate a release of vLLM
  dgx_spark.vllm._release:
    state: installed
    plan: "{{ _spark }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import release


def main() -> None:
    run_module(release.Wanted, release.apply)


if __name__ == "__main__":
    main()
