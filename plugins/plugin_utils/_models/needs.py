"""Where each byte that a node lacks will come from, and how much disk that takes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ...module_utils._models.model import Model
from ...module_utils._models.search import STILL_SHARED, Found, Index
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._transfer.manifest import Entry


@dataclass
class Need:
    """In bytes. `disk` leaves out hard links and reflinks, and `local_copy` is the part of `reuse` that is in it.

    `unshare` is what the stored files take that are linked to an owner's, and get bytes of their own.
    """

    reuse: int = 0
    download: int = 0
    copy: int = 0
    disk: int = 0
    local_copy: int = 0
    unshare: int = 0


class NodeModels:
    """One node's facts about models. The files of `pruned` folders will be gone before they could be reused."""

    def __init__(self, facts: NodeFacts, pruned: Collection[PurePosixPath]) -> None:
        self.store, self.held, self.free = facts.models.store, facts.models.held, facts.models.free
        self.shared = facts.models.shared
        self._found = {
            item.path: item
            for item in facts.models.found
            if not any(map(PurePosixPath(item.path).is_relative_to, pruned))
        }
        self._index = Index(self._found.values())

    def has(self, model: Model) -> bool:
        return model.folder in self.store and self.store[model.folder].whole

    def lacks(self, model: Model, entry: Entry) -> int:
        if self.has(model):
            return 0
        arrived = self.store[model.folder].arrived if model.folder in self.store else {}
        return max(entry.size - arrived.get(entry.name, 0), 0)

    def with_likely_hashes(self, model: Model) -> Model:
        """Return an owner's folder with the hashes of the files that a stored version probably has too."""
        twins = [(entry, None if entry.digest else self._index.twin(entry)) for entry in model.files]
        return replace(model, files=[replace(entry, digest=twin.hint) if twin else entry for entry, twin in twins])

    def local(self, model: Model, entry: Entry) -> Found | None:
        """Return the cheapest file that probably is this entry. Its hash is read only when the plan is applied."""
        original = self._found.get(str(PurePosixPath(model.origin, entry.name))) if model.origin else None
        choices = [*([original] if original else []), *self._index.candidates(entry)]
        return min(choices, key=lambda found: (_is_copied(found, False), _is_copied(found, True)), default=None)


def _is_copied(found: Found, stays_shared: bool) -> bool:
    return bool(found.obstacle) and not found.can_reflink and (stays_shared or found.obstacle != STILL_SHARED)


def need(
    node: NodeModels,
    models: Sequence[Model],
    followers: Mapping[str, Sequence[NodeModels]] | None,
    stays_shared: bool = False,
) -> Need:
    """`followers` is given for the leader, by a model's key. It takes from them before it downloads.

    With `stays_shared`, the stored files that are linked to an owner's keep those links, and cannot be linked to.
    """
    total = Need(unshare=node.shared.disk if node.shared and not stays_shared else 0)
    for model in {model.folder: model for model in models}.values():
        for entry in model.files:
            if not (lacking := node.lacks(model, entry)):
                continue
            if found := node.local(model, entry):
                total.reuse += entry.size
                if _is_copied(found, stays_shared):
                    total.disk += lacking
                    total.local_copy += entry.size
                continue
            total.disk += lacking
            if followers is None or any(one.has(model) or one.local(model, entry) for one in followers[model.key]):
                total.copy += lacking
            else:
                total.download += lacking
    return total
