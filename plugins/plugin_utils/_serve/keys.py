"""The key and the token belong to the cluster: they outlast a failed change, and a change of leader."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._deploy.secrets import Secrets
from ...module_utils._schema.deployment import DEFAULT
from .._core.context import Context
from .switches import History


@dataclass(frozen=True)
class Keys:
    """`current` holds while a switch lasts, and `wanted` once it has ended well."""

    current: Secrets
    wanted: Secrets


def holders(ctx: Context) -> list[str]:
    """The hosts to read them from. Clients have the key of the node that last led, whatever others have stored."""
    good = History(ctx, DEFAULT).good
    gateways = [host for host, facts in ctx.facts.items() if facts.serve.gateway.is_on]
    led = [good.gateway or good.hosts[0]] if good else []
    hosts = [host for host in (*gateways, *led, *ctx.hosts) if host in ctx.facts]
    with_key = [host for host in hosts if ctx.facts[host].serve.key]
    with_token = [host for host in hosts if ctx.facts[host].serve.token]
    with_access = [host for host in hosts if ctx.facts[host].serve.access]
    return list(dict.fromkeys([*with_key[:1], *with_token[:1], *with_access[:1], ctx.leader]))


def new_key() -> str:
    return f"sk-{secrets.token_urlsafe(32)}"


def choose(held: Sequence[Secrets], *, given: str, rotate: bool, clients: str) -> Keys:
    """`clients` is the key in the client's settings, which stands in if all nodes have lost theirs."""
    key = next((one.key for one in held if one.key), clients or given or new_key())
    token = next((one.token for one in held if one.token), secrets.token_hex(32))
    access = next((one.access for one in held if one.access), None)
    return Keys(Secrets(key, token, access), Secrets(given or (new_key() if rotate else key), token, access))
