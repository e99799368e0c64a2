"""What the requested models are (on the leader), and what of them this node has."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from .._core.findings import Finding
from .._core.layout import Layout
from . import folder, harmony, hub, search, store
from .model import Model, ModelError, Source

# Smaller files do not show in the plan's gigabytes, and would only swell the facts.
_WORTH_LISTING = 1_000_000


def _resolve(layout: Layout, source: Source, request: Mapping[str, Any]) -> Model | None:
    held = store.held(layout, source.key)
    if request["brief"] or (held and source.revision and not request["update"]):
        return held
    if source.revision:
        env = request["download_env"]
        token = hub.find_token(request["token"], env, request["login"]["home"])
        return hub.Hub(env, token, request["token_is_given"]).resolve(source)
    try:
        model = folder.resolve(source, request["login"])
        if not held or held.folder != model.folder:
            folder.inspect(model)
    except OSError as error:
        raise ModelError("model-files-bad", f"{source.name} cannot be read: {error}.", "Check that path.") from error
    return model


def _resolve_all(layout: Layout, request: Mapping[str, Any]) -> tuple[list[Model], list[Finding]]:
    models, problems = [], []
    for source in request["sources"]:
        try:
            if model := _resolve(layout, Source(**source), request):
                models.append(model)
        except ModelError as error:
            problems.append(Finding(error.kind, "error", error.evidence, error.fix))
    if any(map(harmony.is_needed, models)):
        models.append(harmony.vocabulary(request["harmony_url"]))
    return models, problems


def look(layout: Layout, request: dict[str, Any]) -> dict[str, Any]:
    models, problems = _resolve_all(layout, request) if request["leader"] else ([], [])
    keys = [Source(**source).key for source in request["sources"]]
    held = {key: model.folder for key in (*keys, harmony.KEY) if (model := store.held(layout, key))}
    stored = store.survey(layout)
    # A follower does not know what the leader resolves, so it goes by what it last held.
    wanted = [model.folder for model in models] if request["leader"] else [held.get(key, "") for key in keys]
    lacking = {name for name in wanted if name not in stored or not stored[name].whole}
    found: list[search.Found] = []
    if (lacking or request["update"]) and not request["brief"]:
        places = search.roots(request["login"], request["download_env"], request["search_dirs"])
        found = [item for item in search.search(layout, places) if item.size >= _WORTH_LISTING]
        for model in models:
            if model.origin and model.folder in lacking:
                found += search.originals(layout, model.origin, model.files).values()
    return {
        "models": {model.key: asdict(model) for model in models},
        "problems": [problem.public() for problem in problems],
        "held": held,
        "store": {name: asdict(item) for name, item in stored.items()},
        "found": [asdict(item) for item in found],
        "free": shutil.disk_usage(store.nearest_folder(layout)).free,
    }
