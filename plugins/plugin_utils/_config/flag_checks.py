"""What a vLLM release would refuse in a command line. Where that is in doubt, its parser on the node decides."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from .._knowledge import catalog, data
from .._knowledge.catalog import Choices, Option, Wheel
from .flags import Flag, Flags, json_advice

_SIZE = r"\d+(?:\.\d+)?[kmgt]|\d+[KMGT]"
_STRING_OR_SIZE = re.compile(rf'("(?:[^"\\]|\\.)*")|\b(?:{_SIZE})\b')
_PARSERS = ("reasoning-parser", "tool-call-parser")
_MOST_LISTED = 12


@dataclass(frozen=True)
class Mistake:
    """A flag that a release would refuse.

    `what` follows "vLLM 0.33.0 ". `unknown` is set where the release lacks a name: --flag, or --flag value.
    """

    flag: Flag
    kind: Literal["flag", "value", "json"]
    what: str
    fix: str
    unknown: str = ""


def retired(flag_name: str) -> str:
    """Return why a flag of an earlier vLLM can be left out. Empty for any other flag."""
    return str(
        data.load("flag_changes")["retired"].get(flag_name.removeprefix("--").replace("_", "-").removeprefix("no-"), "")
    )


def mistakes(given: Flags, wheel: Wheel, *, plugins: bool = False) -> list[Mistake]:
    """Return what this release would refuse.

    With `plugins`, the release has packages of the owner's, which may add loaders, parsers and the like.
    """
    typed = [_Typed.of(flag, wheel) for flag in given.flags if flag.words]
    # A plugin file can register a parser of either kind.
    any_parser = any(re.search("parser[-_]plugin", " ".join((each.name, *each.flag.words))) for each in typed)
    found: list[Mistake] = []
    for before, each, after in zip([None, *typed], typed, [*typed[1:], None], strict=False):
        if _is_value(before, each) or _is_value(each, after):
            continue
        if not each.name:
            found.append(_of_name(each, wheel))
            continue
        option = wheel.options[each.name]
        if _is_replaced(each, typed):
            option = replace(option, choices=None, keys=[])  # vLLM looks up most names only in the value that counts
        found += _of_values(each, option, plugins or (any_parser and each.name in _PARSERS))
    return found


@dataclass(frozen=True)
class _Typed:
    """A flag as vLLM's parser takes it apart. `names` are the flags that `word` may stand for."""

    flag: Flag
    word: str
    names: list[str]
    keys: list[str]
    values: list[str]
    attached: bool  # the first value is part of the flag's word

    @classmethod
    def of(cls, flag: Flag, wheel: Wheel) -> _Typed:
        first, *values = flag.words
        if first.startswith("-O"):
            first = f"--optimization-level={first[2:].removeprefix('=')}" if first[2:] else "--optimization-level"
        head, equals, attached = first.partition("=")
        word, *keys = head.split(".")
        word = word.replace("_", "-") if word.startswith("--") else word
        spellings = wheel.spellings
        longer = [word] if word in spellings else [each for each in spellings if each.startswith(word)]
        if not longer and not keys and word[:2] in ("-n", "-q", "-r") and not values:  # as in -qfp8
            return cls(flag, word[:2], [spellings[word[:2]]], [], [first[2:]], True)
        names = sorted({spellings[each] for each in longer})
        return cls(flag, word, names, keys, [attached, *values] if equals else values, bool(equals))

    @property
    def name(self) -> str:
        return self.names[0] if len(self.names) == 1 else ""

    def wrong(self, what: str, fix: str = "", unknown: str = "") -> Mistake:
        return Mistake(self.flag, "value", what, fix, unknown and f"{self.word} {unknown}")


def _is_value(before: _Typed | None, each: _Typed | None) -> bool:
    """Return whether a word that looks like a flag is the value of the --flag.key before it."""
    if not (before and each and before.name and before.keys):
        return False
    return not before.values and not each.names and len(each.flag.words) == 1


