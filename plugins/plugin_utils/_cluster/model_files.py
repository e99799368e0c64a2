"""Which model files each node is to have, where each byte will come from, and how much disk that takes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from ...module_utils._core.errors import Finding
from ...module_utils._models import harmony
from ...module_utils._models.links import STILL_SHARED, LocalFile, LocalFileIndex
from ...module_utils._models.model import Model
from ...module_utils._models.store import StoredFolder
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._transfer.manifest import FileEntry
from ...module_utils._transfer.progress import amount
from .._config.values import Prune
from . import model_store
from .cluster import Cluster
from .model_store import Removal


@dataclass
class FileNeed:
    """Where the bytes that a node lacks come from.

    `disk` leaves out hard links and reflinks, and `local_copy` is the part of `reuse` that is in it. `unshare` is what
    the stored files take that are linked to an owner's, and get bytes of their own.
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
        self._index = LocalFileIndex(self._found.values())

    def has(self, model: Model) -> bool:
        return model.folder in self.store and self.store[model.folder].whole

    def lacks(self, model: Model, entry: FileEntry) -> int:
        if self.has(model):
            return 0
        arrived = self.store[model.folder].arrived if model.folder in self.store else {}
        return max(entry.size - arrived.get(entry.name, 0), 0)

    def with_likely_hashes(self, model: Model) -> Model:
        """Return an owner's folder with the hashes of the files that a stored version probably has too."""
        twins = [(entry, None if entry.digest else self._index.twin(entry)) for entry in model.files]
        return replace(model, files=[replace(entry, digest=twin.hint) if twin else entry for entry, twin in twins])

    def local(self, model: Model, entry: FileEntry) -> LocalFile | None:
        """Return the cheapest file that probably is this entry. Its hash is read only when the plan is applied."""
        original = self._found.get(str(PurePosixPath(model.origin, entry.name))) if model.origin else None
        choices = [*([original] if original else []), *self._index.candidates(entry)]
        return min(choices, key=lambda found: (_is_copied(found, False), _is_copied(found, True)), default=None)


def _is_copied(found: LocalFile, stays_shared: bool) -> bool:
    return bool(found.obstacle) and not found.can_reflink and (stays_shared or found.obstacle != STILL_SHARED)


def file_need(
    node: NodeModels,
    models: Sequence[Model],
    followers: Mapping[str, Sequence[NodeModels]] | None,
    stays_shared: bool = False,
) -> FileNeed:
    """Return what a node needs for these models.

    `followers` is given for the leader, by a model's key. It takes from them before it downloads. With `stays_shared`,
    the stored files that are linked to an owner's keep those links, and cannot be linked to.
    """
    total = FileNeed(unshare=node.shared.disk if node.shared and not stays_shared else 0)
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


# Left free for manifests and logs.
_RESERVE = 10_000_000


@dataclass(frozen=True)
class NodeWork:
    """What one node has to do. `keep_free` is the space that copies of older files must leave for this run's."""

    need: FileNeed
    is_whole: bool
    keep_free: int = 0


@dataclass(frozen=True)
class FilesPlan:
    """What each node is to have of the models' files.

    `work` has only the hosts with something to do, and `models` is empty if there is none. `hosts` has, by a model's
    key, those that are to have it. `whole` has, by host, the folders that it can give to others, and `no_room` those
    that it has no space to restore.
    """

    summary: str
    work: dict[str, NodeWork]
    models: list[Model]
    hosts: dict[str, list[str]]
    removals: dict[str, Removal] = field(default_factory=dict)
    whole: dict[str, list[str]] = field(default_factory=dict)
    no_room: dict[str, list[str]] = field(default_factory=dict)


def plan(cluster: Cluster, loads: Mapping[str, Collection[str]]) -> tuple[FilesPlan, list[Finding]]:
    """Plan the files. `loads` has, by host, the keys of the models that its ranks load.

    A follower gets those and the extra models. The leader gets all, since it is the one that downloads.
    """
    models = cluster.facts[cluster.leader].models.models
    extra = {source.key for source in cluster.settings.model_sync_extra_models}
    if any(harmony.is_needed(models[key]) for key in extra):
        extra.add(harmony.KEY)
    stored = model_store.stored_models(cluster)
    removals, findings = model_store.pruning(stored, cluster.settings.model_sync_prune)
    unused = model_store.pruning(stored, Prune(unused=True))[0]
    pruned = {
        host: [PurePosixPath(cluster.layout.models, name) for name in one.labels] for host, one in removals.items()
    }
    nodes = {host: NodeModels(found, pruned.get(host, ())) for host, found in cluster.facts.items()}
    hosts = {
        key: [host for host in nodes if host == cluster.leader or key in extra or key in loads[host]] for key in models
    }
    kept = {
        host: {
            name: one for name, one in node.store.items() if cluster.layout.models / name not in pruned.get(host, ())
        }
        for host, node in nodes.items()
    }
    whole = {host: [name for name, one in own.items() if one.whole] for host, own in kept.items()}
    likely = {key: nodes[cluster.leader].with_likely_hashes(model) for key, model in models.items()}
    work, no_room = {}, {}
    for host, node in nodes.items():
        own = [model for key, model in likely.items() if host in hosts[key]]
        givers = {key: [nodes[one] for one in hosts[key] if one != host] for key in models}
        freed, unused_bytes = (one[host].frees if host in one else 0 for one in (removals, unused))
        free = node.free + freed
        needed, of_links = _need(cluster, host, node, own, givers if host == cluster.leader else None, free)
        others = {name: one for name, one in kept[host].items() if name not in {model.folder for model in own}}
        room = free - needed.disk - needed.unshare - _RESERVE
        restored, no_room[host], of_damage = _restores(cluster, host, others, whole, room)
        findings += (*of_links, *of_damage)
        needed.copy += sum(restored)
        needed.disk += sum(restored)
        is_whole = all(map(node.has, own)) and not restored and not node.shared
        is_held = all(node.held.get(model.key) == model.folder for model in own)
        if not (is_whole and is_held) or cluster.host_settings(cluster.leader).model_sync_verify:
            work[host] = NodeWork(needed, is_whole, needed.disk + cluster.monitoring_growth(host))
            findings += _space_findings(cluster, host, work[host], free, unused_bytes - freed)
        findings += _absent_findings(
            cluster, host, [model for model in own if model.key in loads[host] and not node.has(model)]
        )
    summary = _summary([item.need for item in work.values()])
    return FilesPlan(summary, work, list(models.values()) if work else [], hosts, removals, whole, no_room), findings


