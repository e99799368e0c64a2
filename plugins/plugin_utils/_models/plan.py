"""Which models every node is to have, and what it takes to get them there."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding
from ...module_utils._models import harmony
from ...module_utils._models.facts import ModelRequest
from ...module_utils._models.model import Model, Source, TokenLimits
from ...module_utils._transfer.progress import amount
from .._core.context import Context
from .._settings import sources
from .._settings.settings import Credentials, Settings
from .needs import Need, NodeModels, need

# Left free for manifests and logs.
_RESERVE = 10_000_000


@dataclass(frozen=True)
class NodeWork:
    need: Need
    prune: list[str]


@dataclass(frozen=True)
class ModelPlan:
    """`nodes` says where all is whole. `work` has only the hosts with something to do."""

    id: str
    names: list[str]
    path: str
    config: dict[str, Any]
    weight_bytes: int
    safetensors: bool = True
    has_chat_template: bool = False
    commit: str = ""
    draft_path: str = ""
    draft_bytes: int = 0
    env: dict[str, str] = field(default_factory=dict)
    nodes: dict[str, bool] = field(default_factory=dict)
    summary: str = ""
    work: dict[str, NodeWork] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)  # those that the ranks load
    is_loadable: bool = False  # they are whole on every node
    models: list[Model] = field(default_factory=list)  # for the work
    has_pooling: bool = False
    limits: TokenLimits | None = None


def _sources(settings: Settings) -> list[Source]:
    """The served model first."""
    if not settings.spark_model:
        return []
    served = sources.at_revision(settings.spark_model, settings.spark_model_revision)
    return list(
        dict.fromkeys(filter(None, (served, settings.model_sync_draft_model, *settings.model_sync_extra_models)))
    )


def hub_token(credentials: Credentials) -> str:
    """The token that the controller has. The leader may have another."""
    return credentials.model_sync_hf_token or os.environ.get("HF_TOKEN", "")


def request(settings: Settings, credentials: Credentials, leader: bool) -> ModelRequest:
    try:
        wanted = _sources(settings)
    except SparkError:
        wanted = []  # `plan` reports it, among the other findings
    return ModelRequest(
        sources=wanted,
        leader=leader,
        token=hub_token(credentials) if leader else "",
        token_is_given=bool(credentials.model_sync_hf_token),
        update=settings.model_sync_update,
        search_dirs=settings.model_sync_search_dirs,
        harmony_url=settings.model_sync_harmony_url,
    )


def plan(ctx: Context) -> ModelPlan | None:
    wanted, drafted = _sources(ctx.settings), ctx.settings.model_sync_draft_model
    if not wanted or ctx.leader not in ctx.facts:
        return None
    facts = ctx.facts[ctx.leader].models
    for problem in facts.problems:
        ctx.report(replace(problem, host=ctx.leader))
    models = facts.models
    if any(source.key not in models for source in wanted):
        return None
    served = models[wanted[0].key]
    draft = models[drafted.key] if drafted else None
    vocabulary = models[harmony.KEY] if harmony.is_needed(served) else None
    nodes = {host: NodeModels(found) for host, found in ctx.facts.items()}
    work = _work(ctx, nodes, list(models.values()))
    loaded = [model for model in (served, draft, vocabulary) if model]
    _report_absent(ctx, nodes, loaded)
    store = ctx.layout.models
    named = ctx.settings.vllm_serve_model_names
    return ModelPlan(
        id=served.id,
        names=list(dict.fromkeys(named or [served.id, served.id.rpartition("/")[2]])),
        path=str(store / served.folder),
        config=served.config,
        weight_bytes=served.weight_bytes,
        safetensors=served.safetensors and (draft is None or draft.safetensors),
        has_chat_template=served.has_chat_template or vocabulary is not None,
        has_pooling=served.has_pooling,
        limits=served.limits,
        commit=served.commit,
        draft_path=str(store / draft.folder) if draft else "",
        draft_bytes=draft.weight_bytes if draft else 0,
        env={harmony.VARIABLE: str(store / vocabulary.folder)} if vocabulary else {},
        nodes={host: all(map(node.has, models.values())) for host, node in nodes.items()},
        summary=_summary([item.need for item in work.values()]),
        work=work,
        folders=[str(store / model.folder) for model in loaded],
        is_loadable=all(node.has(model) for node in nodes.values() for model in loaded),
        models=list(models.values()) if work else [],
    )


def _work(ctx: Context, nodes: Mapping[str, NodeModels], models: Sequence[Model]) -> dict[str, NodeWork]:
    followers = [node for host, node in nodes.items() if host != ctx.leader]
    work = {}
    for host, node in nodes.items():
        unused = node.unused(models)
        prune = sorted(unused) if ctx.settings.model_sync_prune else []
        settled = all(node.has(model) and node.held.get(model.key) == model.folder for model in models)
        if not settled or prune or ctx.settings.model_sync_verify:
            work[host] = NodeWork(need(node, models, followers if host == ctx.leader else None), prune)
            _report_space(ctx, host, work[host], node.free, unused)
    return work


def _report_space(ctx: Context, host: str, work: NodeWork, free: int, unused: Mapping[str, int]) -> None:
    free += sum(unused[name] for name in work.prune)
    if not work.need.disk or work.need.disk + _RESERVE <= free:
        return
    fix = f"Free {amount(work.need.disk + _RESERVE - free)} there, or set spark_data_dir to a larger disk."
    if any(unused.values()) and not work.prune:
        fix += f" model_sync_prune=true frees {amount(sum(unused.values()))} of models that are no longer used."
    evidence = f"The model files need {amount(work.need.disk)} in {ctx.layout.models}, and {amount(free)} is free."
    ctx.report(Finding("model-disk-full", "error", evidence, fix, host, blocks=("model_sync",)))


def _report_absent(ctx: Context, nodes: Mapping[str, NodeModels], models: Sequence[Model]) -> None:
    """A run that brings no files must find them there."""
    if ctx.selected & {"model_sync", "plan"} or not ctx.selected & {"vllm_serve", "doctor"}:
        return
    for host, node in nodes.items():
        for model in models:
            if not node.has(model):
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
