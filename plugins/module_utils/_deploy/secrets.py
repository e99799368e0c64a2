"""The cluster's API key and Ray's token. Every node has both, so that any of them can lead."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from .._core import files
from .._core.layout import Layout

NAMES = KEY, TOKEN = "api-key", "ray-token"
# A key travels in a header.
SHAPE = re.compile(r"[!-~]{1,512}")


@dataclass(frozen=True)
class Secrets:
    """An empty one is absent or damaged."""

    key: str = field(default="", repr=False)
    token: str = field(default="", repr=False)


def path(layout: Layout, name: str) -> Path:
    return Path(layout.config_dir, name)


def load(layout: Layout) -> Secrets:
    texts = (files.read(path(layout, name)).strip() for name in NAMES)
    return Secrets(*(text if SHAPE.fullmatch(text) else "" for text in texts))


def save(layout: Layout, wanted: Secrets, *, check_mode: bool = False) -> bool:
    """An empty one is left as it is."""
    given = {name: value for name, value in ((KEY, wanted.key), (TOKEN, wanted.token)) if value}
    changed = [
        files.write(path(layout, name), value, mode=0o400, owner=layout.user, check_mode=check_mode)
        for name, value in given.items()
    ]
    return any(changed)


def fingerprint(secret: str) -> str:
    """Enough to tell whether two nodes have the same. Short, so that it confirms no guess of a weak key."""
    return hashlib.sha256(secret.encode()).hexdigest()[:6] if secret else ""
