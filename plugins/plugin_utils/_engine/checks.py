"""What is wrong with the flags of an owner or a recipe, and what has been taken from that recipe."""

from __future__ import annotations

import base64
import difflib
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...module_utils._core.errors import Finding
from .._cluster import release_inputs
from .._config import flag_checks, flag_files
from .._config.flag_checks import Mistake
from .._config.flags import Flags
from .._config.settings import Imported, ModelSpec
from .._core import selection
from .._knowledge import catalog, releases
from .._sizing.cache import KV_DTYPES
from . import command_line
from .memory import overrulable


def of_flags(spec: ModelSpec, version: str) -> list[Finding]:
    """Return what this vLLM would refuse in a spec's flags. It takes no model, so that one plan reports it all."""
    given = spec.all_args
    refused = (overrulable(one, spec.ignore_fit, spec.variables) for one in _refusals(spec, given, version))
    found = (*_missing_files(given), *refused, *_recipe_gaps(spec.imported))
    return [replace(one, blocks=selection.needing("engine")) for one in found]


def _missing_files(given: Flags) -> Iterator[Finding]:
    for flag in filter(flag_files.is_missing, given.flags):
        yield Finding(
            "chat-template-missing" if flag.name == "chat-template" else "setting-invalid",
            "error",
            f"{given.setting} has --{flag.name} {flag.value}, and the controller has no such file.",
            "Put it beside the inventory, or give its absolute path on the controller or on the nodes.",
        )


def _refusals(spec: ModelSpec, given: Flags, version: str) -> Iterator[Finding]:
    """Yield errors only for a wheel, whose flags are known. A build's parser is asked once it is installed."""
    wheel = None if release_inputs.compiles(spec.release) else catalog.wheels().get(version)
    found = flag_checks.mistakes(given, wheel) if wheel else list(_of_every_wheel(spec, given))
    # An owner's package can add loaders, parsers and the like.
    certain = flag_checks.mistakes(given, wheel, plugins=True) if wheel and spec.release.packages else found
    who = f"vLLM {version}" if wheel else f"released vLLM up to {next(iter(catalog.wheels()))}"
    if of_recipe := [one for one in certain if one.flag.origin == "recipe"]:
        listed = "".join(f"\n- {who} {one.what}. {one.fix}".rstrip() for one in of_recipe)
        evidence = f"{spec.imported.label} needs a patched vLLM, or another release:{listed}"
        nulls = ", ".join(dict.fromkeys(f"{one.flag.name}: null" for one in of_recipe))
        fix = _other_release(of_recipe, given) or "Take a recipe for released vLLM."
        yield Finding("flag-refused", "error", evidence, f"{fix} Or do without, by {{{nulls}}} in {given.setting}.")
    for one in (one for one in found if one not in of_recipe):
        where = spec.imported.label if one.flag.origin == "recipe" else given.setting
        fix = _other_release([one], given) or one.fix or "Correct it, or remove it."
        is_error = wheel and one in certain and not _is_other_cache(one)
        yield Finding("flag-refused", "error" if is_error else "warning", f"In {where}, {who} {one.what}.", fix)


def _is_other_cache(one: Mistake) -> bool:
    """Return whether it is a type of cache that the plan leaves to vLLM, and no misspelling of one that it sizes."""
    is_type = one.flag.name == "kv-cache-dtype" and one.unknown
    return bool(is_type) and not difflib.get_close_matches((one.flag.value or "").lower(), KV_DTYPES)


def _of_every_wheel(spec: ModelSpec, given: Flags) -> Iterator[Mistake]:
    """Yield what every wheel refuses, but not what an earlier vLLM or one of the owner's patches may know."""
    first, *others = (flag_checks.mistakes(given, wheel) for wheel in catalog.wheels().values())
    patches = b"".join(base64.b64decode(content) for _, content in spec.release.patches).replace(b"_", b"-")
    for one in first:
        word = one.flag.name if one.kind == "flag" else (one.flag.value or "").replace("_", "-")
        is_added = word.lower().encode() in patches.lower() if word else False
        is_common = all(one.flag in (other.flag for other in each) for each in others)
        if is_common and not is_added and not flag_checks.retired(one.flag.name):
            yield one


def _other_release(found: list[Mistake], given: Flags) -> str:
    """Return how to get a locked release that takes all of these."""
    for wheel in catalog.locked():
        if not {one.flag for one in found} & {one.flag for one in flag_checks.mistakes(given, wheel)}:
            return releases.advice(wheel.version)
    return ""


def _recipe_gaps(imported: Imported) -> Iterator[Finding]:
    if imported.lacks:
        listed = "".join(f"\n- {what}" for what in imported.lacks)
        evidence = f"Nothing in a recipe is run, and vLLM runs on bare metal. So {imported.label} goes without:{listed}"
        fix = "Put a missing file beside the recipe. If the model needs a mod's patch, name that in vllm_build_patches."
        yield Finding("recipe-incomplete", "warning", evidence, fix)


def recipe_summary(spec: ModelSpec, own_env: Mapping[str, str | None], nodes: int) -> Finding:
    """Return what has been taken from a recipe. `own_env` has the owner's variables for it."""
    imported = spec.imported
    given = command_line.for_nodes(command_line.from_owner(spec), nodes)
    taken, replaced = list(imported.taken), {what: f"by {name}" for what, name in imported.replaced.items()}
    for flag in imported.args.flags:
        if given.origin(flag.name) == "recipe":
            taken.append(f"--{'' if flag.on else 'no-'}{flag.name}")
        elif flag.name in given:
            replaced[f"--{flag.name}"] = f"by {given.setting}" if flag.name in spec.args else "by your setting"
        else:
            replaced[f"--{flag.name} {flag.value}"] = f"by the plan's split for {nodes} node{'s' * (nodes > 1)}"
    taken += [name for name in imported.env if name not in own_env]
    replaced.update({name: "by your own variable" for name in imported.env if name in own_env})
    if nodes == imported.most_nodes and not spec.hosts:
        taken.append(f"its limit of {nodes} node{'s' * (nodes > 1)}")
    lines = [f"From {imported.label}:", f"Taken: {', '.join(dict.fromkeys(taken)) or 'nothing'}."]
    lines += [f"Replaced: {what} {why}." for what, why in _by_reason(replaced)]
    lines += [f"Left out: {what}, since {why}." for what, why in _by_reason(imported.left_out)]
    read = {name for wheel in catalog.wheels().values() for name in wheel.variables}
    if unread := [name for name in imported.env if name.startswith("VLLM_") and name not in read]:
        lines.append(f"Likely of no effect, since released vLLM does not list them: {', '.join(unread)}.")
    return Finding("recipe-taken", "info", "\n".join(lines), "")


def _by_reason(reasons: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for reason in dict.fromkeys(reasons.values()):
        yield ", ".join(what for what, why in reasons.items() if why == reason), reason
