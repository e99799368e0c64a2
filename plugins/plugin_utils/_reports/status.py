"""The cluster as it is now, from the facts alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core import codec
from ...module_utils._ops.deployment_facts import DeploymentFacts, Load
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._schema.status import Phase
from .._core.wording import gib
from .._serve.client import base_url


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
    """`row` counts the failures in a row, and `total` every automatic restart."""

    row: int = 0
    total: int = 0
    reason: str = ""
    counted: bool = False
    time: float = 0
    gave_up: bool = False


@dataclass(frozen=True)
class ClusterStatus:
    """A node that does not answer is None."""

    health: str
    detail: str
    nodes: dict[str, NodeStatus | None]
    url: str | None = None
    model: str | None = None
    release: str | None = None
    executor: str | None = None
    load: Load | None = None
    restarts: RestartStatus | None = None
    safer_choices: list[str] = field(default_factory=list)
    failed_change: str = ""

    def public(self) -> dict[str, Any]:
        """What spark_report_format=json prints."""
        nodes = {host: {"reachable": bool(node), **(codec.encode(node) or {})} for host, node in self.nodes.items()}
        return {**codec.encode(self), "nodes": nodes}


def leader_of(hosts: Sequence[str], facts: Mapping[str, NodeFacts]) -> str:
    """After a rollback or a failed change, that can be another node than the inventory's."""
    own = facts[hosts[0]].serve.of() if hosts[0] in facts else DeploymentFacts()
    setup = own.setups.get(own.slots.active)
    return setup.hosts[0] if setup and setup.hosts[0] in hosts else hosts[0]


def gather(hosts: Sequence[str], facts: Mapping[str, NodeFacts]) -> ClusterStatus:
    """`facts` has the hosts that answered."""
    nodes, leader = {host: _node(facts[host]) if host in facts else None for host in hosts}, leader_of(hosts, facts)
    if leader not in facts:
        return ClusterStatus("unknown", f"{leader} does not answer", nodes)
    own = facts[leader].serve.of()
    status = ClusterStatus(*_health(own, facts[leader].serve.now), nodes, failed_change=_failed_change(own))
    if not (setup := own.setups.get(own.slots.active)):
        return status
    count = own.restarts
    return replace(
        status,
        url=base_url(setup.api_host, setup.api_port, facts[leader].system.management.address),
        model=setup.model,
        release=setup.release,
        executor=setup.executor.value,
        load=own.load,
        restarts=RestartStatus(
            count.consecutive, count.total, str(count.failure or ""), count.counted, count.time, count.gave_up
        ),
        safer_choices=[choice.description for choice in setup.safer],
    )


def _health(own: DeploymentFacts, now: float) -> tuple[str, str]:
    running = own.vllm.status
    if running and running.phase is Phase.SERVING:
        is_stalled = own.load and not own.load.answers
        return (
            ("stalled", "it runs, and makes no token")
            if is_stalled
            else ("serving", f"for {_duration(now - running.since)}")
        )
    if running:
        return running.phase.value, running.detail
    if not own.setups:
        return "not installed", "run site.yml"
    if own.restarts.gave_up:
        return "gave up", f"after {own.restarts.consecutive - 1} restarts in a row; --tags restart tries again"
    return ("starting", "") if own.vllm.is_active else ("stopped", "--tags restart starts it")


def _failed_change(own: DeploymentFacts) -> str:
    switch = own.slots.switch
    if not switch.failure or switch.setup == own.slots.good:
        return ""
    ending = "This set-up has never served." if switch.setup == own.slots.active else "The last change was taken back."
    evidence = f" The whole log is in {switch.failure.incident}." if switch.failure.incident else ""
    return f"{ending} {switch.failure}{evidence}"


def _duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _node(facts: NodeFacts) -> NodeStatus:
    fabric, memory, own = facts.fabric, facts.system.memory, facts.serve.of()
    used = {path.netdev for path in fabric.record.paths} if fabric.record else set()
    shown = [rail for rail in fabric.rails if rail.netdev in used or (rail.carrier and not used)]
    units, active = {"ray": own.ray, "vllm": own.vllm}, own.setups.get(own.slots.active)
    return NodeStatus(
        address=facts.system.management.address,
        memory_available=memory.available,
        memory_total=memory.total,
        services={name: unit.phase.value if unit.phase else unit.state for name, unit in units.items()},
        rails=[RailStatus(rail.netdev, rail.device, rail.carrier, rail.mtu, rail.ipv4) for rail in shown],
        peers_answer=fabric.holds if used else None,
        problems=[str(problem) for problem in (*own.problems, *(active.obstacles if active else ()))],
    )


def lines(status: ClusterStatus) -> Iterator[str]:
    yield f"Health    {status.health}{', ' if status.detail else ''}{status.detail}"
    if status.restarts:
        yield f"URL       {status.url}"
        yield f"Model     {status.model or 'none'}"
        yield f"Release   {status.release}, executor {status.executor}"
        yield from (f"Runs      {choice}, since a first start failed otherwise" for choice in status.safer_choices)
        if load := status.load:
            yield f"Load      {load.running:g} running, {load.waiting:g} waiting, KV cache {load.kv_usage:.0%}"
        last = f"; the last: {status.restarts.reason}" if status.restarts.reason else ""
        yield f"Restarts  {status.restarts.total}{last}"
    if status.failed_change:
        yield f"Change    {status.failed_change}"
    for host, node in status.nodes.items():
        if not node:
            yield f"{host}  does not answer"
            continue
        services = ", ".join(f"{name} {phase}" for name, phase in node.services.items())
        yield f"{host}  {node.address}, {gib(node.memory_available)} of {gib(node.memory_total)} free, {services}"
        for rail in node.rails:
            state = f"up, MTU {rail.mtu}" if rail.carrier else "NO LINK"
            yield f"  {rail.netdev:<15} {', '.join(rail.ipv4) or 'no address':<19} {state}"
        if node.peers_answer is False:
            yield "  the rails are not as they were proven: run --tags doctor"
        yield from (f"  {problem}" for problem in node.problems)
