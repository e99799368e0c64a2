"""Makes text safe to show and to share: without secrets, and without control characters."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

MASK = "[removed]"
SHORTEST = 4  # masking a shorter value would wreck the text, and give the value away by where it did
_NAME = r"(?:key|token|secret|password|passwd|credentials?)"
_SECRET_NAME = re.compile(rf"(?:^|[_-]){_NAME}$", re.IGNORECASE)
_VALUE = r"""(?:\[[^\]\n]*\]|"[^"\n]*"|'[^'\n]*'|[^\s,;&]+)"""
# In each, the group stays and the rest goes.
_SHAPES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        rf"""((?:[_-]{_NAME}|apikey|\bpassword)["']?[ ]?[=:][ ]?)(?!None\b){_VALUE}""",
        rf"((?<![\w-])(?:token|secret)=){_VALUE}",
        rf"(--(?:api[_-]key|hf[_-]token|redis[_-]password) +){_VALUE}",
        r"(\b(?:Bearer|Authorization: Basic) +)[\w.~+/=-]{6,}",
        r"(://)[^\s/@]{1,300}(?=@)",
        r"()\b(?:hf_[a-z0-9]{20,}|sk-[\w-]{16,}|gh[pous]_\w{20,}|github_pat_\w{20,}|nvapi-[\w-]{20,})",
    )
]


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def secrets_in(env: Mapping[str, Any]) -> list[str]:
    return [str(value) for name, value in env.items() if is_secret_name(str(name))]


def redact(text: str, secrets: Iterable[str]) -> str:
    """Mask the known secrets, and whatever else is shaped or named like one."""
    for secret in sorted({secret.strip() for secret in secrets}, key=len, reverse=True):
        if len(secret) >= SHORTEST:
            text = text.replace(secret, MASK)
    for shape in _SHAPES:
        text = shape.sub(rf"\1{MASK}", text)
    return text


def redact_all(value: Any, secrets: Iterable[str]) -> Any:
    """Return nested lists and mappings with each string redacted."""
    known = list(secrets)
    if isinstance(value, Mapping):
        return {name: redact_all(item, known) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [redact_all(item, known) for item in value]
    return redact(value, known) if isinstance(value, str) else value


def printable(text: str) -> str:
    """Return the text with every control character but newline and tab spelt out, as Python would write it."""
    if text.isprintable():
        return text
    return "".join(one if one.isprintable() or one in "\n\t" else ascii(one)[1:-1] for one in text)
