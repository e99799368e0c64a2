"""The bonds and bridges that have rails among their members, as they run and as netplan's files define them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._rdma.interfaces import Interface
from . import netplan


@dataclass(frozen=True)
class Bond:
    """A bond or bridge with the rails among its members. `file` is empty for one that is live."""

    name: str
    rails: list[str]
    file: str = ""


def live(interfaces: Iterable[Interface], rails: Collection[str]) -> Iterator[Bond]:
    """Yield the running bonds. A ConnectX card merges bonded ports' RDMA devices, so a bond can itself be a rail."""
    members: dict[str, list[str]] = {}
    for one in interfaces:
        if one.master and (one.name in rails or one.master in rails):
            members.setdefault(one.master, []).append(one.name)
    return (Bond(name, own) for name, own in members.items())


def defined(networks: Mapping[str, Mapping[str, Any]], rails: Mapping[str, str]) -> Iterator[Bond]:
    """Yield the bonds that netplan's files define.

    `rails` has each one's MAC address. A member is named by its definition, which may be in another file.
    """
    ethernets = [pair for network in networks.values() for pair in netplan.definitions(network, "ethernets").items()]
    for path, network in networks.items():
        for name, bond in {**netplan.definitions(network, "bonds"), **netplan.definitions(network, "bridges")}.items():
            members = bond.get("interfaces") or []
            own = [
                rail
                for rail, mac in rails.items()
                if rail == name
                or rail in members
                or any(member in members and netplan.matches(member, one, rail, mac) for member, one in ethernets)
            ]
            if own:
                yield Bond(name, own, path)
