"""Reads the YAML files in this folder. Each explains its fields at its top."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from .._core.resources import load_yaml

FOLDER = Path(__file__).parent


@cache
def load(name: str) -> Any:
    """Return the content of NAME.yml. Callers share it, and must not change it."""
    return load_yaml(FOLDER / f"{name}.yml")
