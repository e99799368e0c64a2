"""A set-up's flags and variables, fit for a report that its owner shares."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from .._core import command_line
from .._core.redact import MASK, is_secret_name, redact, secrets_in
from .._schema.deployment import Setup

_JSON_TEXT = re.compile(r'("([\w-]+)"\s*:\s*)"(?:[^"\\]|\\.)*"')
_CUT_SHORT = ("api-key", "hf-token")  # vLLM takes the start of a flag for the whole


def _is_secret(flag: str) -> bool:
    name = flag.lstrip("-").rpartition(".")[2].replace("_", "-")
    return is_secret_name(name) or any(full.startswith(name) for full in _CUT_SHORT)


def _masked(value: str, secrets: Sequence[str]) -> str:
    value = _JSON_TEXT.sub(lambda pair: f'{pair[1]}"{MASK}"' if is_secret_name(pair[2]) else pair[0], value)
    return redact(value, secrets)


def public_arguments(words: Iterable[str], secrets: Sequence[str]) -> list[str]:
    """Return the words with the values of secret flags, and whatever else looks secret, masked."""
    leading, groups = command_line.split(words)
    shown = [_masked(word, secrets) for word in leading]
    for group in groups:
        flag, equals, _ = group[0].partition("=")
        if _is_secret(flag):
            shown += [f"{flag}={MASK}" if equals else flag, *[MASK] * len(group[1:])]
        else:
            shown += [_masked(word, secrets) for word in group]
    return shown


def public_variables(setup: Setup, secrets: Sequence[str]) -> dict[str, str]:
    """Return vLLM's own variables, masked, and without those that differ from node to node."""
    known = [*secrets, *secrets_in(setup.env)]
    names = sorted(name for name in setup.env if name.startswith("VLLM_") and name not in setup.own_variables)
    return {name: MASK if is_secret_name(name) else _masked(setup.env[name], known) for name in names}
