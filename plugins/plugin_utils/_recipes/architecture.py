"""Whether a recipe suits the model that spark_model puts in the place of its own."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding
from ...module_utils._models import hub
from ...module_utils._transfer import web
from .._build import catalog
from .._core import download_env
from .._core.context import Context
from .._engine.verdicts import overrulable
from .._models.plan import ModelPlan, hub_token
from .._settings import sources
from .._settings.entries import Entry
from .._settings.settings import Credentials, Settings
from .copies import Copies

_PATIENCE_S = 5
_MOST_BYTES = 16 * 2**20
_SHORTEST_BRAND = 3
_FIX = (
    "Remove spark_recipe, and the model gets the flags of its own family. "
    "Or take a recipe for this model, or remove spark_model to serve the recipe's."
)


def look_up(settings: Settings, credentials: Credentials, copies: Copies) -> Settings:
    """Return the settings with the architecture of each recipe's replaced model, where the Hub tells it."""

    def completed(entry: Entry) -> Entry:
        if not sources.is_hub_id(model := entry.imported.model):
            return entry
        names = copies.architecture(model, partial(_ask_hub, settings, credentials))
        return replace(entry, imported=replace(entry.imported, architecture=names))

    return settings.with_entries([completed(entry) for entry in settings.entries])


def findings(ctx: Context, entry: Entry, served: ModelPlan) -> Iterator[Finding]:
    """Yield an error for another architecture, and a warning where nothing tells."""
    imported, own = entry.imported, _names(served.config)
    if not imported.model or not own:
        return
    planned = (one for one in ctx.facts[ctx.leader].models.models.values() if one.id.lower() == imported.model.lower())
    said = f"{imported.label} is for {imported.model}"
    harm = "The recipe's template, parsers and other flags would spoil its answers."
    if names := imported.architecture or next((_names(one.config) for one in planned), []):
        if _stems(names).isdisjoint(_stems(own)):
            evidence = f"{said}, whose architecture is {names[0]}. That of {served.id} is {own[0]}. {harm}"
            yield Finding("recipe-mismatch", "error", evidence, _FIX)
        return
    name, served_name = (_plain(one.rpartition("/")[2]) for one in (imported.model, served.id))
    brands = _brands(imported.model.rpartition("/")[2])
    if brands and not any(brand in _plain(text) for brand in brands for text in (*own, served_name)):
        evidence = f"{said}, which by its name has another architecture than {served.id} ({own[0]}). {harm}"
        yield overrulable(Finding("recipe-mismatch", "error", evidence, _FIX), entry.ignore_fit)
    elif name not in served_name and served_name not in name:
        evidence = (
            f"{said}. The Hub did not tell the controller if that has the architecture of {served.id} ({own[0]})."
        )
        fix = f"If it has, write model: {served.id} in the recipe. If not, remove spark_recipe."
        yield Finding("recipe-unchecked", "warning", evidence, fix)


def _ask_hub(settings: Settings, credentials: Credentials, model: str) -> list[str]:
    """One short try for one file, since a cluster with no network must not wait for it."""
    env = download_env.on_controller(settings.spark_download_env)
    try:
        token = hub.find_token(hub_token(credentials), env, os.path.expanduser("~"))
        client = web.Client(env, token, timeout=_PATIENCE_S, patience=0, optional=True)
        with client.open(f"{hub.files_url(env, model, 'main')}/config.json") as answer:
            config = json.loads(answer.read(_MOST_BYTES))
    except (*web.NETWORK_ERRORS, SparkError, ValueError, RecursionError):
        return []
    return _names(config) if isinstance(config, dict) else []


def _names(config: Mapping[str, Any]) -> list[str]:
    """Return a config's architectures, and then its model type."""
    listed = config.get("architectures")
    found = [*(listed if isinstance(listed, list) else []), config.get("model_type")]
    return [name for name in found if isinstance(name, str) and re.fullmatch(r"[\w.-]{1,100}", name)]


def _stems(names: list[str]) -> set[str]:
    """Without the head, so that a fine-tune that has lost its vision tower still counts."""
    return {_plain(re.sub(r"For[A-Z].*", "", name)) for name in names}


def _brands(name: str) -> set[str]:
    """Return the words of a model's name that an architecture starts with, such as qwen in Qwen3.5-35B."""
    known = (one for wheel in catalog.wheels().values() for one in (*wheel.architectures, *wheel.other_architectures))
    starts = {one[: end.start()].lower() for one in known for end in re.finditer(r"(?<=[A-Za-z])[^a-z]", one)}
    return {word for word in re.findall(r"[a-z]+", name.lower()) if word in starts and len(word) >= _SHORTEST_BRAND}


def _plain(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())
