"""What an entry takes from a recipe, and what it leaves out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from ...module_utils._core.digest import digest
from ...module_utils._core.errors import SparkError
from ...module_utils._core.layout import Layout
from .._settings import carried, flags, pasted, readers, sources
from .._settings.entries import Entry, Imported
from .._settings.flags import Flag, Flags
from . import screening
from .places import Address, Place
from .recipe import Recipe

# How far above a recipe its repository's mods can lie.
_UPWARD = ("", "../", "../../", "../../../")
_MOST_MODS = 8
_OF_THE_ENTRY = ("served-model-name", "revision", "model")
_PARSER_OF = {"reasoning-parser-plugin": "reasoning-parser", "tool-parser-plugin": "tool-call-parser"}


def adopt(entry: Entry, recipe: Recipe, place: Place, layout: Layout) -> Entry:
    imported = Imported(place.label, most_nodes=recipe.most_nodes, left_out=dict(recipe.left_out))
    given = flags.from_words(recipe.args, "recipe")
    entry = _with_variables(entry, recipe, given, imported)
    kept = screening.flags_of(given.without(_OF_THE_ENTRY), imported.label, imported.left_out)
    kept = _with_whole_speculation(entry, kept, imported).without(_OF_THE_ENTRY)
    args, served_by, template = _with_files(entry, kept, recipe, place, layout, imported)
    for name, value in recipe.env.items():
        if reason := screening.why_not_variable(name, value):
            imported.left_out[name] = reason
        else:
            imported.env[name] = value
    imported.lacks.extend(f"the mod {mod}" for mod in recipe.mods if mod not in served_by)
    imported.lacks.extend([f"the image {recipe.image}"] if recipe.image else [])
    imported.lacks.extend(f"its {step}" for step in recipe.steps)
    _note_fetched(imported, place, "recipe", place.read())
    replaced = recipe.model.partition("@")[0] if _is_replaced(entry, recipe) else ""
    return replace(entry, imported=replace(imported, args=args, model=replaced, missing_template=template))


def _is_replaced(entry: Entry, recipe: Recipe) -> bool:
    return bool(recipe.model) and entry.model.name.lower() != recipe.model.partition("@")[0].lower()


def _note_fetched(imported: Imported, place: Place, part: str, content: bytes | None) -> None:
    if isinstance(place, Address):
        imported.fetched[f"{digest(place.url)[:12]}/{part}"] = digest(content and content.hex())[:32]


def _with_variables(entry: Entry, recipe: Recipe, given: Flags, imported: Imported) -> Entry:
    """The model, its revision and its names, as far as the owner has not given them."""
    if not entry.model.name:
        if not recipe.model or recipe.model.startswith(("/", "~", ".")):
            raise SparkError(f"{imported.label} names no model on the Hub. Set spark_model.")
        entry = replace(entry, model=sources.parse(f"The model of {imported.label}", recipe.model))
    if _is_replaced(entry, recipe):
        imported.replaced[f"the model {recipe.model}"] = "spark_model"
    else:
        imported.taken.append(f"the model {entry.model.name}")
        revision = given.value("revision") or recipe.revision
        if revision and entry.revision in ("", "auto", "main") and entry.model.revision == "main":
            entry = replace(entry, revision=revision)
            imported.taken.append(f"its revision {revision}")
    if names := [name for flag in given.flags if flag.name == "served-model-name" for name in pasted.values_of(flag)]:
        if entry.names:
            imported.replaced["--served-model-name"] = "vllm_serve_model_names"
        else:
            own = [] if not entry.model.revision else [entry.model.name, entry.model.name.rpartition("/")[2]]
            entry = replace(entry, names=readers.read("vllm_serve_model_names", list(dict.fromkeys(names + own))))
            imported.taken.append(f"the name {', '.join(names)}")
    return entry


def _with_whole_speculation(entry: Entry, given: Flags, imported: Imported) -> Flags:
    """A method that has lost its draft cannot start, unless the owner names another."""
    if entry.draft_model or not {"--spec-model", "--speculative-config.model"} & set(imported.left_out):
        return given
    imported.left_out["its speculation"] = "it has no draft, which model_sync_draft_model can name"
    return given.without(flags.SPECULATIVE)


def _with_files(
    entry: Entry, given: Flags, recipe: Recipe, place: Place, layout: Layout, imported: Imported
) -> tuple[Flags, set[str], str]:
    """Return the flags whose files are there, the mods that these stand for, and the name of a missing template."""
    served_by: set[str] = set()
    template = ""
    for flag in (flag for flag in given.flags if flag.name in _PARSER_OF or carried.names_file(flag)):
        if flag.name in entry.args:
            served_by |= {mod for mod in recipe.mods if flag.name in mod}
            continue
        name = PurePosixPath(flag.value or "").name
        why = "it is the recipe's own code, which takes spark_trust_remote_code=true"
        if flag.name not in _PARSER_OF or entry.trust_remote_code:
            if not carried.names_file(flag):
                continue  # a module of the release
            content, mod = next(_found(flag, recipe, place), (None, ""))
            _note_fetched(imported, place, flag.name, content)
            if content is not None:
                given = Flags((carried.attach(flag, content, name, layout),)).over(given)
                served_by |= {mod} if mod else {mod for mod in recipe.mods if flag.name in mod}
                continue
            if flag.name not in _PARSER_OF:
                if carried.is_missing(flag) or name != flag.value:  # else vLLM has it
                    given, template = given.without([flag.name]), flag.value or ""
                continue
            why = "it is not beside the recipe"
        # The parser's name is one that the plugin would have added.
        dropped = [flag.name, *filter(given.__contains__, [_PARSER_OF.get(flag.name, "")])]
        given = given.without(dropped + ["enable-auto-tool-choice"] * ("tool-call-parser" in dropped))
        imported.lacks.append(f"{name} and so {' and '.join(f'--{one}' for one in dropped)} ({why})")
    return given, served_by, template


def _found(flag: Flag, recipe: Recipe, place: Place) -> Iterator[tuple[bytes, str]]:
    """The file's content, and the mod that it is in. A mod's script copies its chat_template.jinja to any name."""
    path = PurePosixPath(flag.value or "")
    if path.suffix not in flags.known()["files"][flag.name]:
        return
    candidates = dict.fromkeys([path.name] if path.is_absolute() or ".." in path.parts else [str(path), path.name], "")
    mods = [mod for mod in recipe.mods if re.fullmatch(r"(mods/)?\w[\w.-]*", mod)][:_MOST_MODS]
    for name in [path.name, *(["chat_template.jinja"] if flag.name == "chat-template" else [])]:
        for mod in mods:
            candidates.update({f"{up}mods/{mod.removeprefix('mods/')}/{name}": mod for up in _UPWARD})
    for candidate, mod in candidates.items():
        if (content := place.beside(candidate)) is not None:
            yield content, mod
