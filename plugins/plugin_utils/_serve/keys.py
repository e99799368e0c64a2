"""The key and the token belong to the cluster: they outlast a failed change, and a change of leader."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ...module_utils._deploy.secrets import Secrets, fingerprint
from ...module_utils._ops.deployment_facts import ServingFacts
from .._core.context import Context


@dataclass(frozen=True)
class Keys:
    """`current` holds while a switch lasts, and `wanted` once it has ended well."""

    current: Secrets
    wanted: Secrets


def last_leader(ctx: Context) -> str:
    """Return the host whose gateway clients have used last, even if it did not answer, or "" before there was one.

    Its keys are the newest, since only it can have a key revoked without the other nodes.
    """
    nodes = {host: facts.serve for host, facts in ctx.facts.items()}
    gateways = [host for host, node in nodes.items() if node.gateway.is_on]
    # A node that joins from another cluster has another token, and a history that does not count.
    kin = {host: node for host, node in nodes.items() if not gateways or node.token == nodes[gateways[0]].token}
    served = [
        ((own.slots.served_at, own.vllm.enabled), good.gateway or good.hosts[0])
        for node in kin.values()
        for own in node.deployments.values()
        if (good := own.setups.get(own.slots.good))
    ]
    if served:
        return max(served, key=lambda pair: pair[0])[1]
    return next(iter([*gateways, *(host for host, node in nodes.items() if node.gateway.record)]), "")


def _by_precedence(ctx: Context) -> dict[str, ServingFacts]:
    gateways = [host for host, facts in ctx.facts.items() if facts.serve.gateway.is_on]
    return {host: ctx.facts[host].serve for host in (last_leader(ctx), *gateways, *ctx.hosts) if host in ctx.facts}


def holders(ctx: Context) -> list[str]:
    """The hosts to read them from. Clients have the key of the node that last led, whatever others have stored."""
    nodes = _by_precedence(ctx)
    with_key = [host for host, node in nodes.items() if node.key]
    with_token = [host for host, node in nodes.items() if node.token]
    with_access = [host for host, node in nodes.items() if node.access]
    return list(dict.fromkeys([*with_key[:1], *with_token[:1], *with_access[:1], ctx.leader]))


def in_force(ctx: Context) -> ServingFacts:
    """Return the cluster's keys and certificates as the holders show them, and nothing else of the facts."""
    nodes = _by_precedence(ctx).values()
    holder = next((node for node in nodes if node.access), ServingFacts())
    key = next((node.key for node in nodes if node.key), "")
    return ServingFacts(key=key, key_names=holder.key_names, public=holder.public)


def without(held: Secrets, revoked: Collection[str]) -> Secrets:
    """Return a node's secrets without the keys that have these fingerprints."""
    key = "" if fingerprint(held.key) in revoked else held.key
    if not held.access:
        return replace(held, key=key)
    named = {name: one for name, one in held.access.keys.items() if fingerprint(one) not in revoked}
    return replace(held, key=key, access=replace(held.access, keys=named))


def new_key() -> str:
    return f"sk-{secrets.token_urlsafe(32)}"


def choose(held: Sequence[Secrets], *, given: str, rotate: bool, clients: str) -> Keys:
    """`clients` is the key in the client's settings, which stands in if all nodes have lost theirs."""
    key = next((one.key for one in held if one.key), clients or given or new_key())
    token = next((one.token for one in held if one.token), secrets.token_hex(32))
    access = next((one.access for one in held if one.access), None)
    return Keys(Secrets(key, token, access), Secrets(given or (new_key() if rotate else key), token, access))
