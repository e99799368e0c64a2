"""What each node lacks of the ground that the roles stand on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._system.look import PROFILE
from .._core import runtime
from .._core.context import Context
from . import checks, environment, packages


@dataclass
class SystemNode:
    packages: list[str]
    needs_account: bool
    needs_runtime: bool
    needs_toolkit: bool
    profile: str  # empty where the node has it already


@dataclass
class SystemPlan:
    nodes: dict[str, SystemNode]
    toolkit: str = packages.TOOLKIT
    profile_path: str = PROFILE


def plan(ctx: Context) -> SystemPlan:
    digest = runtime.digest()
    return SystemPlan({host: _node(ctx, host, facts["system"], digest) for host, facts in ctx.facts.items()})


def _node(ctx: Context, host: str, system: dict[str, Any], digest: str) -> SystemNode:
    settings = ctx.node_settings[host]
    install = settings["cuda_env_install_toolkit"] and "cuda_env" in ctx.selected and not system["nvcc"]
    findings = [
        *checks.platform(system, settings),
        *checks.driver(system, settings),
        *checks.toolkit(system, settings, install),
        *checks.likeness(system, ctx.facts.get(ctx.leader, ctx.facts[host])["system"]),
        *(checks.headers(system) if ctx.selected == {"doctor"} else ()),  # a role would install them
    ]
    for finding in findings:
        ctx.report(replace(finding, host=host))
    profile = environment.profile(settings["spark_cuda_home"])
    return SystemNode(
        packages=system["missing_packages"],
        needs_account=not system["account"],
        needs_runtime=system["runtime"] != digest or not (system["has_folders"] and system["is_spared_restarts"]),
        needs_toolkit=install,
        profile="" if system["profile"] == profile else profile,
    )


def check_memory(ctx: Context, needed: int) -> None:
    for host, facts in ctx.facts.items():
        for finding in checks.memory(facts["system"], needed):
            ctx.report(replace(finding, host=host))
