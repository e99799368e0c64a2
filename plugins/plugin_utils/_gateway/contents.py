"""What the leader stores for the gateway: HAProxy's configuration, and the two units."""

from __future__ import annotations

import hashlib
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...module_utils._core.digest import digest
from ...module_utils._core.errors import SparkError
from ...module_utils._core.layout import Layout
from ...module_utils._deploy.gateway import GATEWAY, ROUTER, Contents
from ...module_utils._deploy.gateway_files import HAPROXY, GatewayFiles
from ...module_utils._deploy.gateway_key import backend_key
from ...module_utils._runtime.guard import NO_KEY, WRONG_KEY
from ...module_utils._schema import gateway as schema
from ...module_utils._schema.gateway import Backend, Gateway
from .._core.templates import render


@dataclass(frozen=True)
class _Pool:
    """Replicas. `names` are in hex, and `servers` go by their names in HAProxy's log."""

    id: str
    names: list[str]
    ready_path: str
    servers: dict[str, Backend]


def build(gateway: Gateway, layout: Layout, *, keys: Mapping[str, str], token: str, certificate: str) -> Contents:
    """`keys` go by their names. `certificate` is a chain and its key as PEM, or empty."""
    if gateway.has_tls != bool(certificate):
        raise ValueError("A gateway has a certificate exactly if it has TLS.")
    paths = GatewayFiles(layout)
    variables = {
        "gateway": gateway,
        "paths": paths,
        "schema": schema,
        "host": _address(gateway.host),
        "keys": {_word(name): hashlib.sha256(key.encode()).hexdigest() for name, key in sorted(keys.items()) if key},
        "backend_key": backend_key(token),
        "origins": [_hex(origin) for origin in gateway.allowed_origins],
        "pools": _pools(gateway.backends),
        "no_key": NO_KEY,
        "wrong_key": WRONG_KEY,
    }
    edition = digest(render("haproxy.cfg.j2", edition="", **variables), certificate)[:16]
    router = layout.command("_runtime.router", str(paths.record), str(paths.router_socket))
    units = {
        GATEWAY: render("gateway.service.j2", layout=layout, paths=paths, haproxy=HAPROXY, router=ROUTER),
        ROUTER: render("router.service.j2", layout=layout, paths=paths, command=router),
    }
    return Contents(units, gateway, render("haproxy.cfg.j2", edition=edition, **variables), certificate)


def _pools(backends: list[Backend]) -> list[_Pool]:
    pools: dict[str, _Pool] = {}
    for backend in backends:
        path, name = schema.ready_path(backend.names), _word(backend.deployment)
        names = [_hex(model) for model in backend.names if model]
        pool = pools.setdefault(path, _Pool(f"pool{len(pools) + 1}", names, path, {}))
        server = replace(backend, address=_address(backend.address))
        if all((other.address, other.port) != (server.address, server.port) for other in pool.servers.values()):
            pool.servers[f"{name}:{len(pool.servers) + 1}"] = server
    return list(pools.values())


def _hex(text: str) -> str:
    return text.encode().hex().upper()


def _word(name: str) -> str:
    """Only such names stand in the configuration as they are."""
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        raise SparkError(f"{name[:40]!r} cannot name a key or a deployment. Use letters, digits, _, . and -.")
    return name


def _address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(ipaddress.ip_address(text).packed))
    except ValueError:
        raise SparkError(f"The gateway needs an IP address, and {text[:60]!r} is none.") from None
