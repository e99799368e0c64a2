"""What the leader stores for the gateway: HAProxy's configuration, and the two units."""

from __future__ import annotations

import hashlib
import ipaddress
import re
from collections.abc import Mapping

from ...module_utils._core.digest import digest
from ...module_utils._core.errors import SparkError
from ...module_utils._core.layout import Layout
from ...module_utils._deploy.gateway import GATEWAY, Contents, router_unit
from ...module_utils._deploy.gateway_files import HAPROXY, GatewayFiles
from ...module_utils._deploy.gateway_key import backend_key
from ...module_utils._deploy.units import FOLDER
from ...module_utils._runtime.guard import NO_KEY, WRONG_KEY
from ...module_utils._schema import gateway as schema
from ...module_utils._schema.gateway import Gateway
from .._core.templates import render
from .networks import PRIVATE

_NOT_PRIVATE = (
    "Without HTTPS, this server answers only private addresses and its own networks. "
    "Its owner can set vllm_serve_tls to auto, or to off for plain HTTP from anywhere."
)


def build(gateway: Gateway, layout: Layout, *, keys: Mapping[str, str], token: str, certificate: str) -> Contents:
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
    edition = digest(render("haproxy.cfg.j2", edition="", **variables), certificate)[:16]
    units = {
        GATEWAY: render("gateway.service.j2", layout=layout, paths=paths, haproxy=HAPROXY),
        router: _router_text(layout, router),
    }
    return Contents(units, gateway, render("haproxy.cfg.j2", edition=edition, **variables), certificate)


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
