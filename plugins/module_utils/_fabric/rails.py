"""The ConnectX netdevs of a node, grouped by the QSFP port that they share."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._core import proc
from .._rdma.interfaces import read_interfaces
from .._rdma.links import read_links


@dataclass(frozen=True)
class NetdevState:
    mac: str = ""
    enabled: bool = False
    carrier: bool = False
    mtu: int = 0
    ipv4: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Link(NetdevState):
    """One rail, with its RDMA device and its QSFP port."""

    device: str
    netdev: str
    port: int


def read_states() -> dict[str, NetdevState]:
    return {one.name: NetdevState(one.mac, one.enabled, one.running, one.mtu, [*one.ipv4]) for one in read_interfaces()}


def _pci_address(netdev: str) -> str:
    name = os.path.basename(os.path.realpath(f"/sys/class/net/{netdev}/device"))
    return name if re.fullmatch(r"[0-9a-f:]+\.\d", name) else ""


def port_of(netdev: str, pci_address: str) -> int:
    """Return a rail's QSFP port. Its rails share their PCI function, which a predictable name also tells."""
    function = re.search(r"\.(\d)$", pci_address) or re.search(r"s\d+f(\d)", netdev)
    return int(function[1]) if function else 0


def read_rails(states: Mapping[str, NetdevState]) -> list[Link]:
    """Return the rails by port, and within a port the rail in PCI domain 0 first."""
    devices = {link.netdev: link.device for link in read_links() if link.netdev in states}
    slots = {netdev: _pci_address(netdev) for netdev in devices}
    order = sorted(devices, key=lambda name: (port_of(name, slots[name]), slots[name], len(name), name))
    return [
        Link(device=devices[name], netdev=name, port=port_of(name, slots[name]), **vars(states[name])) for name in order
    ]


def carriers() -> list[str]:
    return [rail.netdev for rail in read_rails(read_states()) if rail.carrier]


def switch(netdev: str, on: bool) -> None:
    proc.run(["ip", "link", "set", "dev", netdev, "up" if on else "down"])
