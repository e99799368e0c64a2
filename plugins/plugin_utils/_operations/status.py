"""The cluster as it is now, from the facts alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core import codec
from ...module_utils._core.errors import Finding
from ...module_utils._deploy import activity
from ...module_utils._deploy.activity import Hour, Usage
from ...module_utils._ops.deployment_facts import DeploymentFacts, Load
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._schema.deployment import DEFAULT
from ...module_utils._schema.status import Phase
from .._deployments.history import leader_of
from . import reach
from .clients import gateway_url

FAILED_START = "failed start"
INCIDENT_DAYS = 7


@dataclass(frozen=True)
class RailStatus:
    netdev: str
    device: str
    carrier: bool
    mtu: int
    ipv4: list[str]


@dataclass(frozen=True)
class NodeStatus:
    address: str
    memory_available: int
    memory_total: int
    services: dict[str, str]
    rails: list[RailStatus]
    peers_answer: bool | None
    problems: list[str]


@dataclass(frozen=True)
class RestartStatus:
    """A deployment's restarts. `row` counts the failures in a row, and `total` every automatic restart."""

    row: int = 0
    total: int = 0
    reason: str = ""
    counted: bool = False
    time: float = 0
    gave_up: bool = False
    next_try: float = 0


@dataclass(frozen=True)
class IncidentStatus:
    """One failure. `kind` is `failed start`, or else the cause of a fault while serving. `log` is a file on `host`."""

    time: float
    age: str
    kind: str
    reason: str
    host: str
    log: str


@dataclass(frozen=True)
class DeploymentStatus:
    health: str
    detail: str
    hosts: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    task: str | None = None
    model: str | None = None
    release: str | None = None
    executor: str | None = None
    load: Load | None = None
    restarts: RestartStatus | None = None
    safer_choices: list[str] = field(default_factory=list)
    failed_change: str = ""
    failed_change_log: str = ""
    warning: str = ""
    last_hour: Hour | None = None
    incidents: list[IncidentStatus] = field(default_factory=list)


@dataclass(frozen=True)
class ClusterStatus:
    """What status shows. `health` is that of the first part that is not well. A node that does not answer is None.

    `gateway` is empty where there is none. `usage` is by the name of a key. `drift` has what differs from
    the inventory, and is None where that was not or could not be compared. `findings` are about the way to the models.
    """

    health: str
    detail: str
    deployments: dict[str, DeploymentStatus]
    nodes: dict[str, NodeStatus | None]
    url: str | None = None
    gateway: str = ""
    usage: dict[str, Usage] = field(default_factory=dict)
    drift: list[str] | None = None
    findings: list[Finding] = field(default_factory=list)

    def public(self) -> dict[str, Any]:
        """Return what spark_report_format=json prints. The first deployment's fields also stand at the top."""
        nodes = {host: {"reachable": bool(node), **(codec.encode(node) or {})} for host, node in self.nodes.items()}
        findings = [{**one.public(), "host": one.host} for one in self.findings]
        first = codec.encode(next(iter(self.deployments.values())))
        return {**first, **codec.encode(self), "nodes": nodes, "findings": findings}


def gather(hosts: Sequence[str], facts: Mapping[str, NodeFacts], names: Sequence[str]) -> ClusterStatus:
    """Return the status. `facts` has the hosts that answered, and `names` are the deployments'."""
    nodes = {host: _node(facts[host]) if host in facts else None for host in hosts}
    deployments = {name: _deployment(hosts, facts, name) for name in names}
    name, worst = min(deployments.items(), key=lambda item: item[1].health == "serving")
    health, detail = worst.health, worst.detail
    if len(names) > 1:
        detail = f"all {len(names)} deployments" if health == "serving" else f"{name}: {detail}"
    url, gateway = _way_in(hosts, facts, names[0])
    if health == "serving" and gateway in ("down", "stopped"):
        health, detail = "unreachable", f"the gateway is {gateway}; run site.yml"
    met = list(_as_a_client(facts, deployments))
    if health == "serving" and any(one.severity == "error" for one in met):
        health, detail = "unreachable", "the gateway turns clients away"
    open_ports = list(reach.of_firewalls(facts))
    if health == "serving" and open_ports:
        detail += ", but with no firewall"
    counts = activity.summed(*(own.serve.usage for own in facts.values()))
    return ClusterStatus(health, detail, deployments, nodes, url, gateway, counts, findings=[*met, *open_ports])


