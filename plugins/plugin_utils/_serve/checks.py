"""Findings about what would keep a deployment from starting on its nodes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding, Severity
from ...module_utils._schema.deployment import DEFAULT, Executor, Setup
from .._core.context import Context
from .switches import History

_LAST_PORT = 65535


def check_ports(ctx: Context, setups: Iterable[Setup]) -> None:
    wanted = [(ctx.settings.vllm_serve_port, "vllm_serve_port", [ctx.leader], "start")]
    if ctx.settings.spark_monitoring:
        for name, hosts in (("spark_monitoring_port", [ctx.leader]), ("spark_monitoring_exporter_port", ctx.hosts)):
            wanted.append((getattr(ctx.settings, name), name, hosts, "vllm_serve"))
    for setup in setups:
        leader, ray, cluster = setup.hosts[:1], setup.ray_port, setup.cluster_port
        wanted += [(setup.api_port + step, "vllm_serve_backend_port", leader, "start") for step in (0, 1)]
        if setup.executor is not Executor.SINGLE:
            wanted.append((cluster, "vllm_serve_cluster_port", leader, "start"))
        if setup.executor is Executor.NATIVE:
            wanted.append((cluster + 1, "vllm_serve_cluster_port", leader, "start"))
        if setup.executor is Executor.RAY:
            wanted += [(ray, "ray_cluster_port", leader, "ray"), (ray + 1, "ray_cluster_port", setup.hosts, "ray")]
    first: dict[int, str] = {}
    for port, name, hosts, stage in wanted:
        if port > _LAST_PORT:
            raise SparkError(f"With all deployments, {name} comes to port {port}. Set a lower one.")
        if first.setdefault(port, name) != name:
            raise SparkError(f"{first[port]} and {name} both come to port {port}. Change one.")
        for host in hosts:
            if other := next(
                (one for one in ctx.facts[host].system.listeners if one.port == port and not one.ours), None
            ):
                evidence = f"Port {port} is taken by {other.name or 'another program'} (pid {other.pid})."
                fix = f"Stop it with: {other.stop}\nOr set {name}." if other.stop else f"Set {name}."
                ctx.report(Finding("port-in-use", "error", evidence, fix, host, tuple(dict.fromkeys(["start", stage]))))


def check_nodes(ctx: Context, name: str) -> None:
    """A run mends damaged settings by itself. A full disk must not cost a server that still runs."""
    for host, facts in ctx.facts.items():
        for problem in facts.serve.of(name).problems:
            if problem.id == "disk-full":
                ctx.report(replace(problem, host=host, blocks=("start", "ray", "restart", "rollback")))
            else:
                severity: Severity = "error" if ctx.selected == {"doctor"} else "warning"
                ctx.report(replace(problem, host=host, severity=severity, blocks=("vllm_serve",)))


def check_history(ctx: Context, history: History, setup: Setup) -> None:
    """Say what this set-up takes over from those before it."""
    blocks = ("vllm_serve",)
    if history.good and (gone := [host for host in history.good.hosts if host not in ctx.hosts]):
        evidence = (
            f"{', '.join(gone)} served here and is no longer in the inventory. It keeps the key, and its services."
        )
        fix = "To clear it, run --tags uninstall with an inventory that names it alone."
        ctx.report(Finding("node-removed", "warning", evidence, fix, blocks=blocks))
    alike = [one for one in history.served if (one.release, one.model) == (setup.release, setup.model)]
    source = min(alike, key=lambda one: one.id != setup.id, default=None)
    for choice in (
        choice for choice in setup.safer_choices if source and choice.name in [c.name for c in source.safer]
    ):
        evidence = f"vLLM runs {choice.description}, since a first start of this model failed otherwise."
        field, name = ("args", choice.flag) if choice.flag else ("env", ", ".join(choice.env))
        where = f"vllm_serve_{field}" if setup.entry == DEFAULT else f"the {field} of {setup.entry}"
        fix = f"To decide it yourself, name {name} in {where}. A new release tries afresh."
        ctx.report(Finding("safer-choice", "warning", evidence, fix, blocks=blocks))
