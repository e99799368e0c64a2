"""vLLM's command line: read in any of the forms that owners give it, and kept as typed. Nothing is expanded or run."""

from __future__ import annotations

import json
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, Literal

from ...module_utils._core import command_line
from ...module_utils._core.errors import SparkError
from .._knowledge import data
from .values import VariableNames

_QUOTED = r"""('[^']*'|"(?:\\.|[^"\\])*")"""
# A comment, a no-break space, and a line's continuation, also where pasting has made one line of them all.
_BLANK = re.compile(rf"{_QUOTED}|(?<!\S)#[^\n]*|\u00a0|\\[ \t]*(?:\r?\n|$)|\\[ \t]+(?=[-#])|(\\.)", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.ASCII | re.DOTALL)
_OPERATOR = re.compile(r"[|&;]{1,2}|[12&]?>.*")
_LEAD_INS = ("$", "env", "exec", "export", "nohup", "sudo", "uv", "run", "&&")
_PROGRAMS = re.compile(r"(\S*/)?vllm serve|\S*python[\d.]* -m vllm\.entrypoints\.\S*api_server")
_HARMLESS_END = re.compile(r"( ?(2>&1|[12&]?>>? ?\S+|\| tee( -a)? \S+|[&;]))*")


@dataclass(frozen=True)
class Command:
    """A `vllm serve` line: the variables before it, its model if that comes first, and all that follows."""

    words: list[str]
    model: str = ""
    env: dict[str, str] = field(default_factory=dict)


def split_words(line: str, what: str) -> list[str]:
    try:
        return shlex.split(_BLANK.sub(lambda match: match[1] or match[2] or " ", line))
    except ValueError as error:
        raise SparkError(f"{what} cannot be split into words ({error}). Quote it as for a shell.") from None


def serve_command(words: list[str], what: str) -> Command | None:
    """Return the command, or None unless the words start vLLM's server. Where its output goes is left out."""
    before = list(takewhile(lambda word: word in _LEAD_INS or _ASSIGNMENT.fullmatch(word), words))
    start = len(before)
    length = next((count for count in (2, 3) if _PROGRAMS.fullmatch(" ".join(words[start : start + count]))), 0)
    if not length:
        return None
    own = list(takewhile(lambda word: not _OPERATOR.fullmatch(word), words[start + length :]))
    if not _HARMLESS_END.fullmatch(after := " ".join(words[start + length + len(own) :])):
        raise SparkError(f"{what} goes on with {after[:60]!r}. No shell runs it, so keep `vllm serve` alone.")
    env = dict(word.split("=", 1) for word in before if "=" in word)
    return Command(own[1:], own[0], env) if own and not own[0].startswith("-") else Command(own, "", env)


_FLAT_ARGS = VariableNames()["args"]
_FLAG_AND_VALUE = re.compile(r"(--?[A-Za-z][^\s=]*)\s+(.*)", re.DOTALL)
_SHORTEST_ABBREVIATION = 10
# vLLM takes speculative decoding as one mapping, or as a flag for each of three keys.
SPECULATIVE = ("speculative-config", "spec-method", "spec-model", "spec-tokens")
# The layers of a command line, in rising order. The plan's flags follow from the sizing.
Origin = Literal["plan", "release", "family", "recipe", "tuned", "owner"]


@dataclass(frozen=True)
class Flag:
    """One flag. `words` go to vLLM. `name` is the flag's usual spelling, and `keys` the path of a dotted one.

    `content` is that of a file from the controller, which the nodes are to have at `value`.
    """

    name: str
    words: tuple[str, ...]
    keys: tuple[str, ...] = ()
    value: str | None = None
    on: bool = True
    origin: Origin = "plan"
    content: str | None = None

    @property
    def values(self) -> list[str]:
        return [] if self.value is None else [self.value, *self.words[1 if "=" in self.words[0] else 2 :]]


