"""What stops a recipe from being served, given its model and what the nodes serve now."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...module_utils._core.errors import Finding
from ...module_utils._schema.deployment import SetupSummary
from .._cluster.cluster import Cluster
from .._cluster.models import ModelPlan
from .._config import fingerprints, recipe_sources
from .._config.fingerprints import FETCHED
from .._config.recipes import architectures_in
from .._config.settings import ModelSpec
from .._knowledge import catalog
from .memory import overrulable

_RECIPE = "spark_recipe"
_WITHOUT = '{"chat-template": null}'


def findings(cluster: Cluster, spec: ModelSpec, model: ModelPlan) -> tuple[bool, list[Finding]]:
    """Return whether a spec's recipe is the one for its model, so that it can be planned with, and what was found."""
    wrong = [*_changed(cluster, spec), *_mismatches(cluster, spec, model)]
    if any(finding.severity == "error" for finding in wrong):
        return False, wrong
    return True, [*wrong, *_without_template(cluster, spec, model)]


def _changed(cluster: Cluster, entry: ModelSpec) -> Iterator[Finding]:
    """Yield an error if the controller's copy is another than what serves, as it may be in a fresh clone."""
    if not entry.imported.fetched or cluster.settings.model_sync_update:
        return
    wanted, fetched = entry.fingerprints, entry.imported.fetched
    for setups in _served(cluster):
        agreements = []
        for stored in (setup.fingerprints for setup in setups):
            parts = dict(part.partition("=")[::2] for part in stored.get(FETCHED, "").split())
            if shared := parts.keys() & fetched.keys():
                agreements.append(all(parts[part] == fetched[part] for part in shared))
            elif stored.get(_RECIPE) == wanted.get(_RECIPE):  # an earlier release noted only what it took
                agreements.append(stored.get(fingerprints.FILES) == wanted.get(fingerprints.FILES))
        if agreements and not any(agreements):
            evidence = f"{entry.imported.label}, or a file that comes with it, is not as the nodes were set up with it."
            fix = (
                "To take it as it is now, read it, and run once with -e model_sync_update=true. To keep what serves, "
                f"copy the file *{recipe_sources.SUFFIX} from beside the inventory of the controller that set it up, "
                f"or set {entry.variables['recipe']} to an address that names the old commit."
            )
            yield Finding("recipe-changed", "error", evidence, fix)
            return


def _without_template(cluster: Cluster, entry: ModelSpec, model: ModelPlan) -> Iterator[Finding]:
    if not (name := entry.imported.missing_template):
        return
    recipe = entry.fingerprints.get(_RECIPE)
    serves_so = any(
        (setup.model, setup.fingerprints.get(_RECIPE)) == (model.id, recipe) and not setup.names_chat_template
        for setups in _served(cluster)
        for setup in setups[:1]
    )
    evidence = (
        f"{entry.imported.label} has the chat template {name}, which is neither beside it nor in one of its mods."
    )
    put = "Put the file beside the recipe"
    if entry.imported.fetched:
        put = f"Download it from the recipe's repository, and give it as --chat-template FILE in {entry.args.setting}"
    fix = f"{put}. Or serve with the model's own template, by {_WITHOUT} in {entry.args.setting}."
    if serves_so:
        yield Finding("chat-template-missing", "warning", f"{evidence} The model already serves without it.", fix)
    else:
        yield Finding(
            "chat-template-missing", "error", f"{evidence} Without it, tool calls and thoughts may fail.", fix
        )


def _served(cluster: Cluster) -> Iterator[list[SetupSummary]]:
    """Yield for each deployment the set-up that last served, and then the one that a rollback has left."""
    for node in cluster.facts.values():
        for own in node.serve.deployments.values():
            yield [own.setups[one] for one in (own.slots.good, own.slots.rolled_back_from) if one in own.setups]


_SHORTEST_BRAND = 3


def _mismatches(cluster: Cluster, entry: ModelSpec, served: ModelPlan) -> Iterator[Finding]:
    """Yield an error for another architecture, and a warning where nothing tells."""
    imported, own = entry.imported, architectures_in(served.config)
    if not imported.model or not own:
        return
    planned = (
        one for one in cluster.facts[cluster.leader].models.models.values() if one.id.lower() == imported.model.lower()
    )
    said = f"{imported.label} is for {imported.model}"
    recipe = entry.variables["recipe"]
    fix = (
        f"Remove {recipe}, and the model gets the flags of its own family. "
        f"Or take a recipe for this model, or remove {entry.variables['model']} to serve the recipe's."
    )
    harm = "The recipe's template, parsers and other flags would spoil its answers."
    if names := imported.architecture or next((architectures_in(one.config) for one in planned), []):
        if _stems(names).isdisjoint(_stems(own)):
            evidence = f"{said}, whose architecture is {names[0]}. That of {served.id} is {own[0]}. {harm}"
            yield Finding("recipe-mismatch", "error", evidence, fix)
        return
    name, served_name = (_plain(one.rpartition("/")[2]) for one in (imported.model, served.id))
    brands = _brands(imported.model.rpartition("/")[2])
    if brands and not any(brand in _plain(text) for brand in brands for text in (*own, served_name)):
        evidence = f"{said}, which by its name has another architecture than {served.id} ({own[0]}). {harm}"
        yield overrulable(Finding("recipe-mismatch", "error", evidence, fix), entry.ignore_fit, entry.variables)
    elif name not in served_name and served_name not in name:
        evidence = (
            f"{said}. The Hub did not tell the controller if that has the architecture of {served.id} ({own[0]})."
        )
        fix = f"If it has, write model: {served.id} in the recipe. If not, remove {recipe}."
        yield Finding("recipe-unchecked", "warning", evidence, fix)


def _stems(names: list[str]) -> set[str]:
    """Return architectures without their heads, so that a fine-tune that has lost its vision tower still counts."""
    return {_plain(re.sub(r"For[A-Z].*", "", name)) for name in names}


def _brands(name: str) -> set[str]:
    """Return the words of a model's name that an architecture starts with, such as qwen in Qwen3.5-35B."""
    known = (one for wheel in catalog.wheels().values() for one in (*wheel.architectures, *wheel.other_architectures))
    starts = {one[: end.start()].lower() for one in known for end in re.finditer(r"(?<=[A-Za-z])[^a-z]", one)}
    return {word for word in re.findall(r"[a-z]+", name.lower()) if word in starts and len(word) >= _SHORTEST_BRAND}


def _plain(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())
