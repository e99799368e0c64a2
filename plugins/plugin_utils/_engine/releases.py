"""Which vLLM releases can load which architectures, and which know a command line's flags."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ...module_utils._releases.probe_models import candidates
from .._build import catalog
from .._build.catalog import Wheel
from .._core.specs import load_yaml
from .._settings.flags import Flags
from . import arguments

Version = tuple[int, ...]


@cache
def known() -> dict[str, Any]:
    return dict(load_yaml(Path(__file__).with_name("architectures.yml")))


def version(text: str) -> Version:
    """Empty for a build whose version is not known."""
    match = re.match(r"v?(\d+(?:\.\d+){1,2})", text)
    return tuple(map(int, match[1].split("."))) if match else ()


def is_known(architecture: str) -> bool:
    """As one that generates."""
    return _old_step(architecture) is not None or any(
        architecture in wheel.architectures for wheel in catalog.wheels().values()
    )


def is_listed(architecture: str) -> bool:
    """For any task."""
    wheels = catalog.wheels().values()
    return any(map(is_known, candidates(architecture))) or any(wheel.loads(architecture) for wheel in wheels)


def _old_step(architecture: str) -> dict[str, str] | None:
    return next((step for step in known()["added"] if architecture in step["architectures"].split()), None)


def advice(wanted: str) -> str:
    """How to get a vLLM that has what this version has."""
    if catalog.lock(wanted):
        return "Unset vllm_build_profile, vllm_build_version and vllm_build_ref. The plan then takes one that has it."
    return f"Set vllm_build_version={wanted}."


def obstacle(architecture: str, release: str) -> tuple[str, str] | None:
    """Why this release cannot load the architecture, and the fix. Where that is in doubt, it may try."""
    if not (have := version(release)):
        return None
    having = [wheel.version for wheel in catalog.wheels().values() if wheel.loads(architecture)]
    best = next(filter(catalog.lock, having), next(iter(having), ""))
    too_old = f"vLLM {release} is too old for {architecture}"
    for last, architectures in known()["removed_after"].items():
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
    return (too_old, advice(best)) if is_known(architecture) else None


def _unknown(wheel: Wheel, given: Flags) -> list[str]:
    return [mistake.unknown for mistake in arguments.mistakes(given, wheel) if mistake.unknown]


def lacks(wheel: Wheel, given: Flags) -> Iterator[tuple[str, str]]:
    """Each flag, key or value that a release does not know and a locked one does, with the version of that one."""
    for what in _unknown(wheel, given):
        for other in catalog.locked():
            # A release that lacks a flag lacks its values too.
            if not any(f"{what} ".startswith(f"{absent} ") for absent in _unknown(other, given)):
                yield what, other.version
