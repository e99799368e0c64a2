"""What a run asks of each node, and what it has once the node has answered."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ...module_utils._core.findings import Finding
from ...module_utils._ops.facts import NodeFacts, Request
from .._build import plan as build
from .._core import selection
from .._models import plan as models
from .._settings.settings import Credentials, Settings
from .._system import packages


@dataclass(frozen=True)
class Look:
    """`asked` is what this run is known to hold, and `selected` what to plan for."""

    facts: NodeFacts | None
    settings: Settings
    asked: list[str]
    selected: list[str]
    needs_fabric: bool
    holds_lease: bool
    findings: list[Finding]


def request(
    settings: Settings, credentials: Credentials, selected: Collection[str], *, leader: bool, alone: bool
) -> Request:
    parts = selection.parts(selected)
    has_models = "models" in selected or ("model" in parts and settings.entries)
    return Request(
        brief=set(selected) <= set(selection.BRIEF),
        probe=bool({"status", "doctor"} & set(selected)),
        cuda_home=settings.spark_cuda_home,
        packages=packages.wanted(settings, selected, leader, alone),
        download_env=settings.spark_download_env,
        release=build.request(settings, leader) if "release" in parts else None,
        models=models.request(settings, credentials, leader) if has_models else None,
    )
