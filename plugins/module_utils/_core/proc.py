"""Running programs."""

from __future__ import annotations

import os
import pwd
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import files
from .errors import SparkError

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NOT_FOUND = 127
TIMED_OUT = 124


def stat(pid: int | str) -> list[str]:
    """Return the fields of /proc/PID/stat after the name: state, parent and so on. A gone process has none."""
    return files.read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def run(
    argv: Sequence[str | Path],
    check: bool = True,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    cwd: str | Path | None = None,
    input: str | None = None,
    user: str | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a program to its end, with `env` added to ours.

    A missing program exits 127 and one past its time limit 124, as in a shell.
    """
    command = [str(word) for word in argv]
    environment = {**os.environ, "LC_ALL": "C.UTF-8", "PATH": f"{os.environ.get('PATH', '/usr/bin')}:{SYSTEM_PATH}"}
    identity: dict[str, Any] = {}
    if user and (account := pwd.getpwnam(user)).pw_uid != os.geteuid():
        groups = os.getgrouplist(user, account.pw_gid)
        identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}
        environment.update(HOME=account.pw_dir, USER=user, LOGNAME=user)
        cwd = cwd or "/"  # ours may be a home that the account cannot enter
    try:
        done = subprocess.run(
            command,
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            env={**environment, **(env or {})},
            cwd=cwd,
            check=False,
            **identity,
        )
    except (FileNotFoundError, PermissionError) as error:
        done = subprocess.CompletedProcess(command, NOT_FOUND, "", str(error))
    except subprocess.TimeoutExpired as late:
        out, err = ((part or b"").decode(errors="replace") for part in (late.stdout, late.stderr))
        done = subprocess.CompletedProcess(command, TIMED_OUT, out, f"{err}\nno end after {timeout} s")
    if check and done.returncode:
        said = (done.stderr.strip() or done.stdout.strip())[-2000:]
        raise SparkError(f"`{' '.join(command[:6])}` exited {done.returncode}: {said}")
    return done
