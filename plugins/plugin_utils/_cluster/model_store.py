"""The models that the nodes have stored, what uses each, and which of them a run removes."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from ...module_utils._core.errors import Finding, Severity, SparkError
from ...module_utils._models import harmony
from ...module_utils._models.model import Source, folder_name
from ...module_utils._models.store import DiskUse
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._transfer.progress import amount
from .._config.values import Prune
from .cluster import Cluster
from .models import loaded_by

INVENTORY = "the inventory"


@dataclass(frozen=True)
class Copy:
    """A model on one node. `frees` is what removing it alone would give back."""

    size: int
    frees: int
    is_whole: bool
    uses: list[str]


@dataclass(frozen=True)
class StoredModel:
    """One version of a model. `keys` are what the inventory has called it."""

    folder: str
    id: str
    keys: list[str]
    copies: dict[str, Copy]

    @property
    def revision(self) -> str:
        return self.folder.rpartition("-")[2]

    @property
    def label(self) -> str:
        return f"{self.id}@{self.revision}"

    @property
    def uses(self) -> list[str]:
        return list(dict.fromkeys(use for copy in self.copies.values() for use in copy.uses))


@dataclass(frozen=True)
class StoredModels:
    """An item without copies was stored once. With a `doubt`, what the inventory or a node needs is not all known."""

    items: list[StoredModel] = field(default_factory=list)
    disks: dict[str, DiskUse] = field(default_factory=dict)
    free: dict[str, int] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    doubt: str = ""


def stem(folder: str) -> str:
    """Return what all versions of a model have in common."""
    return folder.rpartition("-")[0].lower()


def stem_of(name: str) -> str:
    return stem(folder_name(name, "0"))


def stored_models(cluster: Cluster) -> StoredModels:
    missing = {host: fault for host in cluster.hosts if (fault := _fault(cluster.facts.get(host)))}
    nodes = {host: cluster.facts[host] for host in cluster.hosts if host not in missing}
    labels = [label for facts in nodes.values() for label in facts.models.labels]
    ids = {stem(label.folder): label.id for label in reversed(labels)}
    uses = {host: [*_of_deployments(facts), *_of_inventory(cluster, host)] for host, facts in nodes.items()}
    items = []
    for folder in {*(label.folder for label in labels), *(name for own in nodes.values() for name in own.models.store)}:
        copies = {host: _copy(own, folder, uses[host]) for host, own in nodes.items() if folder in own.models.store}
        name = ids.get(stem(folder)) or folder.rpartition("-")[0].replace("--", "/", 1) or folder
        items.append(
            StoredModel(folder, name, sorted({label.key for label in labels if label.folder == folder}), copies)
        )
    return StoredModels(
        items=sorted(items, key=lambda item: (item.id.lower(), item.folder)),
        disks={host: facts.models.disk for host, facts in nodes.items()},
        free={host: facts.models.free for host, facts in nodes.items()},
        missing=missing,
        doubt=next(_doubts(cluster, missing), ""),
    )


def _fault(facts: NodeFacts | None) -> str:
    return facts.faults.get("models", "") if facts else "It does not answer."


def _copy(facts: NodeFacts, folder: str, uses: list[tuple[str, str]]) -> Copy:
    disk, own = facts.models.disk, list(dict.fromkeys(use for name, use in uses if name == folder))
    return Copy(disk.sizes.get(folder, 0), disk.freed([folder]), facts.models.store[folder].whole, own)


def _of_deployments(facts: NodeFacts) -> Iterator[tuple[str, str]]:
    """Yield each folder that a stored set-up needs, with that use."""
    if "serve" in facts.faults:
        yield from ((folder, "perhaps a set-up that cannot be read") for folder in facts.models.store)
    named = set()
    for name, own in facts.serve.deployments.items():
        taken = set()
        for setup_id in (own.slots.active, own.slots.good, own.slots.previous):
            setup = own.setups.get(setup_id)
            for folder in (PurePosixPath(path).name for path in (setup.model_folders if setup else ())):
                if folder not in taken:
                    taken.add(folder)
                    yield folder, f"deployment {name}" if setup_id == own.slots.active else f"the rollback of {name}"
        named |= taken
    # Where the slots are damaged, every set-up counts.
    kept = (PurePosixPath(path).name for path in facts.serve.model_folders)
    yield from ((folder, "a stored set-up") for folder in kept if folder not in named)


def _wanted(cluster: Cluster, host: str) -> Iterator[tuple[Source, str]]:
    """Yield each model that a host may need: the leader all, and others those that may be placed there."""
    for entry in cluster.settings.models:
        if entry.model.name and (host == cluster.leader or host in (entry.hosts or cluster.hosts)):
            with suppress(SparkError):  # a doubt
                served, *drafts = loaded_by(entry)
                yield served, INVENTORY
                yield from ((draft, f"{INVENTORY}, as a draft") for draft in drafts if draft != served)
    yield from ((source, INVENTORY) for source in cluster.settings.model_sync_extra_models)


def _of_inventory(cluster: Cluster, host: str) -> Iterator[tuple[str, str]]:
    own = cluster.facts[host].models
    resolved = cluster.facts[cluster.leader].models.models if cluster.leader in cluster.facts else {}
    for source, use in _wanted(cluster, host):
        if model := resolved.get(source.key):
            yield model.folder, use
            if harmony.is_needed(model):
                yield resolved[harmony.KEY].folder, use
            if (origin := PurePosixPath(model.origin)).parent == PurePosixPath(cluster.layout.models):
                yield origin.name, use
        elif source.key in own.held:
            yield own.held[source.key], use
        else:
            yield from ((name, f"perhaps {INVENTORY}") for name in own.store if stem(name) == stem_of(source.name))


def _doubts(cluster: Cluster, missing: Mapping[str, str]) -> Iterator[str]:
    yield from (f"The models of {host} cannot be read." for host in missing)
    yield from (problem.message for problem in cluster.settings.problems if problem.part in ("model", "engine"))
    if not cluster.settings.models:
        yield "The inventory names no model."
    yield from (problem.evidence for problem in cluster.facts[cluster.leader].models.problems)
    for entry in cluster.settings.models:
        try:
            loaded_by(entry)
        except SparkError as error:
            yield error.message


_BLOCKS = ("model_sync", "models")
_SHORTEST_COMMIT = 7
_REVISION = re.compile(r"[@-][0-9a-f]{7,64}$")
_WORTH_SAYING = 1_000_000


@dataclass(frozen=True)
class Removal:
    """What is removed on one node. `labels` go by folder. `stays` are their bytes that other files share."""

    labels: dict[str, str]
    frees: int
    stays: int

    def describe(self, removes: str, frees: str) -> str:
        """Return a sentence about it, with these two verbs."""
        shared = f" Another {amount(self.stays)} is shared with files that stay." if self.stays >= _WORTH_SAYING else ""
        return f"{removes} {', '.join(self.labels.values())}, which {frees} {amount(self.frees)}.{shared}"


def pruning(stock: StoredModels, asked: Prune) -> tuple[dict[str, Removal], list[Finding]]:
    """Return what goes, by host. Nothing does if one name is refused, or while it is in doubt what is needed."""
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


def _named(items: Sequence[StoredModel], name: Source) -> list[StoredModel]:
    """Return the models with this id, folder or name in the inventory, or else with this last part of an id."""
    stems = {stem_of(name.name)}
    stems |= {stem(item.folder) for item in items for key in item.keys if name.name in (key, key.rpartition("@")[0])}
    stems |= {stem(item.folder) for item in items if item.id.lower() == name.name.lower()}
    if exact := [item for item in items if name.name.rpartition("/")[2] == item.folder]:
        return exact
    found = [item for item in items if stem(item.folder) in stems]
    found = found or [item for item in items if stem(item.folder).endswith(f"--{stem_of(name.name)}")]
    return [item for item in found if _is_at(item, name.revision)]


def _is_at(item: StoredModel, revision: str) -> bool:
    is_commit = len(revision) >= _SHORTEST_COMMIT and item.revision.startswith(revision[: len(item.revision)])
    return not revision or is_commit or any(key.endswith(f"@{revision}") for key in item.keys)


def _check(items: Sequence[StoredModel], name: Source, found: Sequence[StoredModel]) -> Iterator[Finding]:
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


def _release(item: StoredModel) -> str:
    if all(use.startswith("the rollback") for use in item.uses):
        return "It can go after that deployment's next change, which gives it another rollback target."
    return "Take it out of the inventory and run site.yml. It can go once it is no rollback target either."


def _nearest(items: Sequence[StoredModel], name: Source) -> str:
    stored = [item for item in items if item.copies]
    if revisions := [item.label for item in _named(stored, Source(name.name))]:
        return f"Did you mean {' or '.join(revisions)}?"
    ids = {spelt.lower(): item.id for item in stored for spelt in (item.id, item.id.rpartition("/")[2])}
    near = difflib.get_close_matches(name.name.lower(), ids, 1)
    return f"Did you mean {ids[near[0]]}?" if near else "It takes true, false, or names that --tags models lists."


@dataclass(frozen=True)
class ModelsReport:
    """What --tags models shows. `setting` is the value of model_sync_prune that `removals` are for."""

    stock: StoredModels
    removals: dict[str, Removal]
    setting: str

    @property
    def stored(self) -> list[StoredModel]:
        return [item for item in self.stock.items if item.copies]

    def public(self) -> dict[str, Any]:
        pruned = {host: {"folders": list(one.labels), "frees_bytes": one.frees} for host, one in self.removals.items()}
        return {
            "models": [
                {
                    "id": item.id,
                    "revision": item.revision,
                    "folder": item.folder,
                    "nodes": {host: _public(copy) for host, copy in item.copies.items()},
                }
                for item in self.stored
            ],
            "free_bytes": self.stock.free,
            "missing": self.stock.missing,
            "prune": None if self.stock.doubt else pruned,
        }


def _public(copy: Copy) -> dict[str, Any]:
    return {"bytes": copy.size, "frees_bytes": copy.frees, "whole": copy.is_whole, "used_by": copy.uses}


def report(cluster: Cluster) -> tuple[ModelsReport, list[Finding]]:
    """Report on pruning all that is unused, unless model_sync_prune names models that are still there."""
    found, names = stored_models(cluster), cluster.settings.model_sync_prune.names
    removals, findings = pruning(found, Prune(unused=not names, names=names))
    if names and not removals and all(finding.severity != "error" for finding in findings):
        names, removals = [], pruning(found, Prune(unused=True))[0]
    return ModelsReport(found, removals, ",".join(name.key for name in names) or "true"), findings
