"""Monitoring's part of the plan, the files that each node is given for it, and those for an owner's own Prometheus."""

from __future__ import annotations

import ipaddress
import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from ...module_utils._core import codec
from ...module_utils._core.errors import Finding
from ...module_utils._core.layout import Layout
from ...module_utils._core.records import digest
from ...module_utils._monitoring import store
from ...module_utils._monitoring.services import MonitoringContents
from ...module_utils._monitoring.store import COLLECTOR, EXPORTER, PROMETHEUS, Monitored, MonitoringFiles
from ...module_utils._schema.gateway import ANONYMOUS, MAIN_KEY
from .._cluster.cluster import COLLECTOR_MIB, EXPORTER_MIB, MIB, Cluster
from .._cluster.fabric import FabricPlan
from .._core import resources
from .._core.resources import ROOT
from .._core.wording import gib
from .setups import way_from_leader

FILES = ROOT / "roles" / "_monitoring" / "files"


@dataclass(frozen=True)
class Node:
    """Its exporter listens on `address`, for the leader's addresses in `readers`."""

    address: str
    readers: list[str]
    monitored: Monitored


@dataclass(frozen=True)
class Monitoring:
    """Monitoring as it is wanted. `nodes` go by host. `allowed` has the networks that may read Prometheus."""

    nodes: dict[str, Node]
    port: int
    exporter_port: int
    allowed: list[str]
    alertmanagers: list[str]
    memory_mib: int
    disk_mib: int
    days: int


def build(wanted: Monitoring, layout: Layout, host: str) -> MonitoringContents:
    node, paths = wanted.nodes[host], MonitoringFiles(layout)
    render = partial(resources.render, wanted=wanted, node=node, layout=layout, paths=paths, store=store, quote=_quote)
    readers = {wanted.exporter_port: node.readers}
    texts = {}
    if is_leader := bool(node.monitored.prometheus_port):
        readers[wanted.port] = wanted.allowed
        texts[paths.config.name] = render("prometheus.yml.j2")
        texts[paths.alerts.name] = (FILES / "alerts.yml").read_text(encoding="utf-8")
    networks = {port: [ipaddress.ip_network(one) for one in listed] for port, listed in readers.items()}
    texts[paths.firewall.name] = render("firewall.nft.j2", readers=networks)
    folders = layout.user, layout.install_dir, layout.data_dir, layout.config_dir, layout.run_dir
    command = layout.command("_monitoring.collector", *folders)
    units = {
        COLLECTOR: render(
            "metrics.service.j2",
            command=command,
            memory_mib=COLLECTOR_MIB,
            config_digest=digest(codec.encode(node.monitored))[:16],
        ),
        EXPORTER: render("node-exporter.service.j2", memory_mib=EXPORTER_MIB, config_digest=digest(node.readers)[:16]),
    }
    if is_leader:
        units[PROMETHEUS] = render("prometheus.service.j2", config_digest=digest(texts)[:16])
    return MonitoringContents(units, node.monitored, texts)


def _quote(text: str) -> str:
    """Quote a text for YAML, which takes neither JSON's surrogate pairs nor unprintable characters as they are."""
    escaped = (one if one.isprintable() else f"\\U{ord(one):08x}" for one in json.dumps(text, ensure_ascii=False))
    return "".join(escaped)


@dataclass(frozen=True)
class MonitoringPlan:
    """Monitoring's changes. With nothing `wanted`, it is taken off the `outdated` hosts."""

    summary: str
    outdated: list[str] = field(default_factory=list)
    wanted: Monitoring | None = None
    needs_proof: bool = False


