"""What each entry's model is, as the leader has resolved it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._models import harmony
from ...module_utils._models.facts import ModelRequest
from ...module_utils._models.model import Model, Mtp, Source, Tokenizer, TokenLimits
from .._config import speculation, values
from .._config.settings import ClusterSettings, Credentials, ModelSpec, Settings
from .._sizing import config as configs
from .._sizing.weights import is_mtp_loadable
from .cluster import Cluster


@dataclass(frozen=True)
class ModelPlan:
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
    draft_config: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)  # those that the ranks load
    keys: list[str] = field(default_factory=list)  # of their sources
    has_pooling: bool = False
    limits: TokenLimits | None = None
    tokenizer: Tokenizer | None = None
    mtp: Mtp = field(default_factory=Mtp)

    @property
    def has_mtp(self) -> bool:
        """Return whether the checkpoint has weights for multi-token prediction that its config accounts for."""
        return is_mtp_loadable(configs.read(self.config), self.mtp)


def _served(entry: ModelSpec) -> Source:
    return values.at_revision(entry.model, entry.revision, entry.variables)


def _draft(entry: ModelSpec) -> Source | None:
    """Return a spec's draft. vLLM runs offline, so one that the flags name by its Hub id is fetched too."""
    try:
        draft = speculation.of(entry.all_args)
    except SparkError:
        draft = {}  # the engine's plan reports it
    if entry.draft_model or not values.is_hub_id(name := str(draft.get("model"))):
        return entry.draft_model
    return _served(entry) if name == entry.model.name else Source(name, str(draft.get("revision") or "main"))


def loaded_by(entry: ModelSpec) -> list[Source]:
    """Return a spec's model, and its draft if it has one."""
    return [source for source in (_served(entry), _draft(entry)) if source]


def _sources(settings: ClusterSettings) -> list[Source]:
    known = [entry for entry in settings.models if entry.model.name]  # not so where a recipe cannot be read
    loaded = (source for entry in known for source in loaded_by(entry))
    return list(dict.fromkeys([*loaded, *settings.model_sync_extra_models]))


def facts_request(settings: Settings, credentials: Credentials, leader: bool) -> ModelRequest:
    try:
        wanted = _sources(settings.cluster)
    except SparkError:
        wanted = []  # `plan` reports it, among the other findings
    return ModelRequest(
        sources=wanted,
        leader=leader,
        token=credentials.hub_token if leader else "",
        token_is_given=bool(credentials.model_sync_hf_token),
        update=settings.cluster.model_sync_update,
        search_dirs=settings.host.model_sync_search_dirs,
        harmony_url=settings.cluster.model_sync_harmony_url,
    )


def plan(cluster: Cluster) -> tuple[dict[str, ModelPlan], list[Finding]]:
    """Return each spec's model by its name, or none unless all are known."""
    wanted, entries = _sources(cluster.settings), cluster.settings.models
    facts, findings = cluster.facts[cluster.leader].models, []
    drafts = [draft.name for entry in entries if not entry.draft_model and (draft := _draft(entry))]
    for problem in facts.problems:
        is_draft = problem.source in set(drafts) - {entry.model.name for entry in entries}
        hint = " It is the draft that --speculative-config names. model_sync_draft_model can name another copy."
        fix = problem.fix + hint * is_draft
        findings.append(Finding(problem.id, problem.severity, problem.evidence, fix, cluster.leader))
    if any(source.key not in facts.models for source in wanted):
        return {}, findings
    served = {entry.name: facts.models[_served(entry).key] for entry in entries}
    names = _names(entries, served)
    return {entry.name: _model(cluster, entry, served[entry.name], names[entry.name]) for entry in entries}, findings


def _names(entries: list[ModelSpec], served: dict[str, Model]) -> dict[str, list[str]]:
    """Return each spec's names. An owner's name is one spec's alone, and a Hub id's goes to the first with it."""
    owners: dict[str, ModelSpec] = {}
    for entry in entries:
        for name in filter(None, (entry.key, *entry.names)):
            if (first := owners.setdefault(name, entry)) is not entry:
                raise SparkError(f"Both {first.name} and {entry.name} are to answer to {name!r}. Rename one.")
    for entry in (entry for entry in entries if not entry.names):
        for name in (served[entry.name].id, served[entry.name].id.rpartition("/")[2]):
            owners.setdefault(name, entry)
    return {one.name: [name for name, owner in owners.items() if owner is one] or [one.name] for one in entries}


def _model(cluster: Cluster, entry: ModelSpec, served: Model, names: list[str]) -> ModelPlan:
    models, store = cluster.facts[cluster.leader].models.models, cluster.layout.models
    draft = models[source.key] if (source := _draft(entry)) else None
    vocabulary = models[harmony.KEY] if harmony.is_needed(served) else None
    loaded = [model for model in (served, draft, vocabulary) if model]
    return ModelPlan(
        id=served.id,
        names=names,
        path=str(store / served.folder),
        config=served.config,
        weight_bytes=served.weight_bytes,
        safetensors=served.safetensors and (draft is None or draft.safetensors),
        has_chat_template=served.has_chat_template or vocabulary is not None,
        has_pooling=served.has_pooling,
        limits=served.limits,
        tokenizer=served.tokenizer,
        mtp=served.mtp or Mtp(),
        commit=served.commit,
        draft_path=str(store / draft.folder) if draft else "",
        draft_bytes=draft.weight_bytes if draft and draft is not served else 0,
        draft_config=draft.config if draft and draft is not served else {},
        env={harmony.VARIABLE: str(store / vocabulary.folder)} if vocabulary else {},
        folders=[str(store / model.folder) for model in loaded],
        keys=[model.key for model in loaded],
    )