def _as_a_client(facts: Mapping[str, NodeFacts], deployments: Mapping[str, DeploymentStatus]) -> Iterator[Finding]:
    """Yield what each gateway that runs has shown. After a change of leader that was cut short, there are two."""
    for host, node in facts.items():
        if node.client_view:
            serving: dict[str, list[Load | None]] = {}
            for name, own in deployments.items():
                if own.health == "serving" and own.names:
                    stored = facts[leader_of(list(facts), facts, name)].serve.of(name)
                    if (setup := stored.setups.get(stored.slots.active)) and setup.gateway == host:
                        serving.setdefault(own.names[0], []).append(own.load)
            yield from reach.of_gateway(node.client_view, node.serve.now, serving)


def _way_in(hosts: Sequence[str], facts: Mapping[str, NodeFacts], name: str) -> tuple[str | None, str]:
    """Return the URL, and the gateway's state."""
    if (leader := leader_of(hosts, facts, name)) not in facts:
        return None, ""
    own = facts[leader].serve.of(name)
    if not (setup := own.setups.get(own.slots.active)):
        return None, ""
    if not (there := facts.get(setup.gateway)) or not (record := there.serve.gateway.record):
        return None, "down"
    state = "running" if there.serve.gateway.is_running else "down" if there.serve.gateway.is_on else "stopped"
    return gateway_url(record, there.system.management.address, there.serve.public), state


def _deployment(hosts: Sequence[str], facts: Mapping[str, NodeFacts], name: str) -> DeploymentStatus:
    if (leader := leader_of(hosts, facts, name)) not in facts:
        return DeploymentStatus("unknown", f"{leader} does not answer")
    own = facts[leader].serve.of(name)
    if not own.setups and (absent := [host for host in hosts if host not in facts]) and name != DEFAULT:
        return DeploymentStatus("unknown", f"it may be on {', '.join(absent)}, which does not answer")
    status = DeploymentStatus(*_health(own, facts[leader].serve.now), failed_change=_failed_change(own))
    if status.failed_change and (failure := own.slots.switch.failure):
        status = replace(status, failed_change_log=failure.incident)
    status = replace(status, incidents=_incidents(facts, name))
    if status.health == "serving" and (damaged := _damaged_health(facts, name)):
        status = replace(status, health=damaged[0], detail=damaged[1])
    if not (setup := own.setups.get(own.slots.active)):
        return status
    count = own.restarts
    return replace(
        status,
        hosts=setup.hosts,
        names=setup.names,
        task=setup.task.value,
        model=setup.model,
        release=setup.release,
        executor=setup.executor.value,
        load=own.load,
        restarts=RestartStatus(
            count.consecutive,
            count.total,
            str(count.failure or ""),
            count.counted,
            count.time,
            count.gave_up,
            count.next_try,
        ),
        safer_choices=[choice.description for choice in setup.safer],
        warning=own.vllm.status.warning if own.vllm.status else "",
        last_hour=own.last_hour,
    )


def _incidents(facts: Mapping[str, NodeFacts], name: str) -> list[IncidentStatus]:
    """Return a deployment's incidents, the newest first. Another node has them if it led that start."""
    found = [
        IncidentStatus(
            one.time, _duration(age), FAILED_START if one.is_start else one.cause.value, one.reason, host, one.path
        )
        for host, node in facts.items()
        for one in node.serve.of(name).incidents
        if (age := node.serve.now - one.time) < INCIDENT_DAYS * 86400
    ]
    return sorted(found, key=lambda one: -one.time)