def plan(cluster: Cluster, fabric: FabricPlan) -> tuple[MonitoringPlan | None, list[Finding]]:
    """Return the plan, or None where monitoring is off and no node has it."""
    settings = cluster.settings
    if not settings.spark_monitoring:
        present = [host for host, facts in cluster.facts.items() if facts.monitoring.is_present]
        return MonitoringPlan("off, so its services are removed. The history stays.", present) if present else None, []
    wanted = Monitoring(
        nodes={host: _node(cluster, fabric, host) for host in cluster.hosts},
        port=settings.spark_monitoring_port,
        exporter_port=settings.spark_monitoring_exporter_port,
        allowed=sorted(set(settings.spark_monitoring_allow)),
        alertmanagers=sorted(set(settings.spark_monitoring_alertmanagers)),
        memory_mib=settings.spark_monitoring_memory_mib,
        disk_mib=settings.spark_monitoring_disk_mib,
        days=settings.spark_monitoring_days,
    )
    # Prometheus's key comes from the token, which this run replaces where the nodes disagree.
    keeps_token = len({facts.serve.token for facts in cluster.facts.values()}) == 1
    outdated = [
        host
        for host, facts in cluster.facts.items()
        if not (keeps_token and facts.monitoring.stamp == build(wanted, cluster.layout, host).stamp)
    ]
    needs_proof = bool(outdated) or not cluster.facts[cluster.leader].monitoring.is_scraping
    return MonitoringPlan(_summary(cluster), outdated, wanted, needs_proof), list(_disk_findings(cluster))


def _node(cluster: Cluster, fabric: FabricPlan, host: str) -> Node:
    settings, leader = cluster.settings, fabric.nodes[cluster.leader]
    address, leaders_own = way_from_leader(cluster, fabric, host)
    readers = (
        [leaders_own] if leaders_own else sorted({leader.address, *(rail.address for rail in leader.rails)} - {""})
    )
    monitored = Monitored(
        has_gpu=settings.spark_accelerator == "cuda",
        rails={rail.netdev: rail.device for rail in fabric.nodes[host].rails},
        keys=sorted(
            [MAIN_KEY, *(settings.vllm_serve_keys or []), *([] if settings.vllm_serve_require_key else [ANONYMOUS])]
        ),
        prometheus_port=settings.spark_monitoring_port if host == cluster.leader else 0,
    )
    return Node(address, [] if host == cluster.leader else readers, monitored)


def _disk_findings(cluster: Cluster) -> Iterator[Finding]:
    more, free = cluster.monitoring_growth(cluster.leader), cluster.facts[cluster.leader].models.free
    if cluster.settings.models and more > free:
        evidence = (
            f"Monitoring's history may grow by {gib(more)} in {cluster.layout.data_dir}, and {gib(free)} is free."
        )
        fix = "Free some space there, or lower spark_monitoring_disk_mib."
        # A full disk is no reason to refuse a change to a cluster that has monitoring already.
        is_new = not cluster.facts[cluster.leader].monitoring.is_present
        yield Finding("disk-full", "error" if is_new else "warning", evidence, fix, cluster.leader, ("vllm_serve",))


def _summary(cluster: Cluster) -> str:
    memory, disk = cluster.monitoring_memory(cluster.leader) // MIB, cluster.settings.spark_monitoring_disk_mib
    return (
        f"up to {memory} MiB of memory and {disk} MiB of disk on the leader, and "
        f"{EXPORTER_MIB + COLLECTOR_MIB} MiB of memory on any follower. The plan counts them."
    )


def owners_files(wanted: Monitoring, address: str) -> dict[str, str]:
    """Return what an owner's own Prometheus and Grafana need, by the file's name. `address` is the leader's."""
    return {
        "scrape.yml": resources.render("scrape.yml.j2", wanted=wanted, address=address, store=store),
        **{name: (FILES / name).read_text(encoding="utf-8") for name in ("alerts.yml", "dashboard.json")},
    }


def way_in(wanted: Monitoring, login: str, address: str) -> str:
    if wanted.allowed:
        return f"Prometheus is at http://{address}:{wanted.port}, for {', '.join(wanted.allowed)}."
    tunnel = shlex.join(["ssh", "-N", "-L", f"{wanted.port}:127.0.0.1:{wanted.port}", f"{login}@{address}"])
    return f"Prometheus is at http://127.0.0.1:{wanted.port} on the leader, and elsewhere after: {tunnel}"
