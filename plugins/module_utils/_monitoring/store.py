"""Monitoring on a node: the names of its units, and its files."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from .._core import records
from .._core.errors import SparkError
from .._core.layout import Layout

FORMAT = 1
PROMETHEUS, EXPORTER, COLLECTOR = "spark-prometheus.service", "spark-node-exporter.service", "spark-metrics.service"
UNITS = PROMETHEUS, EXPORTER, COLLECTOR
# The packages make it. It is not the service account, which could read the keys.
ACCOUNT = "prometheus"
TABLE = "inet spark_monitoring"
NODE_JOB, VLLM_JOB = "sparks-node", "sparks-vllm"


@dataclass(frozen=True)
class Monitored:
    """What a node reports on. `rails` has each interface's RDMA device. Only the leader has a `prometheus_port`."""

    has_gpu: bool = False
    rails: dict[str, str] = field(default_factory=dict)
    keys: list[str] = field(default_factory=list)
    prometheus_port: int = 0


@dataclass(frozen=True)
class MonitoringFiles:
    layout: Layout

    @property
    def folder(self) -> Path:
        return Path(self.layout.config_dir, "monitoring")

    @property
    def record(self) -> Path:
        return self.folder / "monitoring.json"

    @property
    def config(self) -> Path:
        return self.folder / "prometheus.yml"

    @property
    def alerts(self) -> Path:
        return self.folder / "alerts.yml"

    @property
    def firewall(self) -> Path:
        return self.folder / "firewall.nft"

    @property
    def key(self) -> Path:
        return self.folder / "metrics-key"

    @property
    def history(self) -> Path:
        return Path(self.layout.data_dir, "prometheus")

    @property
    def collected(self) -> Path:
        """Return the folder of the collector's text files, which the node exporter passes on."""
        return Path(self.layout.run_dir, "metrics")

    @property
    def targets(self) -> Path:
        return self.collected / "vllm.json"

    def load(self) -> Monitored:
        if not (found := records.load(self.record, Monitored, FORMAT)):
            raise SparkError(f"{self.record} is missing. Run site.yml.")
        return found