@dataclass(frozen=True)
class Flags:
    """A command line. `variables` says where its owner changes it, so that a message about it names the right one."""

    flags: tuple[Flag, ...] = ()
    variables: VariableNames = field(default_factory=VariableNames)

    @property
    def setting(self) -> str:
        return self.variables["args"]

    def removal(self, name: str) -> str:
        """Return what the owner is to remove, and where, to be rid of a flag."""
        if self.origin(name) == "recipe":
            return f"the recipe's flag with {name}: null in {self.setting}"
        return f"--{name} from {self.setting}"

    def __contains__(self, name: str) -> bool:
        return any(flag.name == name for flag in self.flags)

    def words(self) -> list[str]:
        return [word for flag in self.flags for word in flag.words]

    def over(self, defaults: Flags) -> Flags:
        """Return these flags, after the defaults that they do not replace."""
        kept = (flag for flag in defaults.flags if flag.name not in self)
        return Flags((*kept, *self.flags), self.variables if self.variables.entry else defaults.variables)

    def amending(self, defaults: Flags) -> Flags:
        """Return the same as `over`, except that --flag.key changes only that key of a default's mapping."""
        whole = {flag.name for flag in self.flags if not flag.keys}
        names = dict.fromkeys(flag.name for flag in self.flags if flag.name in defaults and flag.name not in whole)
        both = {name: merged(defaults.mapping(name), self.mapping(name)) for name in names}
        return parse(both, "owner").over(self).over(defaults)

    def without(self, names: Iterable[str]) -> Flags:
        unwanted = set(names)
        return replace(self, flags=tuple(flag for flag in self.flags if flag.name not in unwanted))

    def origin(self, name: str) -> Origin:
        return next((flag.origin for flag in self.flags if flag.name == name), "plan")

    def files(self) -> dict[str, str]:
        """Return the content of each path that the nodes must have."""
        return {flag.value: flag.content for flag in self.flags if flag.value and flag.content is not None}

    def value(self, name: str) -> str | None:
        """Return a flag's value. The last one counts, as in vLLM."""
        flag = next((flag for flag in reversed(self.flags) if flag.name == name and flag.words), None)
        if flag and flag.value is None:
            raise SparkError(f"{self.setting} has {flag.words[0]} without a value. Give it one.")
        return flag.value if flag else None

    def switch(self, name: str, default: bool = False) -> bool:
        return next((flag.on for flag in reversed(self.flags) if flag.name == name and flag.words), default)

    def mapping(self, name: str) -> dict[str, Any]:
        """Return a flag's JSON value, whether given whole or as --flag.key value.

        As in vLLM, keys replace a whole one.
        """
        found: dict[str, Any] = {}
        own = [flag for flag in self.flags if flag.name == name and flag.value is not None]
        for flag in [flag for flag in own if flag.keys] or own[-1:]:
            value = _loads(flag.value or "")
            for key in reversed(flag.keys):
                value = {key: value}
            found = merged(found, value) if isinstance(value, dict) else found
        return found


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = {key for key, value in over.items() if isinstance(value, Mapping) and isinstance(base.get(key), Mapping)}
    return {**base, **over, **{key: merged(base[key], over[key]) for key in both}}


def parse(given: Any, origin: Origin = "plan", setting: str = _FLAT_ARGS) -> Flags:
    """Return the flags in a mapping of flag to value, a list of words, or a command line."""
    found = items_or_words(given, setting)
    if isinstance(found, list):
        return from_words(found, origin, setting)
    items = (flag for key, value in found.items() for flag in _from_item(str(key).strip(), value, setting))
    return Flags(tuple(replace(flag, origin=origin) for flag in items))


def items_or_words(given: Any, setting: str) -> Mapping[str, Any] | list[str]:
    if isinstance(given, str) and given.lstrip().startswith(("{", "[")):
        given = _json(given, setting)
    if isinstance(given, Mapping):
        return given
    if isinstance(given, str):
        return split_words(given, setting)
    if isinstance(given, (list, tuple)):
        return [word for item in given for word in _item_words(item, setting)]
    raise SparkError(f"{setting} is {given!r}. It must be a mapping of flag to value, a list, or a command line.")


def among(flag: Flag, names: Iterable[str]) -> str:
    """Return the one of these that a flag stands for, also cut short, as vLLM would take it. Empty for none."""
    name = "disable-log-stats" if flag.name.startswith("enable-log-s") and not flag.on else flag.name
    return min((full for full in names if full.startswith(name)), key=len, default="")


