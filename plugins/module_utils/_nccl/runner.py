"""Starts the probe in another Python, and collects what it printed."""

from __future__ import annotations

import contextlib
import inspect
import os
import pwd
import re
import resource
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._core import proc
from .._core.detached import Detached
from .._core.errors import Finding, SparkError
from . import probe
from .results import ProbeRequest

# An empty file name keeps the log on standard output, whatever a nccl.conf says.
_LOGGING = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,BOOTSTRAP,ENV,NET", "NCCL_DEBUG_FILE": ""}
_BACKSTOP_S = 10  # after the probe's own limit, for a rank too stuck to end itself
_JOB = re.compile(r"nccl-[0-9]+(-[0-9]+)?")


def account(user: str | None) -> pwd.struct_passwd | None:
    """Return the account to change to, or None to stay who we are."""
    if not user:
        return None
    try:
        found = pwd.getpwnam(user)
    except KeyError:
        raise SparkError(f"There is no user {user} on this host.") from None
    if found.pw_uid == os.geteuid():
        return None
    if os.geteuid():
        raise SparkError(f"Only root can run the probe as {user}. Set become: true, or leave user out.")
    return found


def environment(given: Mapping[str, object], inherit: bool, user: pwd.struct_passwd | None) -> dict[str, str]:
    for name, value in given.items():
        # YAML's true would arrive as "True", which NCCL reads as no number at all.
        if isinstance(value, bool) or not isinstance(value, (str, int, float)) or "=" in name:
            raise SparkError(f"env.{name} must be text or a number, and is {value!r}. Quote it.")
    base = dict(os.environ) if inherit else {"PATH": proc.SYSTEM_PATH, "HOME": os.path.expanduser("~")}
    if user:
        base.update(HOME=user.pw_dir, USER=user.pw_name, LOGNAME=user.pw_name)
    return {**base, **{name: str(value) for name, value in given.items()}}


@dataclass(frozen=True)
class ProbeNotes:
    """What the call that starts a probe leaves for the one that collects it."""

    wanted: ProbeRequest
    findings: list[Finding]


def start(
    job: str,
    argv: Sequence[str],
    timeout: int,
    env: Mapping[str, str],
    user: pwd.struct_passwd | None,
    notes: ProbeNotes,
) -> None:
    python, *arguments = argv
    # A service that uses RDMA has LimitMEMLOCK=infinity: come as near to that as we may.
    for limit in (resource.getrlimit(resource.RLIMIT_MEMLOCK)[1], resource.RLIM_INFINITY):
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
    Detached.named(job).start(
        [python, "-u", "-", *arguments, f"--timeout={timeout}"],
        timeout + _BACKSTOP_S,
        env={**env, **_LOGGING},
        stdin=inspect.getsource(probe),
        user=user,
        notes=notes,
    )


def collect(job: str) -> tuple[ProbeNotes, str]:
    """Wait for a probe, and return the notes it was started with and its log."""
    if not _JOB.fullmatch(job) or not (notes := Detached.named(job).notes(ProbeNotes)):
        raise SparkError(
            f"There is no job '{job}' of this user on this host. "
            "Pass the job that a task with wait: false returned; it can be collected once."
        )
    process = Detached.named(job)
    try:
        process.wait()
        return notes, process.log()
    finally:
        process.remove()