def _is_replaced(each: _Typed, typed: list[_Typed]) -> bool:
    """Return whether a later value, or the flag's dotted keys, take the place of this one."""
    same = [other for other in typed if other.name == each.name]
    last = [other for other in same if other.keys == each.keys][-1]
    return last is not each or (not each.keys and any(other.keys for other in same))


def _of_name(typed: _Typed, wheel: Wheel) -> Mistake:
    word, stem = typed.word, typed.word.lstrip("-")
    if typed.names:
        fix = f"Did you mean {_either([f'--{name}' for name in typed.names])}?"
        fix = fix if len(typed.names) <= _MOST_LISTED else "Write the flag in full."
        return Mistake(typed.flag, "flag", f"has several flags that begin with {word}", fix)
    positive = stem.removeprefix("no-")
    bare = {spelling.lstrip("-"): spelling for spelling in wheel.spellings}
    if instead := data.load("flag_changes")["renamed"].get(positive):
        fix = f"Use {instead} in its place."
    elif reason := retired(stem):
        fix = f"Remove it. {reason}"
    elif positive != stem and positive in bare:
        fix = f"{bare[positive]} has no such form. Leave it out."
    else:
        usual = [each for each in bare if each.startswith("no-") == (positive != stem)]
        near = _nearest(stem, usual, 0.8)
        fix = f"Did you mean {bare[near]}?" if near else ""
    return Mistake(typed.flag, "flag", f"does not know {word}", fix, word)


def _of_values(typed: _Typed, option: Option, plugins: bool) -> Iterator[Mistake]:
    word, values = typed.word, typed.values
    if typed.keys and option.type not in ("json", "json-or-text", "config") and not _takes_any_text(option):
        yield typed.wrong(f"takes no keys after {word}, and got {typed.flag.words[0]}")
        return
    if option.takes == "nothing":
        if values:
            off = f", or --no-{typed.name} to turn it off" if option.negatable else ""
            yield typed.wrong(f"takes no value after {word}, and got {_shown(values)}", f"Write --{typed.name}{off}.")
        return
    if not values and option.takes != "one-or-none":
        yield typed.wrong(f"needs a value after {typed.flag.words[0]}", _listed(option.choices) or "Give it one.")
    elif len(values) > 1 and (option.takes != "several" or typed.attached or typed.keys):
        fix = "Put a value that has spaces in single quotes, and a flag before any other."
        yield typed.wrong(f"takes one value after {word}, and got {len(values)}: {_shown(values)}", fix)
    elif typed.keys:
        whole = len(typed.keys) == 1 and not typed.keys[0].endswith("+")
        mapping = {typed.keys[0].removesuffix("+"): _dotted(values[0]) if whole else None}
        yield from _of_keys(typed, option, mapping, plugins)
    else:
        for value in values:
            yield from _of_value(typed, option, value, plugins)


def _takes_any_text(option: Option) -> bool:
    return option.takes != "nothing" and option.type == "text" and (option.choices is None or _open(option.choices))


def _open(choices: Choices, plugins: bool = False) -> bool:
    return choices.others == "any" or (choices.others == "plugin" and plugins)


