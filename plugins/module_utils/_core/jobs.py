"""Long work as a transient systemd unit, which outlives the SSH connection and which a rerun joins."""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from . import account, codec, files, proc, records, systemd
from .call import Call, Pending
from .errors import SparkError
from .layout import RUN_DIR, Layout
from .records import digest

FOLDER = RUN_DIR / "jobs"  # in memory, so that a job can report a full disk
_FORMAT = 1
_PROGRESS = "progress"
_LONGEST_PROGRESS = 65536
_OUTCOME = "outcome.json"

Spec = TypeVar("Spec")
T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """What the detached side sees."""

    layout: Layout
    folder: Path
    secret: str = ""

    @property
    def log(self) -> Path:
        return log_path(self.layout, self.folder.name)

    def progress(self, text: str) -> None:
        with suppress(OSError):  # a full disk is for the work itself to report
            (self.folder / _PROGRESS).write_text(text, encoding="utf-8")


@dataclass(frozen=True)
class _JobInput:
    spec: Any
    secret: str
    env: dict[str, str]
    layout: Layout


@dataclass(frozen=True)
class _Ticket:
    """Which run follows the job, and a digest of its work."""

    run: str = ""
    digest: str = ""


@dataclass(frozen=True)
class _JobResult:
    result: Any = None
    error: str = ""
    details: dict[str, Any] = field(default_factory=dict)


def unit_name(name: str) -> str:
    return f"spark-job-{name}.service"


def log_path(layout: Layout, name: str) -> Path:
    return layout.jobs / f"{name}.log"


def follow(
    call: Call,
    name: str,
    program: str,
    spec: object,
    returns: type[T],
    *,
    secret: str = "",
    env: Mapping[str, str] | None = None,
    as_root: bool = False,
    properties: Mapping[str, str] | None = None,
    wait: float = 10,
) -> T:
    """Start or join a job, and return its result. Raises Pending if it outlasts `wait` seconds.

    A running job of this name with another spec is replaced. A result goes only to the run that
    started or joined the job, so an old failure is never reported in place of a new try.
    """
    unit, ticket_path = unit_name(name), FOLDER / f"{name}.json"
    folder = FOLDER / name
    order = _JobInput(codec.encode(spec), secret, dict(env or {}), call.layout)
    ticket = _Ticket(call.run, digest(program, order.spec))
    held = records.load(ticket_path, _Ticket, _FORMAT) or _Ticket()
    if held != ticket and not (held.digest == ticket.digest and systemd.is_running(unit)):
        _start(name, program, order, as_root, properties or {})
    records.save(ticket_path, ticket, _FORMAT)

    deadline = time.monotonic() + wait
    pause = 0.1
    while systemd.is_running(unit):
        if time.monotonic() >= deadline:
            with account.as_owner_of(folder):
                raise Pending(files.tail(folder / _PROGRESS, _LONGEST_PROGRESS))
        time.sleep(pause)
        pause = min(0.5, pause * 1.3)
    # The module of a killed run can still be here, beside that of the run which has taken over.
    if records.load(ticket_path, _Ticket, _FORMAT) == ticket:
        ticket_path.unlink(missing_ok=True)
    return codec.decode(returns, _result(unit, folder, log_path(call.layout, name)))


def _start(name: str, program: str, order: _JobInput, as_root: bool, properties: Mapping[str, str]) -> None:
    layout, folder = order.layout, FOLDER / name
    unit, log = unit_name(name), log_path(layout, name)
    systemd.ctl("stop", unit, check=False)
    systemd.ctl("reset-failed", unit, check=False)
    account.remove_folder(folder)
    folder.mkdir(parents=True)
    for parent in (RUN_DIR, folder.parent):
        parent.chmod(0o755)
    if not as_root:
        shutil.chown(folder, layout.user)
    log.write_bytes(b"")
    log.chmod(0o644)
    # The order holds a secret, so it travels as standard input and is gone once the job has it open.
    order_path = folder.with_name(f"{name}.order")
    files.write(order_path, json.dumps(codec.encode(order)), mode=0o600)
    settings = {
        "Type": "exec",
        "StandardInput": f"file:{order_path}",
        "StandardOutput": f"append:{log}",
        "StandardError": "inherit",
        "TimeoutStopSec": "15",
        "UMask": "0022",
        **({} if as_root else {"User": layout.user, "WorkingDirectory": str(layout.home), "NoNewPrivileges": "yes"}),
        **properties,
    }
    options = [f"--property={key}={value}" for key, value in settings.items()]
    try:
        proc.run(["systemd-run", "--quiet", f"--unit={unit}", *options, "--", *layout.command(program, str(folder))])
    finally:
        order_path.unlink()


def _result(unit: str, folder: Path, log: Path) -> Any:
    outcome = records.load(folder / _OUTCOME, _JobResult, _FORMAT)
    if outcome is None:
        ending = systemd.show(unit)[unit]["Result"]
        systemd.ctl("reset-failed", unit, check=False)
        outcome = _JobResult(error=f"{unit} was ended early ({ending}). Run again to go on.\n{files.tail(log, 1500)}")
    if outcome.error:
        # The account has written this, and Ansible acts on such keys of a result as `warnings` and `ansible_facts`.
        details = {name: value for name, value in outcome.details.items() if name == "findings"}
        raise SparkError(f"{outcome.error.rstrip()}\nThe log is {log}.", **details)
    return outcome.result


def work(argv: Sequence[str], kind: type[Spec], function: Callable[[Job, Spec], object]) -> int:
    """Run `function` as the `main` of a job, and store its result or error for `follow`."""
    order = codec.decode(_JobInput, json.load(sys.stdin))
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)  # children must not inherit the secret
    os.environ.update(order.env)
    job = Job(order.layout, Path(argv[0]), order.secret)
    try:
        outcome = _JobResult(function(job, codec.decode(kind, order.spec)))
    except SparkError as error:
        outcome = _JobResult(error=error.message, details=error.details)
    except OSError as error:
        with suppress(OSError):
            traceback.print_exc()
        outcome = _JobResult(error=str(error))
    records.save(job.folder / _OUTCOME, outcome, _FORMAT)
    return 0
