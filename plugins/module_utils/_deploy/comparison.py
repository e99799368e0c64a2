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
    """Return a set-up as --diff shows it, without its secrets."""
    if not setup:
        return ""
    variables = "".join(f"{name}={value}\n" for name, value in sorted(setup.env.items()))
    command = shlex.join(["vllm", "serve", *setup.arguments]).replace(" --", "\n  --")
    text = f"release {setup.release}, executor {setup.executor.value}, port {setup.api_port}\n{variables}{command}\n"
    return redact(text, secrets_in(setup.env))


def differences(old: Setup, new: Setup) -> Iterator[str]:
    """Yield one line for each difference, the weightiest first."""
    before, after = _outline(old), _outline(new)
    secrets = [*secrets_in(old.env), *secrets_in(new.env)]

    def shown(name: str, value: str | None) -> str:
        text = "unset" if value is None else MASK if is_secret_name(name) else " ".join(redact(value, secrets).split())
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."

    for name in {**after, **before}:
        if before.get(name) != after.get(name):
            yield f"{name}: {shown(name, before.get(name))} -> {shown(name, after.get(name))}"
    if old.services_digest != new.services_digest:
        yield "the collection's code on the nodes"


def is_upgrade(old: Setup, new: Setup) -> bool:
    """Return whether they differ by the version of the collection, and by nothing that the owner has asked for."""
    is_other_version = (old.runtime, old.planner_digest) != (new.runtime, new.planner_digest)
    if not is_other_version or (old.hosts, old.model_folders) != (new.hosts, new.model_folders):
        return False
    if old.fingerprints and old.fingerprints == new.fingerprints:
        return True
    # Another version can also take other fingerprints of the same settings. Format 1 has none, and fewer variables.
    env = new.env if old.fingerprints else {name: new.env.get(name, value) for name, value in old.env.items()}
    return (old.release, old.executor, old.arguments, old.env) == (new.release, new.executor, new.arguments, env)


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
