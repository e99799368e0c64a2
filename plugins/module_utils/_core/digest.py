"""A name for some inputs."""

from __future__ import annotations

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    """Return a hash of the parts. It must never change: releases, set-ups and model folders are named by it."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
