"""What every part of the planner is given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding
from ...module_utils._core.layout import Layout
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._schema.deployment import DEFAULT
from .._config.model_spec import Entry
from .._config.settings import Settings


@dataclass
class Context:
    """`hosts` has the leader first. `facts` holds only hosts that answered."""

    hosts: list[str]
    node_settings: dict[str, Settings]
    facts: dict[str, NodeFacts]
    selected: frozenset[str]
    findings: list[Finding] = field(default_factory=list)
    narrowed_from: str = ""  # the whole cluster's leader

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

    def narrowed(self, entry: Entry, hosts: Sequence[str]) -> Context:
        """As if these hosts were the cluster, and that entry its one model. Its findings are its own."""
        # The leader's settings hold for all, whichever host comes first.
        own = dict.fromkeys(hosts, self.settings.of(entry))
        facts = {host: self.facts[host] for host in hosts}
        return Context(list(hosts), own, facts, self.selected, narrowed_from=self.narrowed_from or self.leader)

    @contextmanager
    def about(self, entry: Entry, hosts: Sequence[str]) -> Iterator[Context]:
        """`narrowed`, with its findings and errors passed on in the entry's terms."""
        label, inner = "" if entry.name == DEFAULT else f"{entry.key or entry.name}: ", self.narrowed(entry, hosts)
        try:
            yield inner
        except SparkError as error:
            raise SparkError(label + entry.reworded(error.message), **error.details) from None
        finally:
            for one in inner.findings:
                self.report(replace(one, evidence=label + entry.reworded(one.evidence), fix=entry.reworded(one.fix)))