def _need(
    cluster: Cluster,
    host: str,
    node: NodeModels,
    models: Sequence[Model],
    givers: Mapping[str, Sequence[NodeModels]] | None,
    free: int,
) -> tuple[FileNeed, list[Finding]]:
    """Return what a node needs. The inventory's models come first, and links to an owner's files wait for space."""
    needed = file_need(node, models, givers)
    if not node.shared:
        return needed, []
    short = needed.disk + needed.unshare + cluster.monitoring_growth(host) + node.shared.reserve - free
    evidence = "Stored model files are hard links to files of yours, and are lost if you overwrite those."
    if needed.unshare and short > 0:
        evidence += f" Their copies need {amount(needed.unshare)} in {cluster.layout.models}, and not all fit."
        fix = f"Free {amount(short)} there (--tags models shows what pruning would free), and run again."
        needed = file_need(node, models, givers, stays_shared=True)
        return needed, [Finding("model-files-shared", "warning", evidence, fix, host)]
    if cluster.selected & {"model_sync", "plan"}:
        evidence += f" The run replaces them with copies, which take {amount(needed.unshare)}."
        return needed, [Finding("model-files-shared", "info", evidence, "", host)]
    return needed, [Finding("model-files-shared", "warning", evidence, "Run with --tags model_sync.", host)]


def _restores(
    cluster: Cluster, host: str, stored: Mapping[str, StoredFolder], whole: Mapping[str, Collection[str]], room: int
) -> tuple[list[int], list[str], list[Finding]]:
    """Return the bytes of each damaged folder that another node restores, and the folders that have no room for it.

    `stored` are those that the inventory does not name, so none of them stops a run.
    """
    sizes, no_room, findings = [], [], []
    for name, one in stored.items():
        if not one.lost:
            continue
        size, has_copy = sum(one.lost.values()), any(name in folders for folders in whole.values())
        if has_copy and size <= room:
            sizes.append(size)
            room -= size
            if cluster.selected & {"model_sync", "plan"}:
                continue
            fix = "Run with --tags model_sync, which restores it from another node."
        elif has_copy:
            no_room.append(name)
            fix = f"Free {amount(size - room)} there and run again, to restore it from another node."
        else:
            fix = (
                "No other node has it whole. Run with -e model_sync_verify=true, which hashes it and looks for a "
                "sound copy in ~/models. Or prune the model, once no rollback needs it."
            )
        evidence = f"{cluster.layout.models / name / min(one.lost)} is missing or differs from its manifest."
        findings.append(Finding("model-files-bad", "warning", evidence, fix, host))
    return sizes, no_room, findings


def _space_findings(cluster: Cluster, host: str, work: NodeWork, free: int, unused: int) -> Iterator[Finding]:
    history = cluster.monitoring_growth(host)
    if not work.need.disk or work.need.disk + history + _RESERVE <= free:
        return
    fix = f"Free {amount(work.need.disk + history + _RESERVE - free)} there, or set spark_data_dir to a larger disk."
    if unused:
        fix += f" model_sync_prune=true frees {amount(unused)} of models that are no longer used."
    evidence = f"The model files need {amount(work.need.disk)} in {cluster.layout.models}, and {amount(free)} is free."
    if work.need.local_copy:
        evidence += f" That includes copies of {amount(work.need.local_copy)} of local files, which cannot be linked."
    evidence += f" Monitoring's history may take {amount(history)} of that." if history else ""
    yield Finding("model-disk-full", "error", evidence, fix, host, blocks=("model_sync",))


def _absent_findings(cluster: Cluster, host: str, absent: Sequence[Model]) -> Iterator[Finding]:
    """Yield an error for each absent model, in a run that brings no files."""
    if cluster.selected & {"model_sync", "plan"} or not cluster.selected & {"vllm_serve", "doctor"}:
        return
    for model in absent:
        kind = "harmony-vocab" if model.key == harmony.KEY else "model-files-bad"
        folder = cluster.layout.models / model.folder
        evidence = f"{folder} is missing or differs from its manifest, so no rank starts on it."
        yield Finding(kind, "error", evidence, "Run with --tags model_sync.", host, ("vllm_serve",))


def _summary(needs: Sequence[FileNeed]) -> str:
    totals = {way: sum(getattr(item, way) for item in needs) for way in ("reuse", "download", "copy")}
    copies = sum(item.local_copy + item.unshare for item in needs)
    if not any(totals.values()) and not copies:
        return "whole on every node"
    text = ", ".join(f"{size / 1e9:.1f} GB to {way}" for way, size in totals.items())
    text += f". Copies of local files take {amount(copies)} of disk" if copies else ""
    hint = ". If a node has them in another folder, name it in model_sync_search_dirs"
    return text + (hint if totals["download"] > 1e9 else "")
