"""What is known of vLLM's releases beside their wheels: build profiles, architectures and parsers."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core import versions
from ...module_utils._releases.probe_models import candidates
from . import catalog, data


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


def build_facts() -> Any:
    """Return profiles.yml."""
    return data.load("profiles")


def profiles() -> dict[str, Profile]:
    """Return the build profiles. One that names no version compiles the newest locked one, if it is asked to."""
    newest = {"version": catalog.default().version}
    return {name: Profile(**{**newest, **entry}) for name, entry in build_facts()["profiles"].items()}


def series(version: str) -> Series:
    reached = [
        entry for entry in build_facts()["series"] if versions.numbers(entry["since"]) <= versions.numbers(version)
    ]
    return Series(**reached[-1])


REASONING, TOOLS = "reasoning-parser", "tool-call-parser"


def parser_names(flag: str, version: str) -> set[str] | None:
    """Return a release's parsers for this flag, or None if it is older than all that are known.

    A release between two known ones gets those that both have.
    """
    listed = {
        **{versions.numbers(old): set(each[flag].split()) for old, each in data.load("parsers")["releases"].items()},
        **{versions.numbers(wheel.version): set(wheel.choices[flag]) for wheel in catalog.wheels().values()},
    }
    have = versions.numbers(version) or max(listed)  # a build of unknown version is taken for a recent one
    before = max((each for each in listed if each <= have), default=None)
    if before is None:
        return None
    after = min((each for each in listed if each[:2] >= have[:2]), default=before)
    return listed[before] & listed[after]


Version = tuple[int, ...]


def version(text: str) -> Version:
    """Return the numbers of a version, or () for a build whose version is not known."""
    match = re.match(r"v?(\d+(?:\.\d+){1,2})", text)
    return tuple(map(int, match[1].split("."))) if match else ()


def is_generative(architecture: str) -> bool:
    """Return whether any known release lists the architecture as one that generates."""
    return _old_step(architecture) is not None or any(
        architecture in wheel.architectures for wheel in catalog.wheels().values()
    )


def is_listed(architecture: str) -> bool:
    """Return whether any known release lists the architecture, for any task."""
    wheels = catalog.wheels().values()
    return any(map(is_generative, candidates(architecture))) or any(wheel.loads(architecture) for wheel in wheels)


def _old_step(architecture: str) -> dict[str, str] | None:
    return next(
        (step for step in data.load("architectures")["added"] if architecture in step["architectures"].split()), None
    )


def advice(wanted: str) -> str:
    """Return how to get a vLLM that has what this version has."""
    if catalog.lock(wanted):
        return "Unset vllm_build_profile, vllm_build_version and vllm_build_ref. The plan then takes one that has it."
    return f"Set vllm_build_version={wanted}."


def obstacle(architecture: str, release: str) -> tuple[str, str] | None:
    """Return why this release cannot load the architecture, and the fix. None if it can, or if that is in doubt."""
    if not (have := version(release)):
        return None
    having = [wheel.version for wheel in catalog.wheels().values() if wheel.loads(architecture)]
    best = next(filter(catalog.lock, having), next(iter(having), ""))
    too_old = f"vLLM {release} is too old for {architecture}"
    for last, architectures in data.load("architectures")["removed_after"].items():
        if have[:2] > version(last)[:2] and architecture in architectures.split():
            return f"vLLM dropped {architecture} after {last}, and the release is {release}", f"Use {last} or earlier."
    if wheel := catalog.nearest(release):
        if not having or wheel.loads(architecture):
            return None
        if version(having[0]) < have:
            return f"vLLM dropped {architecture} after {having[0]}, and the release is {release}", advice(best)
        return (too_old, advice(best)) if version(wheel.version)[:2] == have[:2] else None
    if step := _old_step(architecture):
        before = version(step.get("absent_up_to", ""))
        return (too_old, advice(best or step["present_in"])) if before and have[: len(before)] <= before else None
    return (too_old, advice(best)) if is_generative(architecture) else None
