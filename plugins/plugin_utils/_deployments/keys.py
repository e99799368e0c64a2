"""The cluster's keys, token and certificate. They outlast a failed change, and a change of leader."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...module_utils._deploy.secrets import Access, Secrets, fingerprint
from ...module_utils._host.host import SystemFacts
from ...module_utils._ops.deployment_facts import ServingFacts
from .._cluster.cluster import Cluster
from .._config.gateway_readers import Tls, has_tls
from .._config.settings import ClusterSettings
from . import certificates


@dataclass(frozen=True)
class Keys:
    """The cluster's secrets. `current` holds while a switch lasts, and `wanted` once it has ended well."""

    current: Secrets
    wanted: Secrets


def last_leader(cluster: Cluster) -> str:
    """Return the host whose gateway clients have used last, even if it did not answer, or "" before there was one.

    Its keys are the newest, since only it can have a key revoked without the other nodes.
    """
    nodes = {host: facts.serve for host, facts in cluster.facts.items()}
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


def _by_precedence(cluster: Cluster) -> dict[str, ServingFacts]:
    gateways = [host for host, facts in cluster.facts.items() if facts.serve.gateway.is_on]
    return {
        host: cluster.facts[host].serve
        for host in (last_leader(cluster), *gateways, *cluster.hosts)
        if host in cluster.facts
    }


def holders(cluster: Cluster) -> list[str]:
    """Return the hosts to read the secrets from. Clients have the key of the node that last led."""
    nodes = _by_precedence(cluster)
    with_key = [host for host, node in nodes.items() if node.key]
    with_token = [host for host, node in nodes.items() if node.token]
    with_access = [host for host, node in nodes.items() if node.access]
    return list(dict.fromkeys([*with_key[:1], *with_token[:1], *with_access[:1], cluster.leader]))


def in_force(cluster: Cluster) -> ServingFacts:
    """Return the cluster's keys and certificates as the holders show them, and nothing else of the facts."""
    nodes = _by_precedence(cluster).values()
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
    """Return the secrets. `clients` is the key in the env file, which stands in if all nodes have lost theirs."""
    key = next((one.key for one in held if one.key), clients or given or new_key())
    token = next((one.token for one in held if one.token), secrets.token_hex(32))
    access = next((one.access for one in held if one.access), None)
    return Keys(Secrets(key, token, access), Secrets(given or (new_key() if rotate else key), token, access))


@dataclass(frozen=True)
class ServerNames:
    """What clients call the leader. A CA that cannot vouch for all of `needed` is replaced.

    `usual` go into the certificate where the CA allows, since none is worth making every client trust a new one.
    `spare` are the followers' names, which a new CA allows for the day that one of them leads.
    """

    needed: list[str]
    usual: list[str]
    spare: list[str]

    def fit(self, authority: str) -> bool:
        """Return whether there is a CA, and it can stay."""
        return bool(authority) and not self.beyond(authority)

    def beyond(self, authority: str) -> list[str]:
        """Return the needed names that this CA cannot vouch for."""
        return [name for name in self.needed if not certificates.can_vouch(authority, name)]

    def under(self, authority: str) -> list[str]:
        """Return the names of a certificate from this CA."""
        return [name for name in dict.fromkeys(self.needed + self.usual) if certificates.can_vouch(authority, name)]

    def left_out(self, authority: str) -> list[str]:
        return [name for name in self.usual if not certificates.can_vouch(authority, name)]

    def are_in(self, certificate: str, authority: str) -> bool:
        """Return whether the certificate has every name that this CA can give it."""
        return all(
            certificates.is_for(certificate, name)
            for name in self.under(authority)
            if certificates.is_certifiable(name)
        )

    def new_authority(self) -> str:
        return certificates.new_authority([*self.needed, *self.usual, *self.spare])


def server_names(hosts: Sequence[str], address: str, system: SystemFacts, settings: ClusterSettings) -> ServerNames:
    """Return the names of the first host. `address` is the one that Ansible takes."""
    leader, *followers = hosts
    listens_on, managed = settings.vllm_serve_host, system.management.address
    own = managed if listens_on in ("0.0.0.0", "::") else listens_on
    usual = [managed, own, address, leader, f"{leader.partition('.')[0]}.local", "localhost", "127.0.0.1"]
    return ServerNames(
        needed=settings.vllm_serve_hostnames or [own],
        usual=list(dict.fromkeys(filter(None, usual))),
        spare=[host for host in followers if certificates.is_private_label(host)],
    )


def named_keys(held: Access, names: Sequence[str], in_client: Callable[[str], str]) -> dict[str, str]:
    """Return a key for each name, the same while it stays. `in_client` stands in if all nodes have lost theirs."""
    return {name: held.keys.get(name) or in_client(name) or new_key() for name in names}


def with_tls(held: Access, tls: Tls, names: ServerNames, folder: Path) -> Access:
    """Return `held` with the certificate of this mode. The CA outlasts a change of mode, since clients trust it."""
    if not has_tls(tls.mode):
        return held
    if tls.mode == "given":
        return replace(held, certificate=certificates.of_owner(tls.cert, tls.key, folder))
    authority = held.authority if names.fit(held.authority) else names.new_authority()
    if certificates.suits(held.certificate, authority, covered := names.under(authority)):
        return held
    return replace(held, authority=authority, certificate=certificates.issue(authority, covered))


def until_success(held: Access, wanted: Access) -> Access:
    """Return what is in force while the models switch. A run that fails must not leave clients with an unknown CA."""
    return replace(held, keys=wanted.keys) if held.certificate and wanted.authority != held.authority else wanted
