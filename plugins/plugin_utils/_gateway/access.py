"""The named keys and the certificate that the gateway is to have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...module_utils._deploy.secrets import Access
from ...module_utils._host.facts import SystemFacts
from .._serve.keys import new_key
from .._settings.gateway_readers import Tls, has_tls
from .._settings.settings import Settings
from . import certificates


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


def server_names(hosts: Sequence[str], address: str, system: SystemFacts, settings: Settings) -> ServerNames:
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
    """A key stays as long as its name does. `in_client` stands in for nodes that have all lost theirs."""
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
