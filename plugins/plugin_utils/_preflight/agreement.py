"""What must be the same on all nodes, and what must not."""

from __future__ import annotations

from ...module_utils._core.findings import Finding
from ...module_utils._models.model import Source
from .._core.context import Context
from .._settings.settings import parse

_FOR_EACH_NODE = ("spark_download_env", "spark_cuda_home")


def check_settings(ctx: Context) -> None:
    defaults = vars(parse({}))
    for host in ctx.followers:
        own = ctx.node_settings[host]
        for name, default in defaults.items():
            value, leaders = getattr(own, name), getattr(ctx.settings, name)
            if name.startswith("spark_") and name not in _FOR_EACH_NODE and value not in (default, leaders):
                evidence = f"{name} is {_shown(value)} here and {_shown(leaders)} on the leader."
                ctx.report(Finding("setting-differs", "error", evidence, "Set it once, under [all:vars].", host))
        if host in ctx.facts and own.layout != ctx.layout:
            evidence = "The account or the folders differ from the leader's, and every rank needs the same paths."
            ctx.report(Finding("setting-differs", "error", evidence, "Set them once, under [all:vars].", host))


def _shown(value: object) -> str:
    return repr(value.key if isinstance(value, Source) else "auto" if value is None else value)


def check_machines(ctx: Context) -> None:
    first_name: dict[str, str] = {}
    for host, facts in ctx.facts.items():
        twin = first_name.setdefault(facts.system.identity, host)
        if twin != host:
            evidence = f"This is the same machine as {twin}."
            ctx.report(
                Finding("node-duplicate", "error", evidence, "Name each Spark once, and check ansible_host.", host)
            )
