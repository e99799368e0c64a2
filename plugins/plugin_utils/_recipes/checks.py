"""What stops a recipe from being served, given its model and what the nodes serve now."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._core.findings import Finding
from ...module_utils._ops.deployment_facts import StoredSetup
from .._core.context import Context
from .._models.plan import ModelPlan
from .._settings import fingerprints
from .._settings.entries import Entry
from .._settings.flags import SETTING
from . import architecture, copies

# Among a set-up's fingerprints: the parts of a recipe from an address, each as PART=DIGEST.
FETCHED = "the recipe at its address"
_RECIPE = "spark_recipe"
_WITHOUT = '{"chat-template": null}'


def vetted(ctx: Context, served: dict[str, ModelPlan] | None) -> dict[str, ModelPlan] | None:
    """Return the models, or None if a recipe is not the one for its model, so that nothing is planned with it."""
    is_sound = True
    for entry in (entry for entry in ctx.settings.entries if served and entry.imported.label):
        model = (served or {})[entry.name]
        wrong = [*_changed(ctx, entry), *architecture.findings(ctx, entry, model)]
        is_wrong = any(finding.severity == "error" for finding in wrong)
        with ctx.about(entry, [ctx.leader]) as own:
            own.findings += wrong if is_wrong else [*wrong, *_without_template(ctx, entry, model)]
        is_sound &= not is_wrong
    return served if is_sound else None


def _changed(ctx: Context, entry: Entry) -> Iterator[Finding]:
    """The controller's copy may be another than what serves, as in a fresh clone."""
    if not entry.imported.fetched or ctx.settings.model_sync_update:
        return
    wanted, fetched = ctx.settings.fingerprints[entry.name], entry.imported.fetched
    for setups in _served(ctx):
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
                f"copy the file *{copies.SUFFIX} from beside the inventory of the controller that set it up, or "
                "set spark_recipe to an address that names the old commit."
            )
            yield Finding("recipe-changed", "error", evidence, fix)
            return


def _without_template(ctx: Context, entry: Entry, model: ModelPlan) -> Iterator[Finding]:
    if not (name := entry.imported.missing_template):
        return
    recipe = ctx.settings.fingerprints[entry.name].get(_RECIPE)
    serves_so = any(
        (setup.model, setup.fingerprints.get(_RECIPE)) == (model.id, recipe) and not setup.names_chat_template
        for setups in _served(ctx)
        for setup in setups[:1]
    )
    evidence = (
        f"{entry.imported.label} has the chat template {name}, which is neither beside it nor in one of its mods."
    )
    put = "Put the file beside the recipe"
    if entry.imported.fetched:
        put = f"Download it from the recipe's repository, and give it as --chat-template FILE in {SETTING}"
    fix = f"{put}. Or serve with the model's own template, by {_WITHOUT} in {SETTING}."
    if serves_so:
        yield Finding("chat-template-missing", "warning", f"{evidence} The model already serves without it.", fix)
    else:
        yield Finding(
            "chat-template-missing", "error", f"{evidence} Without it, tool calls and thoughts may fail.", fix
        )


def _served(ctx: Context) -> Iterator[list[StoredSetup]]:
    """Yield for each deployment the set-up that last served, and then the one that a rollback has left."""
    for node in ctx.facts.values():
        for own in node.serve.deployments.values():
            yield [own.setups[one] for one in (own.slots.good, own.slots.rolled_back_from) if one in own.setups]
