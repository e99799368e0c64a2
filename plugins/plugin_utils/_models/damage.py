"""Stored models whose files have changed or gone, as `status` and the doctor tell of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...module_utils._core.findings import Finding
from ...module_utils._ops.facts import NodeFacts

DAMAGED = "damaged"


def of_deployment(facts: Mapping[str, NodeFacts], name: str) -> Iterator[Finding]:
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


def health(facts: Mapping[str, NodeFacts], name: str) -> tuple[str, str] | None:
    """Return the health and its detail of a deployment that serves, if its files would not let it start again."""
    hosts = dict.fromkeys(one.host for one in of_deployment(facts, name) if one.severity == "error")
    detail = f"it serves, but cannot start again: its model's files have changed on {', '.join(hosts)}; run site.yml"
    return (DAMAGED, detail) if hosts else None
