"""The settings with what they name on the controller read in: recipes, and the files of flags."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from string import Template
from typing import Any

from ...module_utils._core.errors import SparkError
from ...module_utils._core.layout import Layout
from ...module_utils._core.records import digest
from ...module_utils._models import hub
from ...module_utils._transfer import web
from .._core import controller
from .._knowledge import data
from . import fingerprints, flag_files, flags, readers, recipe_formats, recipe_screening, recipe_sources, values
from .flags import Flag, Flags
from .recipe_formats import Recipe
from .recipe_sources import Address, Copies, Place
from .settings import ClusterSettings, Credentials, Imported, ModelSpec, Problem, Settings, variables_of


def resolve(settings: Settings, folders: Sequence[Path], cache: Path | None, kept: Path | None = None) -> Settings:
    """Return the settings with their files read in. A relative path is looked for in each of `folders`.

    `cache` and `kept` are where `Copies` has what is fetched. With no `cache`, a recipe at an address stays unread.
    """
    copies, layout = Copies(cache or Path(), kept, settings.cluster.model_sync_update), settings.cluster.layout
    models, problems = [], list(settings.cluster.problems)
    for given in settings.cluster.models:
        own = []
        for flag in given.args.flags:
            try:
                own.append(_carried(flag, folders, layout))
            except SparkError as error:
                problems.append(Problem(given.variables.outermost("args"), error.message, "engine"))
        spec = replace(given, args=replace(given.args, flags=tuple(own)))
        is_unread = not cache and spec.recipe.startswith("https://")
        try:
            if spec.recipe and not is_unread:
                place = recipe_sources.place(spec.recipe, folders, copies)
                spec = adopt(spec, recipe_formats.parse(place.read(), place.label, spec.model.name), place, layout)
                if isinstance(place, Address):
                    copies.keep(place.url)
        except SparkError as error:
            problems.append(Problem(given.variables.outermost("recipe"), error.message, "model"))
        models.append(replace(spec, fingerprints=fingerprints.of_model(given, None if is_unread else spec)))
    return settings.with_cluster(models=models, problems=problems)


def resolve_for_plan(
    settings: Settings, credentials: Credentials, folders: Sequence[Path], cache: Path, kept: Path
) -> Settings:
    """Return the resolved settings, with what the Hub says of the models that their recipes were written for."""
    found = resolve(settings, folders, cache, kept)
    try:
        return _with_architectures(found, credentials, Copies(cache, kept))
    except SparkError as error:
        return found.with_cluster(problems=[*found.cluster.problems, Problem("spark_recipe", error.message, "model")])


def keep_updates(settings: ClusterSettings, failed: Collection[str], cache: Path, kept: Path) -> None:
    """Keep the recipes that model_sync_update has fetched again, but for those of the entries that failed to start."""
    addresses = [spec.recipe for spec in settings.models if spec.recipe and spec.name not in failed]
    if settings.model_sync_update and addresses:
        Copies(cache, kept).renew(map(recipe_sources.url_of, addresses))


def _carried(flag: Flag, folders: Sequence[Path], layout: Layout) -> Flag:
    path = flag_files.find(flag.value or "", folders) if flag_files.names_file(flag) else None
    return flag_files.attach(flag, flag_files.read(path), str(path), layout) if path else flag


# How far above a recipe its repository's mods can lie.
_UPWARD = ("", "../", "../../", "../../../")
_MOST_MODS = 8
_OF_THE_ENTRY = ("served-model-name", "revision", "model")
_PARSER_OF = {"reasoning-parser-plugin": "reasoning-parser", "tool-parser-plugin": "tool-call-parser"}


def adopt(spec: ModelSpec, recipe: Recipe, place: Place, layout: Layout) -> ModelSpec:
    imported = Imported(place.label, most_nodes=recipe.most_nodes, left_out=dict(recipe.left_out))
    given = replace(flags.from_words(recipe.args, "recipe", spec.args.setting), variables=spec.variables)
    spec = _with_variables(spec, recipe, given, imported)
    kept = recipe_screening.flags_of(given.without(_OF_THE_ENTRY), imported.label, imported.left_out)
    kept = _with_whole_speculation(spec, kept, imported).without(_OF_THE_ENTRY)
    args, served_by, template = _with_files(spec, kept, recipe, place, layout, imported)
    for name, value in recipe.env.items():
        if reason := recipe_screening.why_not_variable(name, value):
            imported.left_out[name] = reason
        else:
            imported.env[name] = value
    imported.lacks.extend(f"the mod {mod}" for mod in recipe.mods if mod not in served_by)
    imported.lacks.extend([f"the image {recipe.image}"] if recipe.image else [])
    imported.lacks.extend(f"its {step}" for step in recipe.steps)
    _note_fetched(imported, place, "recipe", place.read())
    replaced = recipe.model.partition("@")[0] if _is_replaced(spec, recipe) else ""
    # A reason says $FIELD for the variable that this spec has for that field.
    names = {name: spec.variables[name] for name in variables_of(ModelSpec)}
    reasons = {what: Template(why).safe_substitute(names) for what, why in imported.left_out.items()}
    imported = replace(imported, args=args, model=replaced, missing_template=template, left_out=reasons)
    return replace(spec, imported=imported)


def _is_replaced(spec: ModelSpec, recipe: Recipe) -> bool:
    return bool(recipe.model) and spec.model.name.lower() != recipe.model.partition("@")[0].lower()


def _note_fetched(imported: Imported, place: Place, part: str, content: bytes | None) -> None:
    if isinstance(place, Address):
        imported.fetched[f"{digest(place.url)[:12]}/{part}"] = digest(content and content.hex())[:32]


def _with_variables(spec: ModelSpec, recipe: Recipe, given: Flags, imported: Imported) -> ModelSpec:
    """Return the spec with the recipe's model, revision and names, as far as the owner has not given them."""
    if not spec.model.name:
        if not recipe.model or recipe.model.startswith(("/", "~", ".")):
            raise SparkError(f"{imported.label} names no model on the Hub. Set {spec.variables['model']}.")
        spec = replace(spec, model=values.source(f"The model of {imported.label}", recipe.model))
    if _is_replaced(spec, recipe):
        imported.replaced[f"the model {recipe.model}"] = spec.variables["model"]
    else:
        imported.taken.append(f"the model {spec.model.name}")
        revision = given.value("revision") or recipe.revision
        if revision and spec.revision in ("", "auto", "main") and spec.model.revision == "main":
            spec = replace(spec, revision=revision)
            imported.taken.append(f"its revision {revision}")
    if names := [name for flag in given.flags if flag.name == "served-model-name" for name in flag.values]:
        if spec.names:
            imported.replaced["--served-model-name"] = spec.variables["names"]
        else:
            own = [] if not spec.model.revision else [spec.model.name, spec.model.name.rpartition("/")[2]]
            spec = replace(spec, names=readers.model_names(spec.variables["names"], list(dict.fromkeys(names + own))))
            imported.taken.append(f"the name {', '.join(names)}")
    return spec


