"""A node's ConnectX netdevs by QSFP port, and their addresses now: 169.254 ones can change at any boot."""

from __future__ import annotations

import os
import re
import select
import socket
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from itertools import islice

from .._core import files, proc
from .._rdma.links import read_interfaces, read_links

_LINK_LOCAL = IPv4Network("169.254.0.0/16")
_CLOUD_METADATA = IPv4Address("169.254.169.254")
_ARP = 0x0806
_REQUEST, _REPLY = (struct.pack("!HHBBH", 1, 0x0800, 6, 4, operation) for operation in (1, 2))
_BURST = 256  # well under the peer's receive queue


@dataclass(frozen=True)
class NetdevState:
    mac: str = ""
    enabled: bool = False
    carrier: bool = False
    mtu: int = 0
    ipv4: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class RailState(NetdevState):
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


def read_rails(states: Mapping[str, NetdevState]) -> list[RailState]:
    """Return the rails by port, and within a port the rail in PCI domain 0 first."""
    devices = {link.netdev: link.device for link in read_links() if link.netdev in states}
    slots = {netdev: _pci_address(netdev) for netdev in devices}
    order = sorted(devices, key=lambda name: (port_of(name, slots[name]), slots[name], len(name), name))
    return [
        RailState(device=devices[name], netdev=name, port=port_of(name, slots[name]), **vars(states[name]))
        for name in order
    ]


def carriers() -> list[str]:
    return [rail.netdev for rail in read_rails(read_states()) if rail.carrier]


def switch(netdev: str, on: bool) -> None:
    proc.run(["ip", "link", "set", "dev", netdev, "up" if on else "down"])


def is_link_local(address: str) -> bool:
    return address.startswith("169.254.")


def pick_address(present: Iterable[str], fixed: str) -> str:
    """Return `fixed`, or without it a 169.254 address, if among the `present` ones, which have their prefix."""
    found = (text.partition("/")[0] for text in present)
    return next((address for address in found if address == fixed or (not fixed and is_link_local(address))), "")


def own_address(interface: str, fixed: str = "") -> str:
    """Return the interface's address, while it has that and a carrier. Otherwise nothing."""
    state = read_states().get(interface)
    return pick_address(state.ipv4, fixed) if state and state.carrier else ""


def peer_address(interface: str, mac: str) -> str:
    """Return the 169.254 address of the peer with this MAC, or "" if it does not answer. Needs CAP_NET_RAW.

    The usual link-local file turns IPv6 off and Linux ignores broadcast pings, so only ARP can tell.
    The questions go to that one peer.
    """
    if not (own := own_address(interface)):
        return ""
    peer = bytes.fromhex(mac.replace(":", ""))
    mine = bytes.fromhex(files.read(f"/sys/class/net/{interface}/address").strip().replace(":", ""))
    question = _REQUEST + mine + IPv4Address(own).packed + bytes(6)
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_ARP)) as wire:
        wire.bind((interface, _ARP))

        def ask(addresses: Iterable[IPv4Address], wait: float) -> str:
            for address in addresses:
                wire.sendto(question + address.packed, (interface, _ARP, 0, 0, peer))
            while select.select([wire], [], [], wait)[0]:
                answer = wire.recv(64)
                if answer.startswith(_REPLY + peer) and (found := IPv4Address(answer[14:18])) in _LINK_LOCAL:
                    return str(found)
                wait = 0
            return ""

        candidates = (address for address in _LINK_LOCAL.hosts() if address != _CLOUD_METADATA)
        while burst := list(islice(candidates, _BURST)):
            if found := ask(burst, 0.002):
                return found
        return ask([], 0.5)
