"""The named keys and the certificate that the gateway is to have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from ...module_utils._deploy.secrets import Access
from ...module_utils._host.facts import SystemFacts
from .._serve.keys import new_key
from .._settings.gateway_readers import Tls, has_tls
from . import certificates


def server_names(host: str, address: str, system: SystemFacts, listens_on: str) -> list[str]:
    """All that clients may call the leader. `address` is the one that Ansible takes."""
    plain = host.partition(".")[0]
    own = [] if listens_on in ("0.0.0.0", "::") else [listens_on]
    names = [system.management.address, *own, address, host, f"{plain}.local", "localhost", "127.0.0.1"]
    return list(dict.fromkeys(filter(None, names)))


def named_keys(held: Access, names: Sequence[str], in_client: Callable[[str], str]) -> dict[str, str]:
    """A key stays as long as its name does. `in_client` stands in for nodes that have all lost theirs."""
    return {name: held.keys.get(name) or in_client(name) or new_key() for name in names}


def with_tls(held: Access, keys: dict[str, str], tls: Tls, names: list[str], folder: Path) -> Access:
    """The CA outlasts a change of mode, so that clients that trust it go on doing so."""
    if not has_tls(tls.mode):
        return Access(keys, held.authority, held.certificate)
    if tls.mode == "given":
        return Access(keys, held.authority, certificates.of_owner(tls.cert, tls.key, folder))
    authority = held.authority or certificates.new_authority()
    suits = held.certificate and certificates.suits(held.certificate, authority, names)
    return Access(keys, authority, held.certificate if suits else certificates.issue(authority, names))