def _with_whole_speculation(spec: ModelSpec, given: Flags, imported: Imported) -> Flags:
    """Return the flags without a speculation that has lost its draft, unless the owner names another."""
    if spec.draft_model or not {"--spec-model", "--speculative-config.model"} & set(imported.left_out):
        return given
    imported.left_out["its speculation"] = "it has no draft, which $draft_model can name"
    return given.without(flags.SPECULATIVE)


def _with_files(
    spec: ModelSpec, given: Flags, recipe: Recipe, place: Place, layout: Layout, imported: Imported
) -> tuple[Flags, set[str], str]:
    """Return the flags whose files are there, the mods that these stand for, and the name of a missing template."""
    served_by: set[str] = set()
    template = ""
    for flag in (flag for flag in given.flags if flag.name in _PARSER_OF or flag_files.names_file(flag)):
        if flag.name in spec.args:
            served_by |= {mod for mod in recipe.mods if flag.name in mod}
            continue
        name = PurePosixPath(flag.value or "").name
        why = f"it is the recipe's own code, which takes {spec.variables['trust_remote_code']}=true"
        if flag.name not in _PARSER_OF or spec.trust_remote_code:
            if not flag_files.names_file(flag):
                continue  # a module of the release
            content, mod = next(_found(flag, recipe, place), (None, ""))
            _note_fetched(imported, place, flag.name, content)
            if content is not None:
                given = Flags((flag_files.attach(flag, content, name, layout),)).over(given)
                served_by |= {mod} if mod else {mod for mod in recipe.mods if flag.name in mod}
                continue
            if flag.name not in _PARSER_OF:
                if flag_files.is_missing(flag) or name != flag.value:  # else vLLM has it
                    given, template = given.without([flag.name]), flag.value or ""
                continue
            why = "it is not beside the recipe"
        # The parser's name is one that the plugin would have added.
        dropped = [flag.name, *filter(given.__contains__, [_PARSER_OF.get(flag.name, "")])]
        given = given.without(dropped + ["enable-auto-tool-choice"] * ("tool-call-parser" in dropped))
        imported.lacks.append(f"{name} and so {' and '.join(f'--{one}' for one in dropped)} ({why})")
    return given, served_by, template


