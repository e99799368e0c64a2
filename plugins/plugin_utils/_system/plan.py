"""What each node lacks of the ground that the roles stand on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...module_utils._host.facts import PROFILE, SystemFacts
from ...module_utils._host.gpu import CLOCK_UNIT
from ...module_utils._schema.deployment import Setup
from .._core.context import Context
from .._monitoring import caps
from . import checks, environment, packages


@dataclass
class SystemNode:
    packages: list[str]
    needs_account: bool
    needs_runtime: bool
    needs_toolkit: bool
    cuda_home: str
    download_env: dict[str, str]
    profile: str  # empty where the node has it already
    clock_mhz: int  # 0 for no cap
    changes_clock: bool


@dataclass
class SystemPlan:
    nodes: dict[str, SystemNode]
    toolkit: str = packages.TOOLKIT
    profile_path: str = PROFILE
    clock_unit: str = CLOCK_UNIT


def plan(ctx: Context) -> SystemPlan:
    return SystemPlan({host: _node(ctx, host, facts.system) for host, facts in ctx.facts.items()})


def _node(ctx: Context, host: str, system: SystemFacts) -> SystemNode:
    settings = ctx.node_settings[host]
    install = settings.cuda_env_install_toolkit and "cuda_env" in ctx.selected and not system.nvcc
    findings = [
        *checks.platform(system, settings),
        *checks.driver(system, settings),
        *checks.toolkit(system, settings, install),
        *checks.likeness(system, ctx.facts.get(ctx.leader, ctx.facts[host]).system),
        *(checks.headers(system) if ctx.selected == {"doctor"} else ()),  # a role would install them
    ]
    for finding in findings:
        ctx.report(replace(finding, host=host))
    profile, clock = environment.profile(settings.spark_cuda_home), settings.spark_gpu_clock_mhz or 0
    return SystemNode(
        packages=system.missing_packages,
        needs_account=not system.account,
        needs_runtime=not system.is_prepared,
        needs_toolkit=install,
        cuda_home=settings.spark_cuda_home,
        download_env=settings.spark_download_env,
        profile="" if system.profile == profile else profile,
        clock_mhz=clock,
        changes_clock=clock != system.clock_cap_mhz if clock else system.has_clock_unit,
    )


def check_memory(ctx: Context, setups: Sequence[Setup]) -> None:
    # No closed program would make room there.
    overfull = {one.host for one in ctx.findings if (one.id, one.severity) == ("node-overfull", "error")}
    for host, facts in ctx.facts.items():
        needed = 0 if host in overfull else sum(one.needed_bytes for one in setups if one.host == host)
        for finding in checks.memory(facts.system, needed and needed + caps.memory(ctx, host)):
            ctx.report(replace(finding, host=host))
