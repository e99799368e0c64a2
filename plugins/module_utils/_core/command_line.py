"""The words of a `vllm serve` command line, grouped by flag."""

from __future__ import annotations

import re
from collections.abc import Iterable

_FLAG = re.compile(r"--?[A-Za-z][^\s=]*(=.*)?", re.DOTALL)


def is_flag(word: str) -> bool:
    """Return whether a word is a flag, with or without `=VALUE`. A negative number or a text with spaces is not."""
    return bool(_FLAG.fullmatch(word))


def split(words: Iterable[str]) -> tuple[list[str], list[list[str]]]:
    """Return the words before the first flag, and each flag's word together with those that follow it."""
    groups: list[list[str]] = [[]]
    for word in words:
        if is_flag(word):
            groups.append([])
        groups[-1].append(word)
    return groups[0], groups[1:]


def values(words: Iterable[str]) -> dict[str, str]:
    """Return each flag's values as one text, which is empty for a switch. Words before the first flag are under "".

    vLLM takes `_` for `-` in a flag's name, but not in the keys after a dot.
    """
    leading, groups = split(words)
    found = {"": leading} if leading else {}
    for first, *others in groups:
        flag, _, attached = first.partition("=")
        name, dot, keys = flag.partition(".")
        found.setdefault(name.replace("_", "-") + dot + keys, []).extend([attached, *others] if attached else others)
    return {name: " ".join(each) for name, each in found.items()}