def _dotted(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return value


def _size(text: str) -> object:
    return re.fullmatch(_SIZE, text.strip()) or int(text)


_NUMBERS: dict[str, tuple[Callable[[str], object], str]] = {
    "int": (int, "a whole number"),
    "float": (float, "a number"),
    "size": (_size, "a whole number or a size such as 32k"),
    "size-or-auto": (
        lambda text: text.strip().lower() == "auto" or _size(text),
        "a whole number, a size such as 32k, or auto",
    ),
}


def _of_value(typed: _Typed, option: Option, value: str, plugins: bool) -> Iterator[Mistake]:
    if option.optional and value in ("", "None"):
        return
    if option.type in ("json", "config") or (option.type == "json-or-text" and value.lstrip().startswith("{")):
        yield from _of_json(typed, option, value, plugins)
        return
    if option.type in _NUMBERS:
        read, wanted = _NUMBERS[option.type]
        try:
            number = read(value)
        except ValueError:
            yield typed.wrong(f"needs {wanted} after {typed.word}, and got {_shown([value])}", _listed(option.choices))
            return
        value = str(number) if option.type == "int" else value
    choices, passing = option.choices, data.load("flag_changes")["also_taken"].get(typed.name)
    if choices and _lacks(choices, value, plugins) and not (passing and re.search(passing, value.lower())):
        yield typed.wrong(f"does not know {typed.word} {_shown([value])}", _advice(choices, value), _shown([value]))


def _of_json(typed: _Typed, option: Option, text: str, plugins: bool) -> Iterator[Mistake]:
    sized = option.type == "config"
    try:  # a size gives way to as many digits, so that an error's position holds
        value = json.loads(_STRING_OR_SIZE.sub(lambda met: met[1] or "1" * len(met[0]), text) if sized else text)
    except json.JSONDecodeError as error:
        what = f"cannot read the value of {typed.word}, which is not valid JSON ({error}): {_shown([text])}"
        yield Mistake(typed.flag, "json", what, _json_advice(text, error))
        return
    if isinstance(value, dict):
        yield from _of_keys(typed, option, value, plugins)
    elif sized or (option.keys and value is not None):
        fix = "-O3 sets the level of optimization." if typed.name == "compilation-config" else ""
        yield typed.wrong(f"needs a JSON object after {typed.word}, and got {_shown([text])}", fix)


def _json_advice(text: str, error: json.JSONDecodeError) -> str:
    if text.lstrip().startswith("{{"):
        return "Its braces are doubled, as a recipe's template has them. Write { for {{ and } for }}."
    return json_advice(text, error)


def _of_keys(typed: _Typed, option: Option, mapping: dict[str, Any], plugins: bool) -> Iterator[Mistake]:
    for key, value in mapping.items() if option.keys else ():
        name = key.replace("-", "_") if option.type == "json" else key  # as --speculative-config takes them
        choices = option.key_choices.get(name)
        if name not in option.keys:
            keys = Choices([each for each in option.keys if not each.startswith("_")])
            yield typed.wrong(f"does not know the key {_shown([key])} in {typed.word}", _advice(keys, key), name)
        elif choices and isinstance(value, str) and _lacks(choices, value, plugins):
            what = f"does not know {key} {_shown([value])} in {typed.word}"
            yield typed.wrong(what, _advice(choices, value), f"{name} {_shown([value])}")


def _lacks(choices: Choices, value: str, plugins: bool) -> bool:
    return not _open(choices, plugins) and choices.folded(value) not in choices.names


def _advice(choices: Choices, value: str) -> str:
    near = None if value.isdigit() else _nearest(value, choices.names, 0.65)
    return f"Did you mean {near}?" if near else _listed(choices)


def _listed(choices: Choices | None) -> str:
    if choices is None or len(choices.names) > _MOST_LISTED:
        return ""
    return f"It takes {_either(sorted(choices.names, key=lambda name: name.zfill(9) if name.isdigit() else name))}."


def _nearest(text: str, names: Collection[str], cutoff: float) -> str | None:
    plain = {name.lower().replace("_", "-"): name for name in names}
    near = difflib.get_close_matches(text.lower().replace("_", "-"), plain, 1, cutoff)
    return plain[near[0]] if near else None


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _shown(values: list[str]) -> str:
    text = " ".join(value or "''" for value in values)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _unknown(wheel: Wheel, given: Flags) -> list[str]:
    return [mistake.unknown for mistake in mistakes(given, wheel) if mistake.unknown]


def lacks(wheel: Wheel, given: Flags) -> Iterator[tuple[str, str]]:
    """Yield each flag, key or value that a release does not know and a locked one does, with that one's version."""
    for what in _unknown(wheel, given):
        for other in catalog.locked():
            # A release that lacks a flag lacks its values too.
            if not any(f"{what} ".startswith(f"{absent} ") for absent in _unknown(other, given)):
                yield what, other.version
