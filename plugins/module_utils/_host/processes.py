"""Who holds memory and ports on a node, and which of them are ours."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .._core import files, proc
from . import resources

_OUR_UNIT = re.compile(r"spark-(ray|vllm|job|gateway|router|prometheus|node-exporter|metrics)\b")
_SERVERS = {
    "vLLM": re.compile(r"^VLLM::|^(\S+ )?(\S*/)?vllm serve\b|-m vllm\.entrypoints"),
    "Ray": re.compile(r"^ray::|^\S*/(raylet|gcs_server)\b|^(\S+ )?(\S*/)?ray start\b"),
    "llama.cpp": re.compile(r"^(\S*/)?(llama-server|llama-cli|rpc-server)\b"),
    "Ollama": re.compile(r"^(\S*/)?ollama runner\b"),
    "SGLang": re.compile(r"^sglang::|-m sglang\.launch_server"),
}
_NOTABLE = 4 << 30
_LISTENER = re.compile(r"^\S+\s+\d+\s+\d+\s+(\S+):(\d+)\s+\S+(?:.*?\(\"(.*?)\",pid=(\d+))?", re.MULTILINE)


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    command: str
    cgroup: str
    memory: int

    @property
    def unit(self) -> str:
        match = re.match(r"/system\.slice/(?:[^/]+\.slice/)*([^/]+\.service)", self.cgroup)
        return match[1] if match else ""

    @property
    def container(self) -> str:
        match = re.search(r"/docker[-/]([0-9a-f]{12})", self.cgroup)
        return match[1] if match else ""

    @property
    def ours(self) -> bool:
        return bool(_OUR_UNIT.match(self.unit))

    @property
    def group_stop(self) -> str:
        """Return the command that stops this process's container or service, where that is safe to stop."""
        published = re.search(r"docker-proxy .*-host-port (\d+)", self.command)
        if published:
            return f"sudo docker stop $(sudo docker ps --quiet --filter publish={published[1]})"
        if self.container:
            return f"sudo docker stop {self.container}"
        shelters_others = re.match(r"(ssh|cron|docker|containerd|tailscaled)\b", self.unit)
        return f"sudo systemctl stop {self.unit}" if self.unit and not shelters_others else ""


@dataclass(frozen=True)
class Rival:
    """A server or large program that is not ours. `stop` is the command that ends it."""

    kind: str
    name: str
    pid: int
    memory: int
    stop: str


@dataclass(frozen=True)
class OpenPort:
    port: int
    address: str
    pid: int
    name: str
    ours: bool
    stop: str


def read_processes(gpu_users: Mapping[int, int | None], root: Path = Path("/proc")) -> list[Process]:
    top = resources.cgroup_of(root / "1").removesuffix("/init.scope").rstrip("/")
    processes = []
    for folder in root.glob("[0-9]*"):
        command = files.read(folder / "cmdline").replace("\0", " ").strip()
        pages = files.read(folder / "statm").split() if command else []
        if pages:  # neither a kernel thread nor gone
            pid = int(folder.name)
            private = (int(pages[1]) - int(pages[2])) * os.sysconf("SC_PAGE_SIZE")
            name, cgroup = files.read(folder / "comm").strip(), resources.cgroup_of(folder).removeprefix(top)
            processes.append(Process(pid, name, command, cgroup, private + (gpu_users.get(pid) or 0)))
    return processes


def rivals(processes: Iterable[Process]) -> list[Rival]:
    """Return other people's model servers, and whatever else holds much memory, largest first."""
    groups: dict[tuple[str, str], list[Process]] = defaultdict(list)
    for process in processes:
        kind = next((name for name, sign in _SERVERS.items() if sign.search(process.command)), "")
        if not process.ours and (kind or process.container or process.memory >= _NOTABLE):
            groups[kind or ("container" if process.container else "program"), process.group_stop].append(process)
    found = []
    for (kind, stop), members in groups.items():
        memory = sum(member.memory for member in members)
        largest = max(members, key=lambda member: member.memory)
        if kind in _SERVERS or memory >= _NOTABLE:
            by_pid = f"sudo kill {' '.join(str(pid) for pid in sorted(member.pid for member in members))}"
            found.append(Rival(kind, largest.name, largest.pid, memory, stop or by_pid))
    return sorted(found, key=lambda rival: -rival.memory)


def our_memory(processes: Iterable[Process], gpu_users: Mapping[int, int | None], used: int) -> int:
    """Return what stopping our server would free: all that others do not hold, if the driver hides GPU memory."""
    everyone = list(processes)
    ours = [process for process in everyone if process.ours]
    counted = sum(process.memory for process in ours)
    if any(gpu_users.get(process.pid, 0) is None for process in ours):
        return max(counted, used - sum(process.memory for process in everyone if not process.ours))
    return counted


def parse_listeners(text: str, processes: Iterable[Process]) -> list[OpenPort]:
    by_pid = {str(process.pid): process for process in processes}
    listeners = []
    for address, port, name, pid in _LISTENER.findall(text):
        owner = by_pid.get(pid)
        stop = (owner.group_stop or f"sudo kill {pid}") if owner and owner.pid != 1 else ""
        bare = address.partition("%")[0].strip("[]")
        listeners.append(OpenPort(int(port), bare, int(pid or 0), name, bool(owner and owner.ours), stop))
    return listeners


def read_listeners(processes: Iterable[Process]) -> list[OpenPort]:
    return parse_listeners(proc.run(["ss", "-Hltnp"], check=False).stdout, processes)
