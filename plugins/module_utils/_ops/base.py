"""The folders and the runtime that all other work on a node needs."""

from __future__ import annotations

import base64
import os
import pwd
from dataclasses import dataclass
from pathlib import Path

from .._core import files
from .._core.call import Call, Result
from .._host import host, needrestart


@dataclass(frozen=True)
class Base:
    runtime: str  # the archive, in base64


def prepare(call: Call, base: Base) -> Result:
    """A runtime gets a file of its own, so code that runs from another one is not disturbed."""
    wrong = {Path(folder): owner for folder, owner in call.layout.folders().items() if host.owner(folder) != owner}
    if not call.check_mode:
        os.umask(0o022)  # the account must get through every parent
        for folder, owner in wrong.items():
            account = pwd.getpwnam(owner)
            folder.mkdir(parents=True, exist_ok=True)
            os.chown(folder, account.pw_uid, account.pw_gid)
    installed = files.write(call.layout.runtime, base64.b64decode(base.runtime), check_mode=call.check_mode)
    exempted = files.write(needrestart.FILE, needrestart.TEXT, check_mode=call.check_mode)
    return Result(changed=bool(wrong) or installed or exempted)
