"""What the doctor reads on a node: each Ray and vLLM, whoever started it, and its log. Nothing is changed or sent."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core import codec, files, proc, systemd
from .._core.call import Call, Result
from .._core.errors import Finding
from .._core.safe_text import redact_all, secrets_in
from .._deploy import secrets
from .._host import processes
from .._host.host import FIRST_ORDINARY_UID
from .._nccl.environment import check_system_file, inspect_environment
from .._rdma.health import Expectations, check_memlock, inspect_node

# Only these keep their environment readable: the workers write their titles over theirs.
_PROGRAMS = {
    "raylet": re.compile(r"^\S*/raylet "),
    "vllm": re.compile(r"^(\S+ )?(\S*/)?vllm serve\b|^\S+ -m vllm\.entrypoints"),
}


@dataclass(frozen=True)
class Server:
    program: str
    process: processes.Process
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
    for process in processes.read_processes({}, root):
        program = next((name for name, sign in _PROGRAMS.items() if sign.search(process.command)), "")
        if program:
            try:
                servers.append(_read_server(program, process, root))
            except (FileNotFoundError, ProcessLookupError):  # it has ended meanwhile
                continue
    return servers


def _read_server(program: str, process: processes.Process, root: Path) -> Server:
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


_LINES = 3000
_BYTES = 1 << 20
_CONTAINERS = 3
_PATIENCE = 30
_SERVER_UNIT = re.compile(r"vllm|(^|[-_])ray[-_.@]")
_OUR_JOB = re.compile(r"spark-job-")


@dataclass(frozen=True)
class Log:
    source: str
    current: bool  # false where its writer was stopped, so that what it shows is past
    text: str


def read_logs(servers: Iterable[Server]) -> list[Log]:
    running = list(servers)
    # A program started from a login may live in a unit such as sshd's, which has no stop of its own and another's log.
    hosting = {server.process.unit for server in running if server.process.group_stop and server.process.unit}
    logs = [*_units(hosting), *_containers(), *_files(running)]
    return [Log(log.source, log.current, log.text[-_BYTES:]) for log in logs if log.text.strip()]


def _units(hosting: set[str]) -> Iterator[Log]:
    """Yield the logs of the units that are named for Ray or vLLM, or that hold one of them."""
    listings = (
        systemd.ctl(verb, "--all", "--type=service", "--plain", "--no-legend", "*vllm*", "*ray*", check=False).stdout
        for verb in ("list-units", "list-unit-files")
    )
    listed = {line.split()[0] for listing in listings for line in listing.splitlines() if line.strip()}
    named = {unit for unit in listed if _SERVER_UNIT.search(unit) and not _OUR_JOB.match(unit) and "@." not in unit}
    units = sorted(named | hosting)
    for unit, state in (systemd.show(*units) if units else {}).items():
        # In a loop of restarts, the latest start has not failed yet.
        looping = state.get("NRestarts", "0") not in ("", "0")
        text = systemd.journal(unit, lines=_LINES, invocation="" if looping else state.get("InvocationID", ""))
        yield Log(unit, state.get("ActiveState") != "inactive", text)


def _containers() -> Iterator[Log]:
    if not Path("/run/docker.pid").exists():  # asking would start the daemon through its socket
        return
    listing = ["docker", "ps", "--all", "--format={{.Names}} {{.State}} {{.Image}} {{.Status}}"]
    rows = [row for row in proc.run(listing, check=False, timeout=_PATIENCE).stdout.splitlines() if "vllm" in row]
    for row in rows[:_CONTAINERS]:  # newest first
        name, state = row.split()[:2]
        done = proc.run(["docker", "logs", f"--tail={_LINES}", name], check=False, timeout=_PATIENCE)
        yield Log(f"container {name}", state != "exited" or "Exited (1)" in row, f"{done.stdout}\n{done.stderr}")


def _files(servers: Iterable[Server]) -> Iterator[Log]:
    """Yield the files that vLLM logs to, through /proc, which reaches one that is in a container or was deleted."""
    outputs = {
        os.path.realpath(server.output): server.output
        for server in servers
        if server.output and server.program == "vllm"
    }
    for name, output in outputs.items():
        yield Log(name, True, files.tail(output, _BYTES))


# The session's limit says nothing of a service's, which check_server reads.
_OF_THE_SESSION = "memlock-low"


@dataclass(frozen=True)
class Expected:
    """What the node should have. `secrets` are taken out of its logs."""

    clustered: bool
    rdma: bool
    nccl: bool
    environment: dict[str, str]
    devices: list[str]
    mtu: int
    secrets: list[str]


@dataclass(frozen=True)
class Exam(Result):
    findings: list[Finding] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)
    firmware: str = ""


def examine(call: Call, expected: Expected) -> Exam:
    """Return the node's findings and logs. Secrets are taken out here, since -vvv shows all that a module returns."""
    servers, held = read_servers(), secrets.load(call.layout)
    findings = [finding for server in servers for finding in check_account(server)]
    if expected.clustered:
        findings.extend(_check_cluster(servers, expected))
    firmware = {files.read(path).strip() for path in Path("/sys/class/infiniband").glob("*/fw_ver")}
    known = [
        *expected.secrets,
        *secrets_in(expected.environment),
        *(secret for server in servers for secret in server.secrets),
        *(held.key, held.token),
    ]
    exam = Exam(findings, read_logs(servers), ", ".join(sorted(firmware)))
    return codec.decode(Exam, redact_all(codec.encode(exam), known))


def _check_cluster(servers: Sequence[Server], expected: Expected) -> Iterator[Finding]:
    rdma, nccl = expected.rdma, expected.nccl
    if rdma:
        ports, findings = inspect_node(Expectations(devices=tuple(expected.devices), mtu=expected.mtu))
        yield from (finding for finding in findings if finding.id != _OF_THE_SESSION)
        yield from check_system_file(ports)
    if expected.environment:
        yield from inspect_environment(expected.environment, rdma, nccl)
    for server in servers:
        yield from check_server(server, rdma)
        if server.env and server.on_host_network and not server.process.ours:
            for finding in inspect_environment(server.env, rdma, nccl):
                yield replace(finding, evidence=f"{server.label}: {finding.evidence}")
