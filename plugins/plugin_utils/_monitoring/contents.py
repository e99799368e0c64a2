"""What each node stores for monitoring: its units, its firewall rules, and on the leader Prometheus's configuration."""

from __future__ import annotations

import ipaddress
import json
from dataclasses import dataclass
from functools import partial

from ...module_utils._core import codec
from ...module_utils._core.digest import digest
from ...module_utils._core.layout import Layout
from ...module_utils._monitoring import store
from ...module_utils._monitoring.services import Contents
from ...module_utils._monitoring.store import COLLECTOR, EXPORTER, PROMETHEUS, Monitored, MonitoringFiles
from .._core import templates
from .._core.specs import ROOT
from . import caps

FILES = ROOT / "roles" / "_monitoring" / "files"


@dataclass(frozen=True)
class Node:
    """Its exporter listens on `address`, for the leader's addresses in `readers`."""

    address: str
    readers: list[str]
    monitored: Monitored


@dataclass(frozen=True)
class Monitoring:
    """`nodes` go by host. `allowed` has the networks that may read Prometheus."""

    nodes: dict[str, Node]
    port: int
    exporter_port: int
    allowed: list[str]
    alertmanagers: list[str]
    memory_mib: int
    disk_mib: int
    days: int


def build(wanted: Monitoring, layout: Layout, host: str) -> Contents:
    node, paths = wanted.nodes[host], MonitoringFiles(layout)
    render = partial(
        templates.render, wanted=wanted, node=node, layout=layout, paths=paths, store=store, caps=caps, quote=_quote
    )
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
        COLLECTOR: render("metrics.service.j2", command=command, edition=digest(codec.encode(node.monitored))[:16]),
        EXPORTER: render("node-exporter.service.j2", edition=digest(node.readers)[:16]),
    }
    if is_leader:
        units[PROMETHEUS] = render("prometheus.service.j2", edition=digest(texts)[:16])
    return Contents(node.monitored, units, texts)


def _quote(text: str) -> str:
    """For YAML, which takes neither JSON's surrogate pairs nor unprintable characters as they are."""
    escaped = (one if one.isprintable() else f"\\U{ord(one):08x}" for one in json.dumps(text, ensure_ascii=False))
    return "".join(escaped)
