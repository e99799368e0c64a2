#!/usr/bin/python
"""Make the folders and install the runtime."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _base
short_description: Make the collection's folders on a node, and install its runtime
description:
  - The runtime is the code that services and detached jobs run, as one Python archive.
  - It also keeps needrestart from restarting them.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._step
options:
  runtime:
    description: The archive, in base64. Filled in by the action plugin.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Make the folders and install the runtime
  dgx_spark.vllm._base:
"""

RETURN = r""" # """

import base64
import os
import pwd
from pathlib import Path
from typing import Any

from ..module_utils._core import files
from ..module_utils._core.module import Step, run_step
from ..module_utils._system import host, needrestart


def _prepare(step: Step) -> dict[str, Any]:
    wrong = {Path(folder): owner for folder, owner in step.layout.folders().items() if host.owner(folder) != owner}
    if not step.check_mode:
        os.umask(0o022)  # the account must get through every parent
        for folder, owner in wrong.items():
            account = pwd.getpwnam(owner)
            folder.mkdir(parents=True, exist_ok=True)
            os.chown(folder, account.pw_uid, account.pw_gid)
    replaced = files.write(step.layout.runtime, base64.b64decode(step.params["runtime"]), check_mode=step.check_mode)
    exempted = files.write(needrestart.FILE, needrestart.TEXT, check_mode=step.check_mode)
    return {"changed": bool(wrong) or replaced or exempted}


def main() -> None:
    run_step({"runtime": {"type": "str", "required": True}}, _prepare)


if __name__ == "__main__":
    main()
