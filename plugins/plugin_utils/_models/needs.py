"""Where each byte that a node lacks will come from, and how much disk that takes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ...module_utils._models.model import Model
from ...module_utils._models.search import Found, Index
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._transfer.manifest import Entry


@dataclass
class Need:
    """In bytes. `disk` leaves out what can be hard-linked."""

    reuse: int = 0
    download: int = 0
    copy: int = 0
    disk: int = 0


class NodeModels:
    """One node's facts about models. The files of `pruned` folders will be gone before they could be reused."""

    def __init__(self, facts: NodeFacts, pruned: Collection[PurePosixPath]) -> None:
        self.store, self.held, self.free = facts.models.store, facts.models.held, facts.models.free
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

    def local(self, model: Model, entry: Entry) -> Found | None:
        """The file that probably is this entry. Its hash is read only when the plan is applied."""
        original = self._found.get(str(PurePosixPath(model.origin, entry.name))) if model.origin else None
        return original or next(iter(self._index.candidates(entry)), None)


def need(node: NodeModels, models: Sequence[Model], followers: Mapping[str, Sequence[NodeModels]] | None) -> Need:
    """`followers` is given for the leader, by a model's key. It takes from them before it downloads."""
    total = Need()
    for model in {model.folder: model for model in models}.values():
        for entry in model.files:
            if not (lacking := node.lacks(model, entry)):
                continue
            if found := node.local(model, entry):
                total.reuse += entry.size
                total.disk += lacking if found.obstacle else 0
                continue
            total.disk += lacking
            if followers is None or any(one.has(model) or one.local(model, entry) for one in followers[model.key]):
                total.copy += lacking
            else:
                total.download += lacking
    return total
