"""Where the gateway runs, its back ends while deployments change and afterwards, and the files that it is given."""

from __future__ import annotations

import hashlib
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...module_utils._core.errors import SparkError
from ...module_utils._core.layout import Layout
from ...module_utils._core.records import digest
from ...module_utils._deploy.gateway import GATEWAY, GatewayContents, router_unit
from ...module_utils._deploy.gateway_files import HAPROXY, GatewayFiles
from ...module_utils._deploy.secrets import backend_key
from ...module_utils._deploy.units import FOLDER
from ...module_utils._runtime.guard import NO_KEY, WRONG_KEY
from ...module_utils._schema import gateway as schema
from ...module_utils._schema.deployment import LOOPBACK, Policy, SetupSummary
from ...module_utils._schema.gateway import Backend, Gateway
from .._cluster.cluster import Cluster
from .._config.gateway_readers import has_tls
from .._core.resources import render
from . import certificates, keys
from .certificates import PRIVATE
from .setups import policy_of

Targets = Mapping[str, SetupSummary]


@dataclass(frozen=True)
class GatewayPlan:
    """The gateway through a rollout.

    `during` also leads to the set-ups that failed switches go back to. `others` are hosts whose gateway stops.
    `is_port_held`: a server from before the gateway has its port until it is switched.
    """

    host: str
    during: Gateway
    final: Gateway
    others: list[str] = field(default_factory=list)


def record_of(cluster: Cluster) -> Gateway:
    """Return the gateway that the inventory asks for, without its back ends."""
    settings, policy = cluster.settings, policy_of(cluster.settings)
    own_networks = certificates.public_networks(cluster.facts[cluster.leader].system.networks)
    return Gateway(
        host=settings.vllm_serve_host,
        port=settings.vllm_serve_port,
        backends=[],
        has_tls=has_tls(settings.vllm_serve_tls),
        require_key=policy.require_key,
        open_metrics=policy.open_metrics,
        allowed_origins=settings.vllm_serve_allowed_origins,
        own_networks=own_networks if settings.vllm_serve_tls == "unset" else None,
    )


def planned(cluster: Cluster, targets: Targets, fallbacks: Targets, during: Policy) -> GatewayPlan:
    final = record_of(cluster)
    meanwhile = replace(final, require_key=during.require_key, open_metrics=during.open_metrics)
    return _plan(cluster, cluster.leader, meanwhile, final, targets, fallbacks)


def stored(cluster: Cluster, targets: Targets, fallbacks: Targets) -> GatewayPlan:
    """Return the gateway that these set-ups were planned for, with the rules now in force."""
    host, *more = hosts = {target.gateway for target in targets.values()}
    record = cluster.facts[host].serve.gateway.record if host in cluster.facts else None
    if more or not record:
        raise SparkError(
            f"These set-ups need the gateway as it was on {' and '.join(sorted(hosts))}, so nothing was changed. "
            "Run site.yml without tags."
        )
    # An earlier leader's record may be from before HTTPS or a key was asked for.
    latest = cluster.facts.get(keys.last_leader(cluster), cluster.facts[host]).serve.gateway.record or record
    record = replace(latest, host=record.host, port=record.port)
    return _plan(cluster, host, record, record, targets, fallbacks)


def _plan(cluster: Cluster, host: str, during: Gateway, final: Gateway, targets: Targets, back: Targets) -> GatewayPlan:
    def backends(listed: Targets) -> list[Backend]:
        return [found for name, target in listed.items() if (found := _backend(host, name, target))]

    new, old = backends(targets), backends(back)
    return GatewayPlan(
        host=host,
        during=replace(during, backends=[*new, *(one for one in old if one not in new)]),
        final=replace(final, backends=new),
        others=[other for other, facts in cluster.facts.items() if other != host and facts.serve.gateway.is_on],
    )


def _backend(host: str, name: str, target: SetupSummary) -> Backend | None:
    """Return the back end of a set-up, or None where the gateway on this host has no way to it."""
    if target.api_host == LOOPBACK and target.leader != host:
        return None
    return Backend(name, target.api_host, target.api_port, target.names, target.task, target.max_model_len)


_NOT_PRIVATE = (
    "Without HTTPS, this server answers only private addresses and its own networks. "
    "Its owner can set vllm_serve_tls to auto, or to off for plain HTTP from anywhere."
)


def build(
    gateway: Gateway, layout: Layout, *, keys: Mapping[str, str], token: str, certificate: str
) -> GatewayContents:
    """Return the contents. `keys` go by their names, and `certificate` is a chain and its key as PEM, or empty."""
    if gateway.has_tls != bool(certificate):
        raise ValueError("A gateway has a certificate exactly if it has TLS.")
    paths, own = GatewayFiles(layout), gateway.own_networks
    router = router_unit(digest(_router_text(layout, router_unit("")))[:12])
    variables = {
        "gateway": gateway,
        "paths": paths,
        "router_socket": paths.router_socket(router),
        "schema": schema,
        "host": _address(gateway.host),
        "keys": {_word(name): hashlib.sha256(key.encode()).hexdigest() for name, key in sorted(keys.items()) if key},
        "backend_key": backend_key(token),
        "origins": [origin.encode().hex().upper() for origin in gateway.allowed_origins],
        "networks": [] if own is None else [*PRIVATE, *map(ipaddress.ip_network, own)],
        "no_key": NO_KEY,
        "wrong_key": WRONG_KEY,
        "not_private": _NOT_PRIVATE,
    }
    config_digest = digest(render("haproxy.cfg.j2", config_digest="", **variables), certificate)[:16]
    units = {
        GATEWAY: render("gateway.service.j2", layout=layout, paths=paths, haproxy=HAPROXY),
        router: _router_text(layout, router),
    }
    return GatewayContents(
        units, gateway, render("haproxy.cfg.j2", config_digest=config_digest, **variables), certificate
    )


def _router_text(layout: Layout, unit: str) -> str:
    paths = GatewayFiles(layout)
    socket = paths.router_socket(unit)
    command = layout.command("_router.server", str(paths.record), str(socket), str(FOLDER / unit))
    return render("router.service.j2", layout=layout, paths=paths, socket=socket, command=command, gateway=GATEWAY)


def _word(name: str) -> str:
    """Return a key's name if it can stand in the configuration as it is."""
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        raise SparkError(f"{name[:40]!r} cannot name a key. Use letters, digits, _, . and -.")
    return name


def _address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(ipaddress.ip_address(text).packed))
    except ValueError:
        raise SparkError(f"The gateway needs an IP address, and {text[:60]!r} is none.") from None
