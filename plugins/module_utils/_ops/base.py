"""The folders and the runtime that all other work on a node needs."""

from __future__ import annotations

import base64
import os
import pwd
from dataclasses import dataclass
from pathlib import Path

from .._core.call import Call, Result
from .._deploy import managed
from .._deploy.managed import File, FileSet
from .._host import host, needrestart


@dataclass(frozen=True)
class Base:
    runtime: str  # the archive, in base64


def prepare(call: Call, base: Base) -> Result:
    """Make the folders, and give the runtime a file of its own, so that code which runs from another is undisturbed."""
    wrong = {Path(folder): owner for folder, owner in call.layout.folders().items() if host.owner(folder) != owner}
    diff = []
    for folder, owner in wrong.items():
        before = f"a folder of {host.owner(str(folder))}" if folder.exists() else ""
        diff += managed.change(folder, before, f"a folder of {owner}")
    if not call.check_mode:
        os.umask(0o022)  # the account must get through every parent
        for folder, owner in wrong.items():
            account = pwd.getpwnam(owner)
            folder.mkdir(parents=True, exist_ok=True)
            os.chown(folder, account.pw_uid, account.pw_gid)
    runtime = File(call.layout.runtime, base64.b64decode(base.runtime), shown=lambda _: "damaged")
    diff += FileSet([runtime, File(needrestart.FILE, needrestart.TEXT)]).write(check_mode=call.check_mode)
    return managed.result(call, diff)
