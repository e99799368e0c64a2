"""Runs of ansible-playbook, through ansible-runner."""

import json
import os
import re
import shlex
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from configparser import ConfigParser
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import ansible_runner

from .host import ROOT, TOOLS, LabError, wait_for
from .node import PASSWORD

Event = dict[str, Any]
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True, repr=False)
class Result:
    rc: int
    stdout: str
    events: list[Event]
    # Modules run over SSH, by node.
    module_calls: Counter[str]
    seconds: float

    @property
    def changed(self) -> list[tuple[str, str]]:
        """The node and the task of every change."""
        return [(data["host"], data["task"]) for data in self._data("runner_on_ok") if data["res"].get("changed")]

    @property
    def changed_roles(self) -> set[str]:
        changes = (data for data in self._data("runner_on_ok") if data["res"].get("changed"))
        return {data.get("role", "").rpartition(".")[2] for data in changes}

    @property
    def failures(self) -> list[str]:
        """The messages of the tasks that failed."""
        failed = self._data("runner_on_failed") + self._data("runner_on_unreachable")
        return [str(data["res"].get("msg", "")) for data in failed]

    def results(self, task: str) -> dict[str, dict[str, Any]]:
        """By node, the last good result of a task whose name contains this text."""
        return {data["host"]: data["res"] for data in self._data("runner_on_ok") if task in data["task"]}

    def span(self, role: str) -> float:
        """Seconds from the start of a role's first task to the end of its last."""
        own = [data for data in self._data("runner_on_ok") if data.get("role", "").endswith(role)]
        start, end = min(data["start"] for data in own), max(data["end"] for data in own)
        return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()

    def _data(self, kind: str) -> list[Event]:
        return [event["event_data"] for event in self.events if event["event"] == kind]

    def __repr__(self) -> str:
        return f"<run that ended with {self.rc} after {self.seconds:.0f} s>"


class Running:
    """ansible-playbook in the background."""

    def __init__(
        self,
        playbook: str | Path,
        inventory: Path,
        addresses: Mapping[str, str],
        *,
        tags: str = "",
        variables: Mapping[str, Any] | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        cwd: Path = ROOT,
        tools: Path = TOOLS,
        show: bool = False,
        timeout: int = 3000,
    ) -> None:
        """`variables` are extra variables, `tools` is the folder of ansible-playbook, and `show` prints the run."""
        self.events: list[Event] = []
        self._addresses = addresses
        self._folder = tempfile.TemporaryDirectory(prefix="spark-lab-run-")
        self._ssh_log = Path(self._folder.name, "ssh.log")
        self._ssh_log.touch()
        words = [*args, *(["--tags", tags] if tags else []), *(["-e", json.dumps(variables)] if variables else [])]
        self._started = time.monotonic()
        self._thread, self._runner = ansible_runner.run_async(
            private_data_dir=self._folder.name,
            project_dir=str(cwd),
            playbook=str(playbook),
            cmdline=shlex.join(["-i", str(inventory), *words]),
            envvars={
                "PATH": f"{tools}:{os.environ['PATH']}",
                # Molecule's settings must not reach a run that stands for an owner's.
                "ANSIBLE_CONFIG": str(cwd / "ansible.cfg"),
                "ANSIBLE_COLLECTIONS_PATH": str(Path(self._folder.name, "none")),
                "ANSIBLE_NOCOLOR": "1",
                "ANSIBLE_SSH_EXECUTABLE": str(Path(__file__).with_name("counting-ssh")),
                "LAB_SSH_LOG": str(self._ssh_log),
                **_callback(cwd),
                **(env or {}),
            },
            passwords={r"BECOME password.*:\s*?$": PASSWORD},
            host_pattern=None,
            quiet=not show,
            timeout=timeout,
            event_handler=self._keep,
            # Without one, ansible-runner takes over this process's signal handlers.
            cancel_callback=lambda: False,
        )

    def until(self, wanted: str | Callable[[Event], object], timeout: float = 900) -> Event:
        """Wait for the start of a task whose name contains this text, or for an event that this function picks."""
        matches = wanted if callable(wanted) else lambda event: wanted in event.get("event_data", {}).get("task", "")

        def found() -> Event | None:
            alive = self.alive
            event = next(filter(matches, list(self.events)), None)
            if event is None and not alive:
                raise LabError(f"The run ended before {wanted!r}:\n{self.wait().stdout[-6000:]}")
            return event

        return wait_for(found, repr(wanted), timeout, interval=0.02)

    @property
    def alive(self) -> bool:
        return bool(self._thread.is_alive())

    @property
    def pid(self) -> int:
        return int(self.until(lambda event: event["event"] == "playbook_on_start")["pid"])

    def kill(self, number: int = signal.SIGKILL) -> Result:
        """Signal ansible-playbook and all its workers, as when the controller dies, and wait for the end."""
        for pid in _family(self.pid) if self.alive else []:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        return self.wait()

    def wait(self) -> Result:
        self._thread.join()
        seconds = time.monotonic() - self._started
        with self._folder, self._runner.stdout as output:
            stdout = _COLOURS.sub("", output.read())
            commands = [line.split() for line in self._ssh_log.read_text().splitlines() if "python" in line]
        calls = Counter(name for name, address in self._addresses.items() for words in commands if address in words)
        # ansible-runner has no status for a run that a signal ended.
        return Result(-1 if self._runner.rc is None else self._runner.rc, stdout, self.events, calls, seconds)

    def _keep(self, event: Event) -> bool:
        self.events.append(event)
        if event["event"] == "playbook_on_start":
            # The run has a session of its own, and Linux shares the cores out by session before it looks at niceness.
            with suppress(OSError):
                Path(f"/proc/{event['pid']}/autogroup").write_text(str(os.getpriority(os.PRIO_PROCESS, 0)))
        # No need for a file for each event.
        return False


def _callback(cwd: Path) -> dict[str, str]:
    """ansible-runner builds its callback on the one that the environment names, and overlooks ansible.cfg's."""
    config = ConfigParser()
    config.read(cwd / "ansible.cfg")
    if not (name := config.get("defaults", "stdout_callback", fallback="")):
        return {}
    folder = cwd / config.get("defaults", "callback_plugins", fallback="")
    return {"ANSIBLE_STDOUT_CALLBACK": name, "ANSIBLE_CALLBACK_PLUGINS": str(folder)}


def _family(pid: int) -> list[int]:
    children: list[str] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            children += (thread / "children").read_text().split()
    return [pid, *(member for child in children for member in _family(int(child)))]