def _found(flag: Flag, recipe: Recipe, place: Place) -> Iterator[tuple[bytes, str]]:
    """Yield the file's content, and the mod that it is in.

    A mod's script copies its chat_template.jinja to any name.
    """
    path = PurePosixPath(flag.value or "")
    if path.suffix not in data.load("flags")["files"][flag.name]:
        return
    candidates = dict.fromkeys([path.name] if path.is_absolute() or ".." in path.parts else [str(path), path.name], "")
    mods = [mod for mod in recipe.mods if re.fullmatch(r"(mods/)?\w[\w.-]*", mod)][:_MOST_MODS]
    for name in [path.name, *(["chat_template.jinja"] if flag.name == "chat-template" else [])]:
        for mod in mods:
            candidates.update({f"{up}mods/{mod.removeprefix('mods/')}/{name}": mod for up in _UPWARD})
    for candidate, mod in candidates.items():
        if (content := place.beside(candidate)) is not None:
            yield content, mod


_PATIENCE_S = 5
_MOST_BYTES = 16 * 2**20


def _with_architectures(settings: Settings, credentials: Credentials, copies: Copies) -> Settings:
    """Return the settings with the architecture of each recipe's replaced model, where the Hub tells it."""

    def completed(spec: ModelSpec) -> ModelSpec:
        if not values.is_hub_id(model := spec.imported.model):
            return spec
        names = copies.architecture(model, partial(_ask_hub, settings, credentials))
        return replace(spec, imported=replace(spec.imported, architecture=names))

    return settings.with_cluster(models=[completed(spec) for spec in settings.cluster.models])


def _ask_hub(settings: Settings, credentials: Credentials, model: str) -> list[str]:
    """Return a model's architectures from one short try, since a cluster with no network must not wait for it."""
    env = controller.download_env(settings.host.spark_download_env)
    try:
        token = hub.find_token(credentials.hub_token, env, os.path.expanduser("~"))
        client = web.Client(env, token, timeout=_PATIENCE_S, patience=0, optional=True)
        with client.open(f"{hub.files_url(env, model, 'main')}/config.json") as answer:
            config = json.loads(answer.read(_MOST_BYTES))
    except (*web.NETWORK_ERRORS, SparkError, ValueError, RecursionError):
        return []
    return architectures_in(config) if isinstance(config, dict) else []


def architectures_in(config: Mapping[str, Any]) -> list[str]:
    """Return a config's architectures, and then its model type."""
    listed = config.get("architectures")
    found = [*(listed if isinstance(listed, list) else []), config.get("model_type")]
    return [name for name in found if isinstance(name, str) and re.fullmatch(r"[\w.-]{1,100}", name)]
