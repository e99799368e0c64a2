"""Values that Ansible has cut short, because it splits `-e NAME=VALUE` at each space outside quotes."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterable, Iterator

from ansible.parsing.splitter import split_args

from ...module_utils._core.redact import redact
from .._core import specs
from .settings import Problem

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
_NEEDS_NO_ESCAPE = re.compile(r"[\w ,./:=@%+~<>*{}\[\]-]*")


def cut_off(options: Iterable[str]) -> Iterator[Problem]:
    """Yield a problem for each of our variables whose value did not arrive whole. `options` has the text of each -e."""
    for option in options:
        if option.startswith(("@", "{", "[")):  # a file, or YAML
            continue
        for first, *rest in _assignments(option):
            name, equals, kept = first.partition("=")
            name = name.removesuffix(":")
            if name in specs.options() and (rest or not equals):
                whole = " ".join([kept, *rest]).strip()
                yield _problem(name, whole if equals else whole.removeprefix("=").strip())


def _assignments(option: str) -> list[list[str]]:
    """Return the words in groups, each from the name of one variable up to the next."""
    groups: list[list[str]] = []
    for word in filter(None, map(str.strip, split_args(option))):
        if not groups or _ASSIGNMENT.match(word) or word.removesuffix(":") in specs.options():
            groups.append([])
        groups[-1].append(word)
    return groups


def _problem(name: str, value: str) -> Problem:
    is_secret = specs.options()[name].get("no_log") or name == "vllm_serve_tls" or redact(value, ()) != value
    if is_secret or not value:
        option = f"\"{name}='...'\""
    elif not _NEEDS_NO_ESCAPE.fullmatch(value):
        option = shlex.quote(json.dumps({name: value}))
    else:
        option = f"\"{name}='{value}'\"" if " " in value else shlex.quote(f"{name}={value}")
    said = f"-e does not give {name} its whole value: Ansible takes NAME=VALUE, and drops what follows a space."
    return Problem(name, f"{said} Write: -e {option}", "")