def check_json(flag: Flag, where: str) -> None:
    value, what = flag.value or "", f"The value of {''.join(flag.words[:1]).partition('=')[0]} in {where}"
    if flag.keys or flag.name == "chat-template" or not value.startswith("{"):
        return
    if re.match(r'\{\{\s*"', value):
        raise SparkError(
            f"{what} has doubled braces, which only a recipe's file needs: {value[:80]}. Make them single."
        )
    if not re.match(r"\{[{%#]", value):  # Jinja
        _json(value, what)


def _loads(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise SparkError(f"{what} is not valid JSON ({error}): {text[:80]}. {json_advice(text, error)}") from None


def json_advice(text: str, error: json.JSONDecodeError) -> str:
    if not (met := text[error.pos : error.pos + 1]).isascii():
        return f"It has a {unicodedata.name(met, ascii(met)).lower()} there, as text from a web page may. Retype it."
    return "In a command line, put JSON in single quotes, as in a shell. In YAML, write it as a mapping."


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _item_words(item: Any, setting: str) -> list[str]:
    """Return a list's item as one word, unless it holds a flag and its value, as a pasted command's line does."""
    pair = _FLAG_AND_VALUE.fullmatch(item.strip()) if isinstance(item, str) else None
    if not pair:
        is_program = isinstance(item, str) and item.lstrip().startswith("vllm serve")
        return split_words(item, setting) if is_program else [_text(item)]
    return [pair[1], pair[2]] if pair[2].startswith(("{", "[")) else split_words(item, setting)


def _from_item(key: str, value: Any, setting: str) -> list[Flag]:
    word = key if key.startswith("-") else f"--{key}"
    if "=" in word or not command_line.is_flag(word):
        raise SparkError(f"{setting} has the key {key[:80]!r}. A key is one flag, such as max-num-seqs.")
    flag = _flag([word])
    if isinstance(value, str) and value.lower() in ("true", "false", "yes", "no") and not flag.keys:
        value = value.lower() in ("true", "yes")
    if value is None or (value is False and flag.name in data.load("flags")["on_only"]):
        return [Flag(flag.name, ())]
    if isinstance(value, bool) and not flag.keys:
        return [flag if value else _flag([f"--no-{flag.name}" if flag.on else f"--{flag.name}"])]
    if isinstance(value, list) and not flag.keys and flag.name not in data.load("flags")["json_lists"]:
        items = [_text(item) for item in value]
        return (
            [_flag([word, item]) for item in items]
            if flag.name in data.load("flags")["repeated"]
            else [_flag([word, *items])]
        )
    return [_flag([word, _text(value)])]


def from_words(words: list[str], origin: Origin, setting: str = _FLAT_ARGS) -> Flags:
    leading, groups = command_line.split(words)
    if leading:
        raise SparkError(
            f"{setting} has {leading[0][:80]!r} first, which is not a flag. "
            "Give a line that starts with `vllm serve`, or only flags, such as --max-num-seqs 8."
        )
    return Flags(tuple(replace(_flag(group), origin=origin) for group in groups))


def _flag(words: list[str]) -> Flag:
    head, equals, attached = words[0].partition("=")
    spelt, *keys = head.split(".")
    name = spelt.removeprefix("--").replace("_", "-")
    on = not name.startswith("no-")
    name = name.removeprefix("no-")
    if name in data.load("flags")["opposites"]:
        name, on = data.load("flags")["opposites"][name], not on
    if re.fullmatch(r"-[nr]\d+|-q\w+", name) and not equals:  # one letter can have its value attached
        name, equals, attached = name[:2], "=", spelt[2:]
    name = data.load("flags")["aliases"].get(name, name)
    longer = [full for full in data.load("flags")["shortened"] if full.startswith(name)]
    if len(longer) == 1 and len(name) >= _SHORTEST_ABBREVIATION:
        name = longer[0]
    value = attached if equals else next(iter(words[1:]), None)
    return Flag(name, tuple(words), tuple(keys), value, on)
