"""Which model files each node is to have, and what it takes to get them there."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ...module_utils._core.findings import Finding
from ...module_utils._models import harmony
from ...module_utils._models.model import Model
from ...module_utils._transfer.progress import amount
from .._core.context import Context
from .._monitoring import caps
from .._settings.sources import Prune
from . import pruning, stock
from .needs import Need, NodeModels, need
from .pruning import Removal

# Left free for manifests and logs.
_RESERVE = 10_000_000


@dataclass(frozen=True)
class NodeWork:
    need: Need
    is_whole: bool


@dataclass(frozen=True)
class FilesPlan:
    """`work` has only the hosts with something to do, and `models` is empty if there is none.

    `hosts` has, by a model's key, those that are to have it.
    """

    summary: str
    work: dict[str, NodeWork]
    models: list[Model]
    hosts: dict[str, list[str]]
    removals: dict[str, Removal] = field(default_factory=dict)


def plan(ctx: Context, loads: Mapping[str, Collection[str]]) -> FilesPlan:
    """`loads` has, by host, the keys of the models that its ranks load.

    A follower gets those and the extra models. The leader gets all, since it is the one that downloads.
    """
    models = ctx.facts[ctx.leader].models.models
    extra = {source.key for source in ctx.settings.model_sync_extra_models}
    if any(harmony.is_needed(models[key]) for key in extra):
        extra.add(harmony.KEY)
    stored = stock.take(ctx)
    removals, findings = pruning.plan(stored, ctx.settings.model_sync_prune)
    unused = pruning.plan(stored, Prune(unused=True))[0]
    ctx.findings += findings
    pruned = {host: [PurePosixPath(ctx.layout.models, name) for name in one.labels] for host, one in removals.items()}
    nodes = {host: NodeModels(found, pruned.get(host, ())) for host, found in ctx.facts.items()}
    hosts = {
        key: [host for host in nodes if host == ctx.leader or key in extra or key in loads[host]] for key in models
    }
    work = {}
    for host, node in nodes.items():
        own = [model for key, model in models.items() if host in hosts[key]]
        is_whole = all(map(node.has, own))
        is_held = all(node.held.get(model.key) == model.folder for model in own)
        if not (is_whole and is_held) or ctx.settings.model_sync_verify:
            givers = {key: [nodes[one] for one in hosts[key] if one != host] for key in models}
            work[host] = NodeWork(need(node, own, givers if host == ctx.leader else None), is_whole)
            freed, unused_bytes = (one[host].frees if host in one else 0 for one in (removals, unused))
            _report_space(ctx, host, work[host], node.free + freed, unused_bytes - freed)
        _report_absent(ctx, host, [model for model in own if model.key in loads[host] and not node.has(model)])
    summary = _summary([item.need for item in work.values()])
    return FilesPlan(summary, work, list(models.values()) if work else [], hosts, removals)


def _report_space(ctx: Context, host: str, work: NodeWork, free: int, unused: int) -> None:
    history = caps.disk_to_come(ctx, host)
    if not work.need.disk or work.need.disk + history + _RESERVE <= free:
        return
    fix = f"Free {amount(work.need.disk + history + _RESERVE - free)} there, or set spark_data_dir to a larger disk."
    if unused:
        fix += f" model_sync_prune=true frees {amount(unused)} of models that are no longer used."
    evidence = f"The model files need {amount(work.need.disk)} in {ctx.layout.models}, and {amount(free)} is free."
    evidence += f" Monitoring's history may take {amount(history)} of that." if history else ""
    ctx.report(Finding("model-disk-full", "error", evidence, fix, host, blocks=("model_sync",)))


def _report_absent(ctx: Context, host: str, absent: Sequence[Model]) -> None:
    """A run that brings no files must find them there."""
    if ctx.selected & {"model_sync", "plan"} or not ctx.selected & {"vllm_serve", "doctor"}:
        return
    for model in absent:
        kind = "harmony-vocab" if model.key == harmony.KEY else "model-files-bad"
        folder = ctx.layout.models / model.folder
        evidence = f"{folder} is missing or differs from its manifest, so no rank starts on it."
        ctx.report(Finding(kind, "error", evidence, "Run with --tags model_sync.", host, ("vllm_serve",)))


def _summary(needs: Sequence[Need]) -> str:
    totals = {way: sum(getattr(item, way) for item in needs) for way in ("reuse", "download", "copy")}
    if not any(totals.values()):
        return "whole on every node"
    hint = (
        ". If a node has them in another folder, name it in model_sync_search_dirs" if totals["download"] > 1e9 else ""
    )
    return ", ".join(f"{size / 1e9:.1f} GB to {way}" for way, size in totals.items()) + hint
