"""What is wrong with the flags of an owner or a recipe. It takes no model, so that one plan reports it all."""

from __future__ import annotations

import base64
import difflib
from collections.abc import Iterator
from dataclasses import replace

from ...module_utils._core.findings import Finding
from .._build import catalog, inputs
from .._core import selection
from .._core.context import Context
from .._engine import arguments, releases
from .._engine.arguments import Mistake
from .._engine.verdicts import overrulable
from .._recipes import account
from .._settings import carried
from .._settings.flags import SETTING, Flags
from .._settings.settings import Settings
from .._sizing.cache import KV_DTYPES


def check(ctx: Context, version: str) -> None:
    for entry in ctx.settings.entries:
        with ctx.about(entry, ctx.hosts) as own:
            given = entry.all_args
            refused = (overrulable(one, entry.ignore_fit) for one in _refusals(own.settings, given, version))
            for finding in (*_missing_files(given), *refused, *account.lacks(entry.imported)):
                own.report(replace(finding, blocks=selection.needing("engine")))


def _missing_files(given: Flags) -> Iterator[Finding]:
    for flag in filter(carried.is_missing, given.flags):
        yield Finding(
            "chat-template-missing" if flag.name == "chat-template" else "setting-invalid",
            "error",
            f"{SETTING} has --{flag.name} {flag.value}, and the controller has no such file.",
            "Put it beside the inventory, or give its absolute path on the controller or on the nodes.",
        )


def _refusals(settings: Settings, given: Flags, version: str) -> Iterator[Finding]:
    """Only a wheel's flags are known for certain. A build's are asked of its own parser, once it is installed."""
    wheel = None if inputs.recipe_of(settings, version).repo else catalog.wheels().get(version)
    found = arguments.mistakes(given, wheel) if wheel else list(_of_every_wheel(settings, given))
    # An owner's package can add loaders, parsers and the like.
    certain = arguments.mistakes(given, wheel, plugins=True) if wheel and settings.vllm_build_packages else found
    who = f"vLLM {version}" if wheel else f"released vLLM up to {next(iter(catalog.wheels()))}"
    if of_recipe := [one for one in certain if one.flag.origin == "recipe"]:
        listed = "".join(f"\n- {who} {one.what}. {one.fix}".rstrip() for one in of_recipe)
        evidence = f"{settings.imported.label} needs a patched vLLM, or another release:{listed}"
        nulls = ", ".join(dict.fromkeys(f"{one.flag.name}: null" for one in of_recipe))
        fix = _other_release(of_recipe, given) or "Take a recipe for released vLLM."
        yield Finding("flag-refused", "error", evidence, f"{fix} Or do without, by {{{nulls}}} in {SETTING}.")
    for one in (one for one in found if one not in of_recipe):
        where = settings.imported.label if one.flag.origin == "recipe" else SETTING
        fix = _other_release([one], given) or one.fix or "Correct it, or remove it."
        is_error = wheel and one in certain and not _is_other_cache(one)
        yield Finding("flag-refused", "error" if is_error else "warning", f"In {where}, {who} {one.what}.", fix)


def _is_other_cache(one: Mistake) -> bool:
    """Types that the plan does not size have always been left to vLLM. A misspelling of one that it sizes is not."""
    is_type = one.flag.name == "kv-cache-dtype" and one.unknown
    return bool(is_type) and not difflib.get_close_matches((one.flag.value or "").lower(), KV_DTYPES)


def _of_every_wheel(settings: Settings, given: Flags) -> Iterator[Mistake]:
    """Less those that an earlier vLLM or one of the owner's patches may know."""
    first, *others = (arguments.mistakes(given, wheel) for wheel in catalog.wheels().values())
    patches = b"".join(base64.b64decode(content) for _, content in settings.vllm_build_patches).replace(b"_", b"-")
    for one in first:
        word = one.flag.name if one.kind == "flag" else (one.flag.value or "").replace("_", "-")
        is_added = word.lower().encode() in patches.lower() if word else False
        is_common = all(one.flag in (other.flag for other in each) for each in others)
        if is_common and not is_added and not arguments.retired(one.flag.name):
            yield one


def _other_release(found: list[Mistake], given: Flags) -> str:
    """How to get a locked release that takes all of these."""
    for wheel in catalog.locked():
        if not {one.flag for one in found} & {one.flag for one in arguments.mistakes(given, wheel)}:
            return releases.advice(wheel.version)
    return ""
