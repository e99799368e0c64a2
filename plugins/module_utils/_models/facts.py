"""What the requested models are (on the leader), and what of them this node has."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from .._core.layout import Layout
from .._host.host import Account
from . import contents, folder, harmony, hub, links, store
from .model import Model, ModelError, ModelProblem, Source
from .store import DiskUse, Label, StoredFolder

# Smaller files do not show in the plan's gigabytes, and would only swell the facts.
_WORTH_LISTING = 1_000_000


@dataclass(frozen=True)
class ModelRequest:
    sources: list[Source]
    leader: bool
    token: str = field(repr=False)
    token_is_given: bool
    update: bool
    search_dirs: list[str]
    harmony_url: str


@dataclass(frozen=True)
class LinkedFiles:
    """The stored files that are linked to an owner's. Their copies take `disk`, and must leave `reserve` free."""

    size: int
    disk: int
    reserve: int


@dataclass(frozen=True)
class ModelFacts:
    """A node's models. `held` has the folder that each source is held at, and `free` the store's free bytes."""

    models: dict[str, Model] = field(default_factory=dict)
    problems: list[ModelProblem] = field(default_factory=list)
    held: dict[str, str] = field(default_factory=dict)
    store: dict[str, StoredFolder] = field(default_factory=dict)
    found: list[links.LocalFile] = field(default_factory=list)
    free: int = 0
    disk: DiskUse = field(default_factory=DiskUse)
    labels: list[Label] = field(default_factory=list)
    shared: LinkedFiles | None = None


def _with_tokenizer(layout: Layout, held: Model, ask_hub: Callable[[str], Model]) -> Model:
    """Return the model with its tokenizer. Stored files count first: an older record has fewer marks, or none."""
    tokenizer = store.tokenizer_of(layout, held) or held.tokenizer
    is_untold = tokenizer is None and any(entry.name in contents.TOKENIZER_FILES for entry in held.files)
    if is_untold and held.commit:
        with suppress(ModelError):  # the files may yet come from a follower
            tokenizer = ask_hub(held.commit).tokenizer
    return replace(held, tokenizer=tokenizer)


def _with_mtp(layout: Layout, held: Model, ask_hub: Callable[[str], Model]) -> Model:
    """Return the model with its MTP weights, of which an older record does not tell."""
    found = held.mtp or store.mtp_of(layout, held)
    if found is None and held.commit and contents.declares_mtp(held.config):
        with suppress(ModelError):  # the files may yet come from a follower
            found = ask_hub(held.commit).mtp
    return replace(held, mtp=found)


def _resolve(layout: Layout, source: Source, request: ModelRequest, login: Account, env: Mapping[str, str]) -> Model:
    held = store.held(layout, source.key)

    def ask_hub(revision: str) -> Model:
        token = hub.find_token(request.token, env, login.home)
        return hub.Hub(env, token, request.token_is_given).resolve(replace(source, revision=revision))

    if held and source.revision and not request.update:
        return _with_mtp(layout, _with_tokenizer(layout, held, ask_hub), ask_hub)
    if source.revision:
        return ask_hub(source.revision)
    try:
        model = folder.resolve(source, login)
        if not held or held.folder != model.folder:
            folder.inspect(model)
    except OSError as error:
        raise folder.unreadable(source, error) from error
    return model


def _resolve_all(
    layout: Layout, request: ModelRequest, login: Account, env: Mapping[str, str]
) -> tuple[list[Model], list[ModelProblem]]:
    models, problems = [], []
    for source in request.sources:
        try:
            models.append(_resolve(layout, source, request, login, env))
        except ModelError as error:
            problems.append(error.problem_of(source))
    if any(map(harmony.is_needed, models)):
        models.append(harmony.vocabulary(request.harmony_url))
    return models, problems


def _shared(layout: Layout, finder: links.Finder) -> LinkedFiles | None:
    if not (shared := finder.links().shared()):
        return None
    size = sum(one.copy_size for one in shared)
    return LinkedFiles(size, 0 if finder.has_reflinks else size, links.reserve(layout.models))


def read(layout: Layout, request: ModelRequest, login: Account, env: Mapping[str, str]) -> ModelFacts:
    models, problems = _resolve_all(layout, request, login, env) if request.leader else ([], [])
    keys = [source.key for source in request.sources]
    held = {key: model.folder for key in (*keys, harmony.KEY) if (model := store.held(layout, key))}
    stored = store.survey(layout)
    # A follower does not know what the leader resolves, so it goes by what it last held.
    wanted = [model.folder for model in models] if request.leader else [held.get(key, "") for key in keys]
    lacking = {name for name in wanted if name not in stored or not stored[name].whole}
    found: list[links.LocalFile] = []
    finder = links.Finder(layout, login, env, request.search_dirs, models)
    if lacking or request.update:
        found = [item for item in finder.search() if item.size >= _WORTH_LISTING]
        for model in models:
            if model.origin and model.folder in lacking:
                found += finder.originals(model.origin, model.files).values()
    free = shutil.disk_usage(store.nearest_folder(layout)).free
    by_key, disk = {model.key: model for model in models}, store.measure(layout, stored)
    return ModelFacts(by_key, problems, held, stored, found, free, disk, store.labels(layout), _shared(layout, finder))
