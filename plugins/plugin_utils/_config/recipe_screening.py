"""A recipe's flags and variables pass unless they load code, name a path, open the server or log content."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import translate
from functools import cache
from typing import Any

from ...module_utils._core.errors import SparkError
from .._knowledge import catalog, data
from . import flag_checks, flags
from .flags import Flag, Flags

_UNREVIEWED = "it may load code, name a path, open the server or log content, which only your own settings may"
_BY_VALUE = "its value may name code or a path, which only your own settings may"
# A path or an address, or a dotted name as Python imports it.
_PLACE_OR_CODE = re.compile(r"/|^~|^\.+$|(?<!\w)[A-Za-z_]\w*[.:][A-Za-z_]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?|true|false", re.IGNORECASE)
_DEEPEST = 8  # no rule and no release names a key below that
_OUT = object()


def flags_of(given: Flags, label: str, left_out: dict[str, str]) -> Flags:
    """Return the flags that pass, each under its full name. Adds the others to `left_out`, with the reason."""
    kept: list[Flag] = []
    mistakes = []
    for flag in given.flags:
        if name := flags.among(flag, data.load("flags")["reserved"]):
            left_out[f"--{name}"] = "the services control that"
        elif reason := flag_checks.retired(flag.name):
            left_out[f"--{flag.name}"] = f"vLLM has retired it. {reason.removesuffix('.')}"
        else:
            try:
                kept += _screened(flag, label, left_out)
            except SparkError as error:
                mistakes.append(error.message)
            except RecursionError:
                mistakes.append(f"The value of --{flag.name} in {label} is nested too deeply.")
    if mistakes:
        raise SparkError("\n".join(mistakes))
    return Flags(tuple(kept))


def why_not_variable(name: str, value: str) -> str:
    """Return the reason for leaving a variable out, or nothing if it passes."""
    if reason := _forbidden(name) or _why_not_value(name, value):
        return reason
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or re.search(r"[$`\0\n]", value):
        return "it is for a shell to fill in"
    is_known = _pattern(tuple(data.load("recipe_rules")["libraries"])).match(name)
    return "" if is_known or _NUMBER.fullmatch(value) else _BY_VALUE


def unreviewed(wheel: catalog.Wheel) -> list[str]:
    """Return what the wheel guards and recipe_rules.yml does not mention. A recipe cannot set these."""
    handled = {f"--{name}" for kind in ("reserved", "variables") for name in data.load("flags")[kind]}
    return [
        name
        for name in wheel.guarded
        if name not in handled and not any(_forbidden(one) or _is_reviewed(one) for one in _lineage(name))
    ]


def _screened(flag: Flag, label: str, left_out: dict[str, str]) -> Iterator[Flag]:
    """Yield the flag if it passes, less the keys of its JSON that do not."""
    names = _full_names(flag)
    flag = replace(flag, name=names[0]) if len(names) == 1 else flag
    if len(names) > 1 and set(names) & set(data.load("flags")["files"]):  # one release may take it for a plugin
        left_out[f"--{flag.name}"] = _UNREVIEWED
        return
    texts = [*flag.words[0].split("=", 1)[1:], *flag.words[1:]]
    keys = [key.removesuffix("+").replace("-", "_") for key in flag.keys]
    paths = [".".join([f"--{name}", *keys]) for name in names]
    for path in paths:
        reason = next(filter(None, map(_forbidden, _lineage(path))), "")
        # vLLM takes a word such as "--a.b c=d" for a flag, though it has a space.
        if reason := reason or (_BY_VALUE if any(re.match(r"-[^\d\s]", text) for text in texts) else ""):
            left_out[path] = reason
            return
    flags.check_json(replace(flag, value=(flag.value or "").lstrip()), label)
    values, reasons = [_loads(text) for text in texts], dict[str, str]()
    pruned = [_pruned(path, value, reasons) for path in paths for value in values or [True]]
    left_out.update(reasons)
    if not reasons:
        yield flag
    elif len(pruned) == 1 and isinstance(pruned[0], dict) and pruned[0]:
        text = json.dumps(pruned[0], ensure_ascii=False)
        yield replace(flag, words=(flag.words[0].partition("=")[0], text), value=text)


def _full_names(flag: Flag) -> list[str]:
    """Return each flag that some release takes this one for, as vLLM accepts aliases and abbreviations."""
    word = flag.name if flag.name.startswith("-") else f"--{flag.name}"
    typed = re.split(r"[.=]", flag.words[0])[0].replace("_", "-")
    found: set[str] = set()
    for spellings in (wheel.spellings for wheel in catalog.wheels().values()):
        exact = spellings.get(word)
        found |= {exact} if exact else {name for each, name in spellings.items() if each.startswith((word, typed))}
    return sorted(found) or [flag.name]


def _loads(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _pruned(path: str, value: Any, reasons: dict[str, str]) -> Any:
    """Return a JSON value without the parts that do not pass, or _OUT. A list passes or goes as a whole."""
    reason, known = _forbidden(path), len(reasons)
    if not reason and isinstance(value, dict) and value:
        kept = {key: _pruned(f"{path}.{key.replace('-', '_')}", item, reasons) for key, item in value.items()}
        return {key: item for key, item in kept.items() if item is not _OUT} or _OUT
    if not reason and isinstance(value, list):
        is_whole = all(_pruned(path, item, reasons) == item for item in value)
        return value if is_whole and len(reasons) == known else _OUT
    if reason := reason or _why_not_value(path, value):
        reasons[path] = reason
    return _OUT if reason else value


def _why_not_value(path: str, value: Any) -> str:
    lineage = _lineage(path)
    is_guarded = any(one in wheel.guarded for wheel in catalog.wheels().values() for one in lineage)
    if is_guarded and not any(map(_is_reviewed, lineage)):
        return _UNREVIEWED
    form = next(
        (
            data.load("recipe_rules")["only_as"][one]
            for one in reversed(lineage)
            if one in data.load("recipe_rules")["only_as"]
        ),
        None,
    )
    if form:
        return (
            "" if re.fullmatch(form, value if isinstance(value, str) else json.dumps(value), re.DOTALL) else _BY_VALUE
        )
    return _BY_VALUE if isinstance(value, str) and _PLACE_OR_CODE.search(value) else ""


def _forbidden(path: str) -> str:
    if _is_reviewed(path):
        return ""
    return next(
        (why for why, names in data.load("recipe_rules")["left_out"].items() if _pattern(tuple(names)).match(path)), ""
    )


def _is_reviewed(path: str) -> bool:
    return path in data.load("recipe_rules")["harmless"] or path in data.load("recipe_rules")["only_as"]


def _lineage(path: str) -> list[str]:
    """Return --a, --a.b and --a.b.c for --a.b.c."""
    parts = path.split(".", _DEEPEST)
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]


@cache
def _pattern(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)))
