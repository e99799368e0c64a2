"""What every part of the planner is given."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._core.findings import Finding
from ...module_utils._core.layout import Layout
from ...module_utils._ops.facts import NodeFacts
from .._settings.settings import Settings


@dataclass
class Context:
    """`hosts` has the leader first. `facts` holds only hosts that answered."""

    hosts: list[str]
    node_settings: dict[str, Settings]
    facts: dict[str, NodeFacts]
    selected: frozenset[str]
    findings: list[Finding] = field(default_factory=list)

    @property
    def leader(self) -> str:
        return self.hosts[0]

    @property
    def followers(self) -> list[str]:
        return self.hosts[1:]

    @property
    def settings(self) -> Settings:
        return self.node_settings[self.leader]

    @property
    def layout(self) -> Layout:
        return self.settings.layout

    def report(self, finding: Finding) -> None:
        self.findings.append(finding)
