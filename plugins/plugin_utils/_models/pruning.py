"""Which stored models a run removes on each node, and what that frees."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._core.findings import Finding, Severity
from ...module_utils._models.model import Source
from ...module_utils._transfer.progress import amount
from .._settings.sources import Prune
from .stock import Item, Stock, stem, stem_of

_BLOCKS = ("model_sync", "models")
_SHORTEST_COMMIT = 7
_REVISION = re.compile(r"[@-][0-9a-f]{7,64}$")
_WORTH_SAYING = 1_000_000


@dataclass(frozen=True)
class Removal:
    """On one node. `labels` go by folder. `stays` are their bytes that other files share."""

    labels: dict[str, str]
    frees: int
    stays: int

    def describe(self, removes: str, frees: str) -> str:
        """With these two verbs."""
        shared = f" Another {amount(self.stays)} is shared with files that stay." if self.stays >= _WORTH_SAYING else ""
        return f"{removes} {', '.join(self.labels.values())}, which {frees} {amount(self.frees)}.{shared}"


def plan(stock: Stock, asked: Prune) -> tuple[dict[str, Removal], list[Finding]]:
    """By host. Nothing goes if one name is refused, or while it is in doubt what is needed."""
    if stock.doubt:
        return {}, []
    items = list(stock.items) if asked.unused else []
    findings: list[Finding] = []
    for name in asked.names:
        found = _named(stock.items, name)
        findings += _check(stock.items, name, found)
        items += found
    if any(finding.severity == "error" for finding in findings):
        return {}, findings
    removals = {}
    for host, disk in stock.disks.items():
        labels = {item.folder: item.label for item in items if host in item.copies and not item.copies[host].uses}
        if labels:
            twice = sum(one.size * max(len(labels.keys() & one.folders) - 1, 0) for one in disk.shares)
            size, frees = sum(disk.sizes.get(folder, 0) for folder in labels) - twice, disk.freed(labels)
            removals[host] = Removal(labels, frees, size - frees)
    return removals, findings


def preview(removals: Mapping[str, Removal]) -> Iterator[str]:
    yield from (f"  {host}: {removal.describe('removes', 'frees')}" for host, removal in removals.items())


def _named(items: Sequence[Item], name: Source) -> list[Item]:
    """By its id, its folder, or what the inventory called it. Failing those, by the last part of its id."""
    stems = {stem_of(name.name)}
    stems |= {stem(item.folder) for item in items for key in item.keys if name.name in (key, key.rpartition("@")[0])}
    stems |= {stem(item.folder) for item in items if item.id.lower() == name.name.lower()}
    if exact := [item for item in items if name.name.rpartition("/")[2] == item.folder]:
        return exact
    found = [item for item in items if stem(item.folder) in stems]
    found = found or [item for item in items if stem(item.folder).endswith(f"--{stem_of(name.name)}")]
    return [item for item in found if _is_at(item, name.revision)]


def _is_at(item: Item, revision: str) -> bool:
    is_commit = len(revision) >= _SHORTEST_COMMIT and item.revision.startswith(revision[: len(item.revision)])
    return not revision or is_commit or any(key.endswith(f"@{revision}") for key in item.keys)


def _check(items: Sequence[Item], name: Source, found: Sequence[Item]) -> Iterator[Finding]:
    said, stored = f"model_sync_prune names {name.key[:120]}", [item for item in found if item.copies]
    if not found:
        # Of an old revision that was pruned, no record is left. Its name must not stop the next plan.
        is_known = _named(items, Source(name.name)) or stem(name.name) in {stem(item.folder) for item in items} - {""}
        severity: Severity = "warning" if is_known and _REVISION.search(name.key) else "error"
        yield Finding(
            "model-not-stored", severity, f"{said}, which no node has.", _nearest(items, name), blocks=_BLOCKS
        )
    elif not stored:
        yield Finding("model-not-stored", "info", f"{said}, which is already gone.", "", blocks=_BLOCKS)
    elif len({stem(item.folder) for item in stored}) > 1:
        fix = f"Did you mean {' or '.join(dict.fromkeys(item.id for item in stored))}?"
        yield Finding("setting-invalid", "error", f"{said}, which fits several models.", fix, blocks=_BLOCKS)
    else:
        others = " or ".join(item.label for item in stored if not item.uses)
        for item in (item for item in stored if item.uses):
            evidence = f"{said}, and {item.label} is needed by {'; '.join(item.uses)}."
            fix = f"To remove only a revision that nothing uses, name {others}." if others else _release(item)
            yield Finding("model-in-use", "error", evidence, fix, blocks=_BLOCKS)


def _release(item: Item) -> str:
    if all(use.startswith("the rollback") for use in item.uses):
        return "It can go after that deployment's next change, which gives it another rollback target."
    return "Take it out of the inventory and run site.yml. It can go once it is no rollback target either."


def _nearest(items: Sequence[Item], name: Source) -> str:
    stored = [item for item in items if item.copies]
    if revisions := [item.label for item in _named(stored, Source(name.name))]:
        return f"Did you mean {' or '.join(revisions)}?"
    ids = {spelt.lower(): item.id for item in stored for spelt in (item.id, item.id.rpartition("/")[2])}
    near = difflib.get_close_matches(name.name.lower(), ids, 1)
    return f"Did you mean {ids[near[0]]}?" if near else "It takes true, false, or names that --tags models lists."
