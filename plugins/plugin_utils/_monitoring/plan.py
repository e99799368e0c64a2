"""Monitoring's part of the plan."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._core.findings import Finding
from ...module_utils._monitoring.store import Monitored
from ...module_utils._schema.gateway import ANONYMOUS, MAIN_KEY
from .._core.context import Context
from .._core.wording import gib
from .._fabric.plan import FabricPlan
from .._serve.setups import way_from_leader
from . import caps, contents
from .contents import Monitoring, Node


@dataclass(frozen=True)
class MonitoringPlan:
    """With nothing `wanted`, it is taken off the `outdated` hosts."""

    summary: str
    outdated: list[str] = field(default_factory=list)
    wanted: Monitoring | None = None
    needs_proof: bool = False


def plan(ctx: Context, fabric: FabricPlan) -> MonitoringPlan | None:
    """None where it is off, and no node has it."""
    settings = ctx.settings
    if not settings.spark_monitoring:
        present = [host for host, facts in ctx.facts.items() if facts.monitoring.is_present]
        return MonitoringPlan("off, so its services are removed. The history stays.", present) if present else None
    wanted = Monitoring(
        nodes={host: _node(ctx, fabric, host) for host in ctx.hosts},
        port=settings.spark_monitoring_port,
        exporter_port=settings.spark_monitoring_exporter_port,
        allowed=sorted(set(settings.spark_monitoring_allow)),
        alertmanagers=sorted(set(settings.spark_monitoring_alertmanagers)),
        memory_mib=settings.spark_monitoring_memory_mib,
        disk_mib=settings.spark_monitoring_disk_mib,
        days=settings.spark_monitoring_days,
    )
    _check_disk(ctx)
    # Prometheus's key comes from the token, which this run replaces where the nodes disagree.
    keeps_token = len({facts.serve.token for facts in ctx.facts.values()}) == 1
    outdated = [
        host
        for host, facts in ctx.facts.items()
        if not (keeps_token and facts.monitoring.stamp == contents.build(wanted, ctx.layout, host).stamp)
    ]
    needs_proof = bool(outdated) or not ctx.facts[ctx.leader].monitoring.is_scraping
    return MonitoringPlan(_summary(ctx), outdated, wanted, needs_proof)


def _node(ctx: Context, fabric: FabricPlan, host: str) -> Node:
    settings, leader = ctx.settings, fabric.nodes[ctx.leader]
    address, leaders_own = way_from_leader(ctx, fabric, host)
    readers = (
        [leaders_own] if leaders_own else sorted({leader.address, *(rail.address for rail in leader.rails)} - {""})
    )
    monitored = Monitored(
        has_gpu=settings.spark_accelerator == "cuda",
        rails={rail.netdev: rail.device for rail in fabric.nodes[host].rails},
        keys=sorted(
            [MAIN_KEY, *(settings.vllm_serve_keys or []), *([] if settings.vllm_serve_require_key else [ANONYMOUS])]
        ),
        prometheus_port=settings.spark_monitoring_port if host == ctx.leader else 0,
    )
    return Node(address, [] if host == ctx.leader else readers, monitored)


def _check_disk(ctx: Context) -> None:
    more, free = caps.disk_to_come(ctx, ctx.leader), ctx.facts[ctx.leader].models.free
    if ctx.settings.entries and more > free:
        evidence = f"Monitoring's history may grow by {gib(more)} in {ctx.layout.data_dir}, and {gib(free)} is free."
        fix = "Free some space there, or lower spark_monitoring_disk_mib."
        # A full disk is no reason to refuse a change to a cluster that has monitoring already.
        is_new = not ctx.facts[ctx.leader].monitoring.is_present
        ctx.report(Finding("disk-full", "error" if is_new else "warning", evidence, fix, ctx.leader, ("vllm_serve",)))


def _summary(ctx: Context) -> str:
    memory, disk = caps.memory(ctx, ctx.leader) // caps.MIB, ctx.settings.spark_monitoring_disk_mib
    return (
        f"up to {memory} MiB of memory and {disk} MiB of disk on the leader, and "
        f"{caps.EXPORTER_MIB + caps.COLLECTOR_MIB} MiB of memory on any follower. The plan counts them."
    )
