"""The Ray and vLLM processes that run now, whoever started them, and what is wrong with how they were started."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .._core import files, proc
from .._core.findings import Finding
from .._core.redact import secrets_in
from .._host import tenants
from .._host.host import FIRST_ORDINARY_UID
from .._rdma.health import check_memlock

# Only these keep their environment readable: the workers write their titles over theirs.
_PROGRAMS = {
    "raylet": re.compile(r"^\S*/raylet "),
    "vllm": re.compile(r"^(\S+ )?(\S*/)?vllm serve\b|^\S+ -m vllm\.entrypoints"),
}


@dataclass(frozen=True)
class Server:
    program: str
    process: tenants.Process
    env: dict[str, str]
    uid: int
    memlock: int | None  # none where it is unlimited
    on_host_network: bool
    output: Path | None  # the file that it logs to, if it is one

    @property
    def label(self) -> str:
        return f"{self.program} (pid {self.process.pid})"

    @property
    def secrets(self) -> list[str]:
        given = re.findall(r"--(?:api[_-]key|hf[_-]token)[ =](\S+)", self.process.command)
        return [*secrets_in(self.env), *given]


def read_servers(root: Path = Path("/proc")) -> list[Server]:
    servers = []
    for process in tenants.read_processes({}, root):
        program = next((name for name, sign in _PROGRAMS.items() if sign.search(process.command)), "")
        if program:
            try:
                servers.append(_read(program, process, root))
            except (FileNotFoundError, ProcessLookupError):  # it has ended meanwhile
                continue
    return servers


def _read(program: str, process: tenants.Process, root: Path) -> Server:
    folder = root / str(process.pid)
    pairs = (entry.partition("=") for entry in files.read(folder / "environ").split("\0"))
    memlock = re.search(r"^Max locked memory +(\d+)", files.read(folder / "limits"), re.MULTILINE)
    output = folder / "fd/1"
    try:
        on_host_network = os.readlink(folder / "ns/net") == os.readlink(root / "self/ns/net")
        is_file = output.is_file()
    except PermissionError:  # root too is refused without CAP_SYS_PTRACE
        on_host_network = is_file = False
    return Server(
        program=program,
        process=process,
        env={name: value for name, equals, value in pairs if equals},
        uid=folder.stat().st_uid,
        memlock=int(memlock[1]) if memlock else None,
        on_host_network=on_host_network,
        output=output if is_file else None,
    )


def check_server(server: Server, rdma: bool) -> Iterator[Finding]:
    if rdma and server.memlock is not None and any(check_memlock(server.memlock)):
        evidence = f"{server.label} may lock only {server.memlock // 1024} KiB of memory, too little for RDMA buffers."
        yield Finding("memlock-low", "warning", evidence, "")
    if server.program != "raylet" or not server.env:
        return
    address = re.search(r"--node[_-]ip[_-]address=(\S+)", server.process.command)
    if address and server.env.get("VLLM_HOST_IP", address[1]) != address[1]:
        evidence = (
            f"{server.label} is known to Ray as {address[1]}, and its VLLM_HOST_IP is {server.env['VLLM_HOST_IP']}."
        )
        yield Finding("ray-node-ip-mismatch", "error", evidence, "")
    if server.env.get("RAY_memory_monitor_refresh_ms") != "0":
        yield Finding("ray-oom-kill", "warning", f"{server.label} runs Ray's memory monitor, which kills workers.", "")
    if not server.env.get("GLOO_SOCKET_IFNAME"):
        evidence = f"{server.label} has no GLOO_SOCKET_IFNAME, so its workers may listen on loopback."
        yield Finding("gloo-loopback", "warning", evidence, "")


def check_account(server: Server, lingering: Path = Path("/var/lib/systemd/linger")) -> Iterator[Finding]:
    if server.uid < FIRST_ORDINARY_UID:
        return
    try:
        user = pwd.getpwuid(server.uid).pw_name
    except KeyError:  # an account of a container, which never logs in here
        return
    settings = proc.run(["systemd-analyze", "cat-config", "systemd/logind.conf"], check=False, timeout=20).stdout
    remove_ipc = ["yes", *re.findall(r"^\s*RemoveIPC\s*=\s*(\w+)", settings, re.MULTILINE)][-1]
    if remove_ipc.lower() in ("yes", "true", "on", "1") and not (lingering / user).exists():
        evidence = f"{server.label} runs as {user}, whose last logout deletes its shared memory."
        yield Finding("logind-removeipc", "warning", evidence, f"Run: sudo loginctl enable-linger {user}")
