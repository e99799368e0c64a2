"""What the kernel says about each RDMA port, the checks that send no traffic, and a public check's result."""

from __future__ import annotations

import os
import re
import resource
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import AddressValueError, IPv4Interface, IPv6Address
from itertools import combinations
from pathlib import Path
from typing import Any

from .._core import files
from .._core.errors import SEVERITIES, Finding
from . import links
from .links import Interface, read_interfaces

_PCI_FUNCTION = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.([0-7])")

POWER_CYCLE = "Reboot with the cable in. If that does not help, remove mains power for a minute."
_ENOUGH_MEMLOCK = 1 << 30

FAIL_ON = {"fail_on": {"type": "str", "choices": ["error", "warning", "never"], "default": "error"}}
_FAILING = {"error": ("error",), "warning": ("error", "warning"), "never": ()}


@dataclass(frozen=True)
class Gid:
    """A RoCE v2 GID that carries an IPv4 address."""

    index: int
    address: str


@dataclass(frozen=True)
class Port:
    device: str
    port: int
    netdev: str
    state: str
    physical_state: str
    link_layer: str
    rate_gbps: float | None
    pcie_width: int | None
    mtu: int | None
    addresses: tuple[str, ...]
    gids: tuple[Gid, ...]
    cable: str  # the same for the rails of one QSFP port; empty if unknown

    @property
    def active(self) -> bool:
        return self.state == "ACTIVE"

    @property
    def label(self) -> str:
        name = self.device if self.port == 1 else f"{self.device}:{self.port}"
        return f"{name} ({self.netdev})" if self.netdev else name

    def shares_cable(self, other: Port) -> bool:
        return other != self and bool(self.cable) and other.cable == self.cable


def read_ports(root: Path = links.SYS, interfaces: list[Interface] | None = None) -> list[Port]:
    devices = root / "class/infiniband"
    if not links.entry_names(devices):
        return []
    by_name = {each.name: each for each in (read_interfaces() if interfaces is None else interfaces)}
    netdevs = {(link.device, link.port): by_name.get(link.netdev) for link in reversed(links.from_sysfs(root))}
    return [
        _read_port(devices / name, number, netdevs.get((name, number)))
        for name in links.entry_names(devices)
        for number in links.entry_numbers(devices / name / "ports")
    ]


def _read_port(device: Path, number: int, interface: Interface | None) -> Port:
    folder = device / "ports" / str(number)
    rate = re.match(r"[0-9]+(\.[0-9]+)?", links.read_attribute(folder / "rate"))
    function = _PCI_FUNCTION.fullmatch((device / "device").resolve().name)
    card = links.read_attribute(device / "sys_image_guid")
    return Port(
        device=device.name,
        port=number,
        netdev=interface.name if interface else "",
        state=_state(folder / "state"),
        physical_state=_state(folder / "phys_state"),
        link_layer=links.read_attribute(folder / "link_layer"),
        rate_gbps=float(rate[0]) if rate else None,
        # A virtual function has no link of its own, and reads 0.
        pcie_width=links.read_number(device / "device/current_link_width") or None,
        mtu=interface.mtu if interface else None,
        addresses=interface.ipv4 if interface else (),
        gids=_gids(folder),
        cable=f"{card}/{function[1]}/{number}" if card and function else "",
    )


def _state(path: Path) -> str:
    return links.read_attribute(path).rpartition(": ")[2]  # "4: ACTIVE"


def _gids(folder: Path) -> tuple[Gid, ...]:
    found = []
    # The table has holes, so every slot is read.
    for index in links.entry_numbers(folder / "gids"):
        try:
            address = IPv6Address(links.read_attribute(folder / "gids" / str(index))).ipv4_mapped
        except AddressValueError:
            continue
        if address and links.read_attribute(folder / "gid_attrs/types" / str(index)) == "RoCE v2":
            found.append(Gid(index, str(address)))
    return tuple(found)


@dataclass(frozen=True)
class Expectations:
    """What a healthy rail looks like. The defaults are a Spark's."""

    devices: tuple[str, ...] = ()  # those that must work; none means whichever are cabled
    mtu: int = 9000
    rate_gbps: float = 200
    pcie_width: int = 4


def inspect_node(expected: Expectations) -> tuple[list[Port], list[Finding]]:
    ports = read_ports()
    return ports, [
        *check_ports(ports, expected),
        *check_memlock(resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]),
        *check_kho(files.read("/proc/meminfo"), os.uname().release),
    ]


def rails(ports: Sequence[Port], devices: Sequence[str]) -> list[Port]:
    """Return the ports that can carry RoCE traffic now."""
    return [port for port in ports if port.active and port.gids and (not devices or port.device in devices)]


def check_ports(ports: Sequence[Port], expected: Expectations) -> Iterator[Finding]:
    if not ports:
        yield Finding(
            "cx7-absent",
            "error",
            "There is no RDMA device. With no cable, a Spark powers its ConnectX card off.",
            "Connect the QSFP cable at both ends, and reboot.",
        )
        return
    present = sorted({port.device for port in ports})
    for name in expected.devices:
        if name not in present:
            yield Finding(
                "cx7-absent",
                "error",
                f"There is no RDMA device {name}, only {', '.join(present)}.",
                "Check the name, capitals included. If the device was there before, reseat the cable and reboot.",
            )

    chosen = [port for port in ports if not expected.devices or port.device in expected.devices]
    # Left to choose, a fault is fatal only if no other rail is left.
    fatal = bool(expected.devices) or not rails(ports, ())
    active = [port for port in chosen if port.active]
    for port in chosen:
        if port.active:
            yield from _check_active(port, active, expected, fatal)
        elif expected.devices or not active or port.addresses or any(map(port.shares_cable, active)):
            yield Finding(
                "rdma-port-down",
                "error" if fatal else "warning",
                f"{port.label} is {port.state} (physical state {port.physical_state}), so it carries nothing.",
                f"Run `ip link set {port.netdev or '<interface>'} up` at both ends. If it stays down, check the cable.",
            )
    yield from _check_subnets(active)


