"""What must be the same on all nodes, and what must not."""

from __future__ import annotations

from ...module_utils._core.findings import Finding
from .._core.context import Context

_FOR_EACH_NODE = (
    *("spark_download_env", "spark_cuda_home", "spark_gpu_clock_mhz", "cuda_env_install_toolkit"),
    *("cx7_netplan_addresses", "vllm_build_apt_packages", "vllm_build_keep"),
    *("model_sync_search_dirs", "model_sync_verify", "vllm_serve_env"),
)


def check_settings(ctx: Context) -> None:
    """Report what a follower has of its own, where only the leader's value counts."""
    for host in ctx.followers:
        own = ctx.node_settings[host]
        for name, digest in own.digests.items():
            if name not in _FOR_EACH_NODE and digest != ctx.settings.digests.get(name):
                evidence = f"{name} has another value here than on the leader, and only the leader's counts."
                ctx.report(Finding("setting-differs", "error", evidence, "Set it once, under [all:vars].", host))
        if host in ctx.facts and own.layout != ctx.layout:
            evidence = "The account or the folders differ from the leader's, and every rank needs the same paths."
            ctx.report(Finding("setting-differs", "error", evidence, "Set them once, under [all:vars].", host))


def check_machines(ctx: Context) -> None:
    first_name: dict[str, str] = {}
    for host, facts in ctx.facts.items():
        twin = first_name.setdefault(facts.system.identity, host)
        if twin != host:
            evidence = f"This is the same machine as {twin}."
            ctx.report(
                Finding("node-duplicate", "error", evidence, "Name each Spark once, and check ansible_host.", host)
            )
