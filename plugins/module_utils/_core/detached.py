"""Processes that outlive a module call, but never their time limit.

The two ends of a check run on different hosts, and Ansible may reach those one after the other.
So one call starts a process and a later call ends it. This needs neither root nor systemd.
"""

from __future__ import annotations

import contextlib
import os
import pwd
import shutil
import signal
import stat
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import codec, files, proc, records
from .errors import SparkError

T = TypeVar("T")
POLL_S = 0.1
_GRACE_S = 5
_FORMAT = 1


@dataclass(frozen=True)
class _State:
    pid: int = 0
    born: str = ""
    notes: Any = None


@dataclass(frozen=True)
class Detached:
    folder: Path

    @classmethod
    def named(cls, name: str) -> Detached:
        return cls(_home() / name)

    def start(
        self,
        argv: Sequence[str],
        limit_s: int,
        *,
        env: Mapping[str, str] | None = None,
        stdin: str = "",
        user: pwd.struct_passwd | None = None,
        notes: object = None,
        keep_open: Sequence[int] = (),
    ) -> None:
        """Start the command in place of any earlier one of this name."""
        self.remove()
        self.folder.mkdir()
        (self.folder / "input").write_text(stdin)
        with (self.folder / "input").open() as source, (self.folder / "log").open("a") as log:
            child = subprocess.Popen(
                [shutil.which("timeout") or "timeout", f"--kill-after={_GRACE_S}", str(limit_s), *argv],
                stdin=source,
                stdout=log,
                stderr=log,
                cwd="/",
                env=env,
                start_new_session=True,
                pass_fds=keep_open,
                user=user.pw_uid if user else None,
                group=user.pw_gid if user else None,
                extra_groups=os.getgrouplist(user.pw_name, user.pw_gid) if user else None,
            )
        state = _State(child.pid, _status(child.pid)[1], codec.encode(notes))
        records.save(self.folder / "state.json", state, _FORMAT)

    def _state(self) -> _State:
        return records.load(self.folder / "state.json", _State, _FORMAT) or _State()

    def notes(self, kind: type[T]) -> T | None:
        """Return what the starter has left for whoever ends it."""
        notes = self._state().notes
        return None if notes is None else codec.decode(kind, notes)

    def log(self) -> str:
        return files.read(self.folder / "log")

    def running(self) -> bool:
        state = self._state()
        return _status(state.pid) == (True, state.born)

    def wait(self) -> None:
        while self.running():
            time.sleep(POLL_S)

    def remove(self) -> bool:
        """End the process with its children, and drop its files. Return whether it was running."""
        running = self.running()
        if running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._state().pid, signal.SIGKILL)
            self.wait()
        files.remove(self.folder)
        return running


def all_named(prefix: str) -> list[Detached]:
    return [Detached(folder) for folder in sorted(_home().glob(f"{prefix}*"))]


def _status(pid: int) -> tuple[bool, str]:
    """Return whether a pid is alive, and its start time, which tells it from a later process of that number."""
    fields = proc.stat(pid)
    return (fields[0] != "Z", fields[19]) if fields else (False, "")


def _home() -> Path:
    folder = Path(tempfile.gettempdir()) / f"spark-checks-{os.geteuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise SparkError(
            f"{folder} is not a private folder of this user, so its contents cannot be trusted. Remove it."
        )
    return folder
