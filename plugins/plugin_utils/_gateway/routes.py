"""Where the gateway runs, and which back ends it has while deployments change and afterwards."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...module_utils._core.errors import SparkError
from ...module_utils._schema.deployment import DEFAULT, LOOPBACK, Policy
from ...module_utils._schema.gateway import Backend, Gateway
from .._core.context import Context
from .._serve import keys
from .._serve.switches import Target
from .._settings.gateway_readers import has_tls
from . import networks

Targets = Mapping[str, Target]


@dataclass(frozen=True)
class GatewayPlan:
    """`during` also leads to the set-ups that failed switches go back to. `others` are hosts whose gateway stops.

    `is_port_held`: a server from before the gateway has its port until it is switched.
    """

    host: str
    during: Gateway
    final: Gateway
    backend_port: int
    others: list[str] = field(default_factory=list)
    is_port_held: bool = False


def planned(ctx: Context, targets: Targets, fallbacks: Targets, policy: Policy, during: Policy) -> GatewayPlan:
    settings, own_networks = ctx.settings, networks.public(ctx.facts[ctx.leader].system.networks)
    final = Gateway(
        host=settings.vllm_serve_host,
        port=settings.vllm_serve_port,
        backends=[],
        has_tls=has_tls(settings.vllm_serve_tls),
        require_key=policy.require_key,
        open_metrics=policy.open_metrics,
        allowed_origins=settings.vllm_serve_allowed_origins,
        own_networks=own_networks if settings.vllm_serve_tls == "unset" else None,
    )
    meanwhile = replace(final, require_key=during.require_key, open_metrics=during.open_metrics)
    return _plan(ctx, ctx.leader, meanwhile, final, targets, fallbacks)


def stored(ctx: Context, targets: Targets, fallbacks: Targets) -> GatewayPlan | None:
    """The gateway that these set-ups were planned for, with the rules now in force. None before there is one."""
    if not (hosts := {target.gateway for target in targets.values()} - {""}):
        return None
    host, *more = hosts
    record = ctx.facts[host].serve.gateway.record if host in ctx.facts else None
    if more or not record:
        raise SparkError(
            f"These set-ups need the gateway as it was on {' and '.join(sorted(hosts))}, so nothing was changed. "
            "Run site.yml without tags."
        )
    # An earlier leader's record may be from before HTTPS or a key was asked for.
    latest = ctx.facts.get(keys.last_leader(ctx), ctx.facts[host]).serve.gateway.record or record
    record = replace(latest, host=record.host, port=record.port)
    return _plan(ctx, host, record, record, targets, fallbacks)


def _plan(ctx: Context, host: str, during: Gateway, final: Gateway, targets: Targets, back: Targets) -> GatewayPlan:
    port = ctx.settings.vllm_serve_backend_port

    def backends(listed: Targets) -> list[Backend]:
        return [found for name, target in listed.items() if (found := _backend(host, name, target, port))]

    new, old = backends(targets), backends(back)
    holders = [one for one in ctx.facts[host].system.listeners if one.port == final.port and one.ours]
    return GatewayPlan(
        host=host,
        during=replace(during, backends=[*new, *(one for one in old if one not in new)]),
        final=replace(final, backends=new),
        backend_port=port,
        others=[other for other, facts in ctx.facts.items() if other != host and facts.serve.gateway.is_on],
        is_port_held=any(one.name != "haproxy" for one in holders),
    )


def _backend(host: str, name: str, target: Target, backend_port: int) -> Backend | None:
    """None where the gateway on this host has no way to it."""
    address, port = target.api_host, target.api_port
    if not target.gateway and name == DEFAULT:  # the gateway's first start moves it
        address, port = LOOPBACK, backend_port
    if address == LOOPBACK and target.leader != host:
        return None
    return Backend(name, address, port, target.names, target.task, target.max_model_len)
