"""The model families of families.yml, which explains their fields, and the ways to look them up."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal

from . import data
from .releases import TOOLS

GENERATION_PROMPT, THINK_TOKENS = "generation-prompt", "think-tokens"


@dataclass(frozen=True)
class Mark:
    """A sign in a chat template of how its model writes tool calls or thoughts."""

    pattern: str
    in_prompt: bool = False
    token: str = ""


@dataclass(frozen=True)
class ModelType:
    defaults: dict[str, Any] = field(default_factory=dict)
    cache: Literal["", "state", "both", "compressed", "unknown"] = ""
    draft_shares_cache: bool = False
    unchunked_media: bool = False
    video_frames: int = 0
    frame_tokens: int = 0


@dataclass(frozen=True)
class Preset:
    models: list[str]
    flags: dict[str, Any]
    pins_family: bool = False


@dataclass(frozen=True)
class Speeds:
    graphs: dict[int, float] = field(default_factory=dict)
    eager: dict[int, float] = field(default_factory=dict)
    note: str = ""


@dataclass(frozen=True)
class Speedup:
    name: str
    flags: dict[str, Any]
    sources: list[str]
    since: str = ""
    shown_right: list[str] | None = None
    architectures: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    mtp_prefix: str = ""
    unless: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Family:
    name: str
    architectures: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    patterns: dict[str, Mark] = field(default_factory=dict)
    usual: bool | list[str] = False
    tools: str | list[str] = ""
    tools_if: list[str] = field(default_factory=list)
    reasoning: str | list[str] = ""
    reasoning_if: list[str] = field(default_factory=list)
    reasoning_since: str = ""
    own_template: bool = False
    package: str = ""
    flags: dict[str, Any] = field(default_factory=dict)
    model_types: dict[str, ModelType] = field(default_factory=dict)
    attention_sinks: list[str] = field(default_factory=list)
    calls_flash_attention: list[str] = field(default_factory=list)
    presets: list[Preset] = field(default_factory=list)
    speeds: dict[str, Speeds] = field(default_factory=dict)
    speedups: list[Speedup] = field(default_factory=list)

    def parsers(self, flag: str) -> list[str]:
        """Return the values for a parser's flag, best first."""
        names = self.tools if flag == TOOLS else self.reasoning
        return names if isinstance(names, list) else names.split()


def _marks(entry: dict[str, Any]) -> dict[str, Mark]:
    return {name: Mark(one) if isinstance(one, str) else Mark(**one) for name, one in entry.get("patterns", {}).items()}


def _family(entry: dict[str, Any]) -> Family:
    """Build one from its entry. The codec would pass over a misspelt field, and this raises."""
    parts: dict[str, Any] = {
        "patterns": _marks(entry),
        "model_types": {name: ModelType(**one) for name, one in entry.get("model_types", {}).items()},
        "presets": [Preset(**one) for one in entry.get("presets", [])],
        "speeds": {name: Speeds(**one) for name, one in entry.get("speeds", {}).items()},
        "speedups": [Speedup(**one) for one in entry.get("speedups", [])],
    }
    return Family(**{**entry, **parts})


@cache
def all_families() -> list[Family]:
    return [_family(entry) for entry in data.load("families")["families"]]


def with_parsers() -> list[Family]:
    return [family for family in all_families() if family.tools or family.reasoning]


@cache
def all_marks() -> dict[str, Mark]:
    own = {name: mark for family in all_families() for name, mark in family.patterns.items()}
    return {**_marks(data.load("families")), **own}


def marks_in(template: str, added_tokens: Collection[str] | None = None) -> set[str]:
    """Return the names of a chat template's marks. `added_tokens` is None if the tokenizer's settings list none."""
    text = re.sub(r"\{#.*?(#\}|\Z)", "", template, flags=re.DOTALL)
    prompt = text.rpartition("add_generation_prompt")[2] if "add_generation_prompt" in text else ""
    found = {THINK_TOKENS} if {"<think>", "</think>"}.issubset(added_tokens or ()) else set()
    for name, mark in all_marks().items():
        lacks_token = mark.token and added_tokens is not None and mark.token not in added_tokens
        if not lacks_token and re.search(mark.pattern, prompt if mark.in_prompt else text, re.DOTALL):
            found.add(name)
    return found


@cache
def model_type(name: str) -> ModelType:
    """Return what config.json leaves unsaid for this model_type, which for most is nothing."""
    return next((family.model_types[name] for family in all_families() if name in family.model_types), ModelType())


def field_aliases(name: str) -> list[str]:
    return list(data.load("families")["aliases"].get(name, ()))


def unknown_fields() -> list[str]:
    return list(data.load("families")["unknown_fields"])


def has_attention_sinks(architecture: str) -> bool:
    return any(architecture in family.attention_sinks for family in all_families())


def calls_flash_attention(architecture: str) -> bool:
    return any(architecture in family.calls_flash_attention for family in all_families())


def _is_named(model: str, *patterns: str) -> bool:
    name = model.rpartition("/")[2].lower()
    return any(fnmatchcase(name, pattern.lower()) for pattern in patterns)


def _preset(model: str) -> tuple[dict[str, Any], Family | None]:
    """Return the flags of the model's preset, and the family that it pins."""
    for family in all_families():
        for preset in family.presets:
            if _is_named(model, *preset.models):
                return preset.flags, family if preset.pins_family else None
    return {}, None


def preset_flags(model: str) -> dict[str, Any]:
    return _preset(model)[0]


def pinned_family(model: str) -> Family | None:
    return _preset(model)[1]


def speedups_for(model: str, architecture: str) -> list[Speedup]:
    every = (speedup for family in all_families() for speedup in family.speedups)
    return [one for one in every if architecture in one.architectures or _is_named(model, *one.models)]


def published_speed(model: str, nodes: int, eager: bool) -> tuple[float | None, str]:
    """Return tokens a second and a remark. A figure with CUDA graphs says nothing of eager mode, which is slower."""
    every = (item for family in all_families() for item in family.speeds.items())
    speeds = next((one for name, one in every if _is_named(model, name)), Speeds())
    if not eager and nodes in speeds.graphs:
        return float(speeds.graphs[nodes]), speeds.note
    if nodes in speeds.eager:
        return float(speeds.eager[nodes]), "in eager mode"
    return None, ""
