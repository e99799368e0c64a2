"""What tells one set-up from another, without the secrets of either."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from .._core.redact import MASK, is_secret_name, redact, secrets_in
from .._schema.deployment import Setup

_FLAG = re.compile(r"--?[A-Za-z]")
_LONGEST_VALUE = 100


def describe(setup: Setup | None) -> str:
    """For --diff."""
    if not setup:
        return ""
    variables = "".join(f"{name}={value}\n" for name, value in sorted(setup.env.items()))
    command = shlex.join(["vllm", "serve", *setup.arguments]).replace(" --", "\n  --")
    text = f"release {setup.release}, executor {setup.executor.value}, port {setup.api_port}\n{variables}{command}\n"
    return redact(text, secrets_in(setup.env))


def differences(old: Setup, new: Setup) -> Iterator[str]:
    """One line each, the weightiest first."""
    before, after = _outline(old), _outline(new)
    secrets = [*secrets_in(old.env), *secrets_in(new.env)]

    def shown(name: str, value: str | None) -> str:
        text = "unset" if value is None else MASK if is_secret_name(name) else " ".join(redact(value, secrets).split())
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."

    for name in {**after, **before}:
        if before.get(name) != after.get(name):
            yield f"{name}: {shown(name, before.get(name))} -> {shown(name, after.get(name))}"
    if old.runtime != new.runtime:
        yield "the collection's code on the nodes"


def _outline(setup: Setup) -> dict[str, str]:
    words: dict[str, list[str]] = {}
    name = "model files"
    for word in setup.arguments:
        if _FLAG.match(word):
            name, _, word = word.partition("=")
        words.setdefault(name, []).extend(filter(None, [word]))
    return {
        "model": setup.model,
        "release": setup.release,
        "nodes": ", ".join(setup.hosts),
        "executor": setup.executor.value,
        "back end": f"{setup.api_host}:{setup.api_port}",
        **{name: " ".join(values) or "on" for name, values in words.items()},
        **dict(sorted(setup.env.items())),
    }
