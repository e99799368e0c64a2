"""The doctor's findings, beyond those of the plan and of the nodes' own checks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils._core import codec
from ...module_utils._core.errors import Finding
from ...module_utils._core.safe_text import printable
from ...module_utils._ops.examine import Exam, Log
from ...module_utils._ops.facts import NodeFacts
from .._core import wording
from .._core.resources import require
from .._knowledge import failures
from .._knowledge.failures import explain
from .status import DAMAGED, ClusterStatus, DeploymentStatus, RestartStatus, damaged_files

# What should be the same on all nodes, as JMESPath over a node's facts.
_ALIKE = {
    "System": "system.os",
    "Kernel": "system.kernel",
    "Processor": "system.arch",
    "GPU": "system.gpu.name",
    "Driver": "system.gpu.driver",
    "nvcc": "system.nvcc",
    "Python": "system.python",
    "Firmware": "exam.firmware",
    "Release": "build.current",
    "MTU": "join(' ', fabric.rails[?carrier].to_string(mtu))",
}
# Said of a start that nobody has asked for, on Sparks that serve by other means.
_OF_OUR_START = ("free-memory-startup", "port-in-use", "model-files-bad", "harmony-vocab")


def compare(facts: Mapping[str, NodeFacts], exams: Mapping[str, Exam]) -> dict[str, dict[str, str]]:
    require("jmespath")
    import jmespath

    nodes = {host: {**codec.encode(own), "exam": {"firmware": exams[host].firmware}} for host, own in facts.items()}
    return {
        name: {host: str(jmespath.search(path, own) or "none") for host, own in nodes.items()}
        for name, path in _ALIKE.items()
    }


def differences(table: Mapping[str, Mapping[str, str]]) -> Iterator[Finding]:
    for name, found in table.items():
        if len(set(found.values())) > 1:
            evidence = f"{name} differs: {', '.join(f'{host} has {value}' for host, value in found.items())}."
            yield Finding("nodes-differ", "warning", evidence, "Update all nodes alike, reboot them, and run site.yml.")


def of_ranks(status: ClusterStatus, facts: Mapping[str, NodeFacts]) -> Iterator[Finding]:
    """Yield where the nodes of one deployment differ in their set-up, or have lost a model's files."""
    for name, own in status.deployments.items():
        active = {host: facts[host].serve.of(name).slots.active or "none" for host in own.hosts if host in facts}
        yield from differences({f"Set-up of {name}": active})
        yield from damaged_files(facts, name)


def of_server(status: ClusterStatus) -> Iterator[Finding]:
    yield from status.findings
    if status.health == "unreachable" and status.gateway != "running":
        evidence = f"The models serve, and no client reaches them, since the gateway is {status.gateway}."
        fix = "Run site.yml. --tags logs shows the cause."
        yield Finding("gateway-down", "error", evidence, fix)
    for name, own in status.deployments.items():
        for finding in _of_deployment(own):
            yield replace(finding, evidence=f"{name}: {finding.evidence}") if len(status.deployments) > 1 else finding


def _of_deployment(status: DeploymentStatus) -> Iterator[Finding]:
    health, restarts = status.health, status.restarts or RestartStatus()
    said = f"The server is {health}: {status.detail.rstrip('.')}."
    if status.failed_change:
        yield Finding("change-failed", "warning", status.failed_change, "Correct the inventory, and run site.yml.")
    if health == "gave up":
        evidence = f"The server gave up {status.detail}. {restarts.reason}"
        yield Finding("server-gave-up", "error", evidence, "Mend the cause, and run --tags restart.")
    elif health == "stalled":
        yield Finding("engine-stall", "error", said, "The watchdog will restart it. To do so now, run --tags restart.")
    elif health in ("waiting", "pausing", "failed"):
        yield Finding("server-down", "error", said, "It starts by itself once that is mended.")
    elif health not in ("serving", DAMAGED):
        yield Finding("server-down", "info", said, "")
    if restarts.total and health != "gave up":
        evidence = f"The server has restarted itself {restarts.total} times. The last: {restarts.reason}"
        yield Finding("server-restarted", "warning", evidence, "The evidence is in the logs folder, as incident-*.txt.")


def of_logs(host: str, logs: Sequence[Log], serving: bool) -> Iterator[Finding]:
    for log in logs:
        past = not log.current or (serving and log.source.startswith(("spark-vllm", "spark-ray")))
        for kind in explain(log.text):
            evidence = f"{log.source} {'logged earlier' if past else 'logs'}: {kind['evidence']}\n{kind['cause']}"
            yield Finding(kind["id"], "warning" if past else "error", evidence, kind["fix"], host)


def tidy(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings worst first, each once, and each with a fix where its kind has one."""
    fixes = {kind.id: kind.fix for kind in failures.kinds()}
    distinct = {(each.id, each.host, each.evidence): each for each in findings}.values()
    return wording.worst_first(replace(each, fix=each.fix or fixes.get(each.id, "")) for each in distinct)


def of_plan(findings: Sequence[Finding], installed: bool) -> list[Finding]:
    return [each for each in findings if installed or each.id not in _OF_OUR_START]


def markdown(screen: Sequence[str], table: Mapping[str, Mapping[str, str]], findings: Sequence[Finding]) -> str:
    hosts = list(next(iter(table.values()), {}))
    rows = wording.markdown_table([["", *hosts], *([name, *found.values()] for name, found in table.items())])
    said = "\n".join(map(wording.describe, findings)) or "No findings."
    parts = ["# dgx_spark.vllm doctor", "", "```", *screen, "```", "", *rows, "", "```", said, "```", ""]
    return printable("\n".join(parts))
