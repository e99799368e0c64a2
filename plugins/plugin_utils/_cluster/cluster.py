"""What the planners read: the hosts, their settings and facts, and what the run is to do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._core.layout import Layout
from ...module_utils._ops.facts import NodeFacts
from .._config.settings import ClusterSettings, HostSettings, Settings

MIB = 2**20
# What monitoring's services may take of each node. The collector's has room for nvidia-smi.
EXPORTER_MIB, COLLECTOR_MIB = 96, 160


@dataclass(frozen=True)
class Cluster:
    """`hosts` has the leader first, `facts` only the hosts that answered, and `selected` the roles and operations."""

    hosts: list[str]
    node_settings: Mapping[str, Settings]
    facts: Mapping[str, NodeFacts]
    selected: frozenset[str]

    @property
    def leader(self) -> str:
        return self.hosts[0]

    @property
    def followers(self) -> list[str]:
        return self.hosts[1:]

    @property
    def settings(self) -> ClusterSettings:
        return self.node_settings[self.leader].cluster

    @property
    def layout(self) -> Layout:
        return self.settings.layout

    def host_settings(self, host: str) -> HostSettings:
        return self.node_settings[host].host

    def monitoring_memory(self, host: str) -> int:
        """Return the most bytes that monitoring takes of a node."""
        prometheus = self.settings.spark_monitoring_memory_mib if host == self.leader else 0
        return (prometheus + EXPORTER_MIB + COLLECTOR_MIB) * MIB if self.settings.spark_monitoring else 0

    def monitoring_growth(self, host: str) -> int:
        """Return the bytes by which monitoring's history may still grow on a node."""
        if not (self.settings.spark_monitoring and host == self.leader):
            return 0
        return max(self.settings.spark_monitoring_disk_mib * MIB - self.facts[host].monitoring.history_bytes, 0)
