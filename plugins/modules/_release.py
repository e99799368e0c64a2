#!/usr/bin/python
"""Build, install or activate a release of vLLM."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _release
short_description: Build, install or activate a release of vLLM
description:
  - All states but V(current) start or join a detached job.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description:
      - V(built) makes the release's wheels, and V(installed) installs and verifies them.
      - V(checked) has the driver load its kernels, and V(imported) imports the models' code.
      - V(current) moves the C(current) link, and prunes old releases.
    type: str
    required: true
    choices: [built, installed, checked, imported, current]
"""

EXAMPLES = RETURN = ""

from ..module_utils._core.module import Operation, run_module
from ..module_utils._ops import release


def main() -> None:
    run_module(Operation(release.apply, ["built", "installed", "checked", "imported", "current"]))


if __name__ == "__main__":
    main()
