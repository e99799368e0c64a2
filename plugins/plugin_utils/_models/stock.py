"""The models that the nodes have stored, and what uses each.

It does not depend on placement, so `--tags models` and a whole run agree on it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ...module_utils._core.errors import SparkError
from ...module_utils._models import harmony
from ...module_utils._models.disk_use import DiskUse
from ...module_utils._models.model import Source, folder_name
from ...module_utils._ops.facts import NodeFacts
from .._core.context import Context
from .plan import loaded_by

INVENTORY = "the inventory"


@dataclass(frozen=True)
class Copy:
    """A model on one node. `frees` is what removing it alone would give back."""

    size: int
    frees: int
    is_whole: bool
    uses: list[str]


@dataclass(frozen=True)
class Item:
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
class Stock:
    """An item without copies was stored once. With a `doubt`, what the inventory or a node needs is not all known."""

    items: list[Item] = field(default_factory=list)
    disks: dict[str, DiskUse] = field(default_factory=dict)
    free: dict[str, int] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    doubt: str = ""


def stem(folder: str) -> str:
    """What all versions of a model have in common."""
    return folder.rpartition("-")[0].lower()


def stem_of(name: str) -> str:
    return stem(folder_name(name, "0"))


def take(ctx: Context) -> Stock:
    missing = {host: fault for host in ctx.hosts if (fault := _fault(ctx.facts.get(host)))}
    nodes = {host: ctx.facts[host] for host in ctx.hosts if host not in missing}
    labels = [label for facts in nodes.values() for label in facts.models.labels]
    ids = {stem(label.folder): label.id for label in reversed(labels)}
    uses = {host: [*_of_deployments(facts), *_of_inventory(ctx, host)] for host, facts in nodes.items()}
    items = []
    for folder in {*(label.folder for label in labels), *(name for own in nodes.values() for name in own.models.store)}:
        copies = {host: _copy(own, folder, uses[host]) for host, own in nodes.items() if folder in own.models.store}
        name = ids.get(stem(folder)) or folder.rpartition("-")[0].replace("--", "/", 1) or folder
        items.append(Item(folder, name, sorted({label.key for label in labels if label.folder == folder}), copies))
    return Stock(
        items=sorted(items, key=lambda item: (item.id.lower(), item.folder)),
        disks={host: facts.models.disk for host, facts in nodes.items()},
        free={host: facts.models.free for host, facts in nodes.items()},
        missing=missing,
        doubt=next(_doubts(ctx, missing), ""),
    )


def _fault(facts: NodeFacts | None) -> str:
    return facts.faults.get("models", "") if facts else "It does not answer."


def _copy(facts: NodeFacts, folder: str, uses: list[tuple[str, str]]) -> Copy:
    disk, own = facts.models.disk, list(dict.fromkeys(use for name, use in uses if name == folder))
    return Copy(disk.sizes.get(folder, 0), disk.freed([folder]), facts.models.store[folder].whole, own)


def _of_deployments(facts: NodeFacts) -> Iterator[tuple[str, str]]:
    """Folders, each with a use."""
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


def _wanted(ctx: Context, host: str) -> Iterator[tuple[Source, str]]:
    """The leader has every model. Without `hosts`, an entry may be placed on any node."""
    for entry in ctx.settings.entries:
        if entry.model.name and (host == ctx.leader or host in (entry.hosts or ctx.hosts)):
            with suppress(SparkError):  # a doubt
                served, *drafts = loaded_by(entry)
                yield served, INVENTORY
                yield from ((draft, f"{INVENTORY}, as a draft") for draft in drafts if draft != served)
    yield from ((source, INVENTORY) for source in ctx.settings.model_sync_extra_models)


def _of_inventory(ctx: Context, host: str) -> Iterator[tuple[str, str]]:
    own = ctx.facts[host].models
    resolved = ctx.facts[ctx.leader].models.models if ctx.leader in ctx.facts else {}
    for source, use in _wanted(ctx, host):
        if model := resolved.get(source.key):
            yield model.folder, use
            if harmony.is_needed(model):
                yield resolved[harmony.KEY].folder, use
            if (origin := PurePosixPath(model.origin)).parent == PurePosixPath(ctx.layout.models):
                yield origin.name, use
        elif source.key in own.held:
            yield own.held[source.key], use
        else:
            yield from ((name, f"perhaps {INVENTORY}") for name in own.store if stem(name) == stem_of(source.name))


def _doubts(ctx: Context, missing: Mapping[str, str]) -> Iterator[str]:
    yield from (f"The models of {host} cannot be read." for host in missing)
    yield from (problem.message for problem in ctx.settings.problems if problem.part in ("model", "engine"))
    if not ctx.settings.entries:
        yield "The inventory names no model."
    yield from (problem.evidence for problem in ctx.facts[ctx.leader].models.problems)
    for entry in ctx.settings.entries:
        try:
            loaded_by(entry)
        except SparkError as error:
            yield error.message
