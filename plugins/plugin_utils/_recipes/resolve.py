"""The settings with what they name on the controller read in: recipes, and the files of flags."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...module_utils._core.errors import SparkError
from ...module_utils._core.layout import Layout
from ...module_utils._schema.deployment import DEFAULT
from .._settings import carried, entries, fingerprints, flags
from .._settings.entries import Entry
from .._settings.flags import Flag, Flags
from .._settings.settings import Problem, Settings
from . import adoption, formats, places


def resolve(settings: Settings, folders: Sequence[Path], cache: Path | None) -> Settings:
    """A relative path is looked for in each of `folders`. With no `cache`, a recipe at an address stays unread."""
    found, problems, prints = [], list(settings.problems), {}

    def note(entry: Entry, setting: str, error: SparkError, part: str) -> None:
        name = setting if entry.name == DEFAULT else entries.SETTING
        problems.append(Problem(name, entry.reworded(error.message), part))

    for entry in settings.entries:
        own = []
        for flag in entry.args.flags:
            try:
                own.append(_carried(flag, folders, settings.layout))
            except SparkError as error:
                note(entry, flags.SETTING, error, "engine")
        found.append(replace(entry, args=Flags(tuple(own))))
        is_unread = not cache and entry.recipe.startswith("https://")
        try:
            if entry.recipe and not is_unread:
                place = places.of(entry.recipe, folders, cache or Path())
                recipe = formats.parse(place.read(), place.label, entry.model.name)
                found[-1] = adoption.adopt(found[-1], recipe, place, settings.layout)
        except SparkError as error:
            note(entry, "spark_recipe", error, "model")
        prints[entry.name] = fingerprints.of(settings, entry, None if is_unread else found[-1])
    return replace(settings.with_entries(found), problems=problems, fingerprints=prints)


def _carried(flag: Flag, folders: Sequence[Path], layout: Layout) -> Flag:
    path = carried.find(flag.value or "", folders) if carried.names_file(flag) else None
    return carried.attach(flag, carried.read(path), str(path), layout) if path else flag