def _check_active(port: Port, active: Sequence[Port], expected: Expectations, fatal: bool) -> Iterator[Finding]:
    if port.link_layer != "Ethernet":
        yield Finding(
            "rdma-link-layer",
            "error" if fatal else "warning",
            f"The link layer of {port.label} is {port.link_layer}, and RoCE runs on Ethernet only.",
            "Use an Ethernet port.",
        )
        return
    if port.pcie_width and port.pcie_width < expected.pcie_width:
        yield Finding(
            "cx7-degraded-13g",
            "error",
            f"{port.label} trained its PCIe link at x{port.pcie_width} instead of x{expected.pcie_width}, "
            "as a card does that was cabled after boot.",
            POWER_CYCLE,
        )
    if port.rate_gbps and port.rate_gbps < expected.rate_gbps:
        yield Finding(
            "rail-rate-low",
            "warning",
            f"{port.label} negotiated {port.rate_gbps:g} Gb/s instead of {expected.rate_gbps:g}.",
            "Check the cable's rating, and the speed of the switch port.",
        )
    if port.addresses and port.mtu and port.mtu < expected.mtu:
        yield Finding(
            "rail-mtu-low",
            "warning",
            f"{port.label} has MTU {port.mtu} instead of {expected.mtu}, which costs bandwidth.",
            f"Set MTU {expected.mtu} at both ends, and on any switch between them.",
        )
    if port.gids:
        return
    if not port.addresses and not fatal and any(other.gids and port.shares_cable(other) for other in active):
        yield Finding(
            "rail-misaddressed",
            "warning",
            f"{port.label} has no IPv4 address, so its cable gives half its bandwidth.",
            "Give each rail a static address in a subnet of its own.",
        )
        return
    lacks = f"no RoCE v2 GID for {', '.join(port.addresses)}" if port.addresses else "no IPv4 address"
    yield Finding(
        "fabric-ip-lost",
        "error" if fatal else "warning",
        f"{port.label} has a carrier but {lacks}, so no peer can reach it over RoCE.",
        f"Give {port.netdev or 'its interface'} a static address that persists, and take the link down and up.",
    )


def _check_subnets(active: Sequence[Port]) -> Iterator[Finding]:
    for one, other in combinations(active, 2):
        shared = [
            network
            for network in (IPv4Interface(address).network for address in one.addresses)
            if any(network.overlaps(IPv4Interface(address).network) for address in other.addresses)
        ]
        if shared and one.netdev != other.netdev:
            yield Finding(
                "rail-misaddressed",
                "warning",
                f"{one.label} and {other.label} are both in {shared[0]}, so the kernel routes over one of them only.",
                "Give each rail a subnet of its own.",
            )


def check_memlock(limit: int) -> Iterator[Finding]:
    if limit != resource.RLIM_INFINITY and limit < _ENOUGH_MEMLOCK:
        yield Finding(
            "memlock-low",
            "warning",
            f"This session may lock {limit // 1024} KiB of memory, too little for RDMA buffers unless it is root's.",
            "Set memlock to unlimited in /etc/security/limits.conf for logins, and LimitMEMLOCK=infinity in units.",
        )


def check_kho(meminfo: str, kernel: str) -> Iterator[Finding]:
    cma = {name: int(size) for name, size in re.findall(r"^Cma(Total|Free):\s+([0-9]{1,20}) kB", meminfo, re.MULTILINE)}
    if len(cma) == 2 and cma["Free"] > cma["Total"]:
        yield Finding(
            "kernel-kho-enomem",
            "error",
            f"CmaFree ({cma['Free']} kB) is above CmaTotal ({cma['Total']} kB) under kernel {kernel}. "
            "Registering RDMA memory then fails with 'Cannot allocate memory'.",
            "Add kho=off to the kernel's command line, run update-grub, and reboot.",
        )


def describe_findings(findings: Iterable[Finding]) -> dict[str, Any]:
    ordered = sorted(dict.fromkeys(findings), key=lambda finding: SEVERITIES.index(finding.severity))
    lines = [f"{finding.severity} {finding.id}: {finding.evidence} {finding.fix}" for finding in ordered]
    return {"findings": [finding.public() for finding in ordered], "msg": "\n".join(lines) or "Nothing was found."}


def finish_check(module: Any, findings: list[Finding], **result: Any) -> None:
    failed = any(finding.severity in _FAILING[module.params["fail_on"]] for finding in findings)
    (module.fail_json if failed else module.exit_json)(changed=False, **describe_findings(findings), **result)


def require_range(module: Any, name: str, value: float, low: int, high: int) -> None:
    if not low <= value <= high:
        module.fail_json(msg=f"{name} must be from {low} to {high}, and is {value}.")
