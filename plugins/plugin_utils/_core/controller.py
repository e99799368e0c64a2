"""The ansible-playbook process: its id, its lifetime and its environment."""

from __future__ import annotations

import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from ...module_utils._core import proc

_LONGEST_CALL_S = 300


def run_id() -> str:
    """Return an id that is the same in every task of one run, since actions run in children of ansible-playbook."""
    parent = multiprocessing.parent_process()
    return f"{parent.pid if parent else os.getpid()}@{socket.gethostname()}"


def has_ended(run: str) -> bool:
    """Return whether a run is known to be over. One on another machine is not."""
    pid, _, machine = run.partition("@")
    if machine != socket.gethostname() or not pid.isdigit():
        return False
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        return False
    return proc.stat(pid)[:1] == ["Z"]


def repeat_during_run(run: str, call: Callable[[], bool], seconds: float) -> None:
    """Have a detached process make this call at intervals, until it returns False or the run has ended.

    Ansible has no task that goes on beside the others. A call that raises is tried again the next time.
    """
    if os.fork():
        return
    try:
        os.setsid()
        # Whoever reads the run's output, or waits for this worker, waits until every copy of its end is closed.
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in set(map(int, os.listdir("/dev/fd"))) - {nothing}:
            os.dup2(nothing, descriptor, inheritable=descriptor <= 2)
        for number in (signal.SIGALRM, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        is_wanted, due = True, time.monotonic() + seconds
        while is_wanted and not has_ended(run):
            signal.alarm(_LONGEST_CALL_S)  # a call that hangs must not outlive the run for ever
            if time.monotonic() >= due:
                due = time.monotonic() + seconds
                with suppress(Exception):
                    is_wanted = call()
            time.sleep(min(seconds, 1))
    finally:
        os._exit(0)


def download_env(given: Mapping[str, str]) -> dict[str, str]:
    """Return the shell's variables, under spark_download_env. A proxy's variable counts in either case."""
    named = {name.lower() for name in given}
    return {**{name: value for name, value in os.environ.items() if value and name.lower() not in named}, **given}
