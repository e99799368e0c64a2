"""The knowledge in profiles.yml."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ...module_utils._core import versions
from .._core import specs
from . import catalog


@dataclass(frozen=True)
class Profile:
    version: str
    ray: str
    torch: str = ""
    overrides: list[str] = field(default_factory=list)
    resolve_before: str = ""


@dataclass(frozen=True)
class Series:
    since: str
    arch_list: str
    flags: dict[str, Any] = field(default_factory=dict)
    vision_flags: dict[str, Any] = field(default_factory=dict)
    fast_loader: str = ""


@cache
def known() -> dict[str, Any]:
    data: dict[str, Any] = specs.load_yaml(Path(__file__).with_name("profiles.yml"))
    return data


def profiles() -> dict[str, Profile]:
    """One that names no version compiles the newest locked one, if it is asked to compile."""
    newest = {"version": catalog.default().version}
    return {name: Profile(**{**newest, **entry}) for name, entry in known()["profiles"].items()}


def series(version: str) -> Series:
    reached = [entry for entry in known()["series"] if versions.numbers(entry["since"]) <= versions.numbers(version)]
    return Series(**reached[-1])
