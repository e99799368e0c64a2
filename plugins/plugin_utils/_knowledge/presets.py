"""What is known about particular models: their flags, and the speeds that owners report."""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from . import data


@cache
def known() -> dict[str, Any]:
    return dict(data.load("presets"))


def matches(model: str, pattern: str) -> bool:
    return fnmatchcase(model.rpartition("/")[2].lower(), pattern.lower())


def _of(model: str) -> dict[str, Any]:
    return next((each for each in known()["presets"] if any(matches(model, name) for name in each["models"])), {})


def flags(model: str) -> dict[str, Any]:
    return dict(_of(model).get("flags", {}))


def family(model: str) -> str:
    return str(_of(model).get("family", ""))


def published(model: str, nodes: int, eager: bool) -> tuple[float | None, str]:
    """Tokens a second and a remark. A figure with CUDA graphs says nothing of eager mode, which is slower."""
    speeds: dict[str, Any] = next((each for name, each in known()["published"].items() if matches(model, name)), {})
    if not eager and nodes in speeds.get("graphs", {}):
        return float(speeds["graphs"][nodes]), speeds.get("note", "")
    if nodes in speeds.get("eager", {}):
        return float(speeds["eager"][nodes]), "in eager mode"
    return None, ""
