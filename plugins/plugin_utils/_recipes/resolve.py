"""The settings with what they name on the controller read in: recipes, and the files of flags."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ...module_utils._core.errors import SparkError
from ...module_utils._core.layout import Layout
from ...module_utils._schema.deployment import DEFAULT
from .._settings import carried, entries, fingerprints, flags
from .._settings.entries import Entry
from .._settings.flags import Flag, Flags
from .._settings.settings import Credentials, Problem, Settings
from . import adoption, architecture, checks, formats, places
from .copies import Copies


def resolve(settings: Settings, folders: Sequence[Path], cache: Path | None, kept: Path | None = None) -> Settings:
    """Return the settings with their files read in. A relative path is looked for in each of `folders`.

    `cache` and `kept` are where `Copies` has what is fetched. With no `cache`, a recipe at an address stays unread.
    """
    copies = Copies(cache or Path(), kept, settings.model_sync_update)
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
                place = places.of(entry.recipe, folders, copies)
                recipe = formats.parse(place.read(), place.label, entry.model.name)
                found[-1] = adoption.adopt(found[-1], recipe, place, settings.layout)
                if isinstance(place, places.Address):
                    copies.keep(place.url)
        except SparkError as error:
            note(entry, "spark_recipe", error, "model")
        prints[entry.name] = fingerprints.of(settings, entry, None if is_unread else found[-1])
        if is_unread or found[-1].imported.fetched:
            parts = " ".join(f"{part}={content}" for part, content in found[-1].imported.fetched.items())
            prints[entry.name][checks.FETCHED] = parts or fingerprints.UNKNOWN
    return replace(settings.with_entries(found), problems=problems, fingerprints=prints)


def resolve_for_plan(
    settings: Settings, credentials: Credentials, folders: Sequence[Path], cache: Path, kept: Path
) -> Settings:
    """Return the resolved settings, with what the Hub says of the models that their recipes were written for."""
    found = resolve(settings, folders, cache, kept)
    try:
        return architecture.look_up(found, credentials, Copies(cache, kept))
    except SparkError as error:
        return replace(found, problems=[*found.problems, Problem("spark_recipe", error.message, "model")])


def keep_updates(settings: Settings, failed: Collection[str], cache: Path, kept: Path) -> None:
    """Keep the recipes that model_sync_update has fetched again, but for those of the entries that failed to start."""
    addresses = [entry.recipe for entry in settings.entries if entry.recipe and entry.name not in failed]
    if settings.model_sync_update and addresses:
        Copies(cache, kept).renew(map(places.url_of, addresses))


def _carried(flag: Flag, folders: Sequence[Path], layout: Layout) -> Flag:
    path = carried.find(flag.value or "", folders) if carried.names_file(flag) else None
    return carried.attach(flag, carried.read(path), str(path), layout) if path else flag
