"""All that the doctor reads on one node beyond its facts. It changes nothing and sends no traffic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core import codec, files
from .._core.call import Call, Result
from .._core.findings import Finding
from .._core.redact import redact_all, secrets_in
from .._deploy import secrets
from .._nccl.environment import check_system_file, inspect_environment
from .._rdma.health import Expectations, inspect_node
from .logs import Log, read_logs
from .servers import Server, check_account, check_server, read_servers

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