def _health(own: DeploymentFacts, now: float) -> tuple[str, str]:
    running = own.vllm.status
    if own.is_tuning:
        return "tuning", "the model is away meanwhile; --tags tune follows it, and --tags restart ends it"
    if running and running.phase is Phase.SERVING:
        is_stalled = own.load and not own.load.answers
        return (
            ("stalled", "it runs, and makes no token")
            if is_stalled
            else ("serving", f"for {_duration(now - running.since)}")
        )
    if own.restarts.gave_up:
        then = f"the next try is in {_duration(own.restarts.next_try - now)}, and " if running else ""
        return "gave up", f"after {own.restarts.consecutive - 1} restarts in a row; {then}--tags restart tries at once"
    if running:
        return running.phase.value, running.detail
    if not own.setups:
        return "not installed", "run site.yml"
    return ("starting", "") if own.vllm.is_active else ("stopped", "--tags restart starts it")


def _failed_change(own: DeploymentFacts) -> str:
    switch = own.slots.switch
    if not switch.failure or switch.is_trial or switch.setup == own.slots.good:
        return ""
    ending = "This set-up has never served." if switch.setup == own.slots.active else "The last change was taken back."
    evidence = f" The whole log is in {switch.failure.incident}." if switch.failure.incident else ""
    return f"{ending} {str(switch.failure).rstrip('.')}.{evidence}"


def _duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _node(facts: NodeFacts) -> NodeStatus:
    fabric, memory = facts.fabric, facts.system.memory
    used = {path.netdev for path in fabric.record.paths} if fabric.record else set()
    shown = [rail for rail in fabric.rails if rail.netdev in used or (rail.carrier and not used)]
    units, problems = {"ray": facts.serve.of().ray, "vllm": facts.serve.of().vllm}, []
    for name, own in facts.serve.deployments.items():
        problems += [*own.problems, *damaged_files({"": facts}, name)]
        if name != DEFAULT:
            units |= {f"ray@{name}": own.ray} if own.ray.is_active else {}
            units[f"vllm@{name}"] = own.vllm
    return NodeStatus(
        address=facts.system.management.address,
        memory_available=memory.available,
        memory_total=memory.total,
        services={name: unit.phase.value if unit.phase else unit.state for name, unit in units.items()},
        rails=[RailStatus(rail.netdev, rail.device, rail.carrier, rail.mtu, rail.ipv4) for rail in shown],
        peers_answer=fabric.holds if used else None,
        problems=list(dict.fromkeys(map(str, problems))),
    )


DAMAGED = "damaged"


def damaged_files(facts: Mapping[str, NodeFacts], name: str) -> Iterator[Finding]:
    """Yield an error where the next start would fail on a model's files, and a warning where a rollback would."""
    for host, node in facts.items():
        own = node.serve.of(name)
        said = set()
        for setup_id in (own.slots.active, own.slots.good, own.slots.previous):
            for one in own.setups[setup_id].obstacles if setup_id in own.setups else ():
                if one.evidence in said:
                    continue
                said.add(one.evidence)
                is_active = setup_id == own.slots.active
                harm = "start again on it" if is_active else "be rolled back to it"
                evidence = f"{one.evidence} The deployment {name} cannot {harm}."
                yield replace(one, host=host, severity="error" if is_active else "warning", evidence=evidence)


def _damaged_health(facts: Mapping[str, NodeFacts], name: str) -> tuple[str, str] | None:
    """Return the health and its detail of a deployment that serves, if its files would not let it start again."""
    hosts = dict.fromkeys(one.host for one in damaged_files(facts, name) if one.severity == "error")
    detail = f"it serves, but cannot start again: its model's files have changed on {', '.join(hosts)}; run site.yml"
    return (DAMAGED, detail) if hosts else None
