"""The machine's network interfaces, which of them belongs to which RDMA port, and whether a peer answers."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from .._core import files, proc

SYS = Path("/sys")

_TIME_LIMIT_S = 20
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,32}[A-Za-z]")
_PCI_ADDRESS = re.compile(r"(?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", re.IGNORECASE)
_PORT = re.compile(r"\sport ([0-9]{1,4})(?: ?\([^()]{0,32}\))?$")
_NETDEV = re.compile(r"([^\s()]{1,64}) ?\( ?(\w{0,16}) ?\)")
_CHIP = re.compile(r"(?<!\S)(\S{1,64}) \(\S{0,32} ?- ")
_ETHERNET = "Ethernet"

HEADERS = 28  # of IP and ICMP, which count toward the MTU


def read_attribute(path: Path) -> str:
    """Return the attribute, or "": an unused GID slot and a downed netdev's carrier give EINVAL."""
    return files.read(path).strip()


def read_number(path: Path) -> int | None:
    text = read_attribute(path)
    return int(text) if text.isdecimal() else None


def entry_names(folder: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in folder.iterdir())
    except OSError:
        return []


def entry_numbers(folder: Path) -> list[int]:
    """Return the numbered entries of a folder, such as ports or GID slots, in order."""
    return sorted(int(name) for name in entry_names(folder) if name.isdecimal())


@dataclass(frozen=True)
class Interface:
    name: str
    running: bool
    mtu: int
    ipv4: tuple[str, ...] = ()  # with prefix length
    ipv6: tuple[str, ...] = ()  # without the link-local ones, which no peer can use without a scope
    mac: str = ""
    enabled: bool = True
    master: str = ""  # the bond or bridge that it is a member of


def read_interfaces() -> list[Interface]:
    found = []
    for entry in json.loads(proc.run(["ip", "-json", "address", "show"]).stdout):
        addresses = [(a["family"], a.get("scope"), f"{a['local']}/{a['prefixlen']}") for a in entry["addr_info"]]
        found.append(
            Interface(
                name=entry["ifname"],
                running="LOWER_UP" in entry["flags"],
                mtu=entry["mtu"],
                ipv4=tuple(text for family, _, text in addresses if family == "inet"),
                ipv6=tuple(text for family, scope, text in addresses if family == "inet6" and scope != "link"),
                mac=entry.get("address", ""),
                enabled="UP" in entry["flags"],
                master=entry.get("master", ""),
            )
        )
    return found


@dataclass(frozen=True)
class DeviceLink:
    device: str
    port: int
    netdev: str
    up: bool  # the netdev's carrier: a port that is administratively down has none


def parse_ibdev2netdev(text: str) -> list[DeviceLink]:
    """Read the output of ibdev2netdev, plain or verbose. Lines that are no row are passed over."""
    rows = (_parse_row(" ".join(line.split())) for line in _COLOUR.sub("", text).splitlines())
    return [row for row in rows if row]


def _parse_row(line: str) -> DeviceLink | None:
    # With -v the card's free-text description stands in the middle, so work from the right.
    left, _, right = line.rpartition("==>")
    port = _PORT.search(left.rstrip())
    netdev = _NETDEV.match(right.lstrip())
    if not port or not netdev:
        return None
    device = _device_name(left[: port.start()])
    return DeviceLink(device, int(port[1]), netdev[1], netdev[2].lower() == "up")


def _device_name(head: str) -> str:
    words = head.split()
    for word, following in pairwise(words):
        if _PCI_ADDRESS.fullmatch(word):
            return following
    # Older scripts print the verbose form with no PCI address.
    chip = _CHIP.search(head)
    return chip[1] if chip else words[-1]


def from_command() -> list[DeviceLink]:
    """Return what ibdev2netdev lists: nothing if it is missing or broken, or if there is no card."""
    # The exit status says nothing: with no card it is 0 or 255.
    done = proc.run(["ibdev2netdev"], check=False, timeout=_TIME_LIMIT_S)
    return [] if done.returncode == proc.TIMED_OUT else parse_ibdev2netdev(done.stdout)


def from_sysfs(root: Path = SYS) -> list[DeviceLink]:
    devices = root / "class/infiniband"
    return [
        DeviceLink(device, port, netdev, read_attribute(root / "class/net" / netdev / "carrier") == "1")
        for device in entry_names(devices)
        for port in entry_numbers(devices / device / "ports")
        for netdev in _netdevs(root, devices / device, port)
    ]


def _netdevs(root: Path, device: Path, port: int) -> list[str]:
    folder = device / "ports" / str(port)
    # Software devices (rxe) name their netdev outright.
    if parent := read_attribute(device / "parent"):
        return [parent]
    # A RoCE port's first GID names its netdev, and is right for a bond too.
    if read_attribute(folder / "link_layer") == _ETHERNET and (first := read_attribute(folder / "gid_attrs/ndevs/0")):
        return [first]
    # A downed port may have no GID, and InfiniBand's name none: ask the PCI function.
    siblings = entry_names(device / "device/net")
    if len(entry_numbers(device / "ports")) == 1:
        return siblings
    return [name for name in siblings if read_number(root / "class/net" / name / "dev_port") == port - 1]


def read_links() -> list[DeviceLink]:
    """Return this machine's links, from the command, or else from sysfs."""
    return from_command() or from_sysfs()


def ping(source: str, target: str, mtu: int = 84, tries: int = 1) -> bool:
    """Return whether the target answers. `source` is an address or an interface. Each try waits a second."""
    argv = ["ping", "-n", "-q", "-c", "1", "-W", "1", "-M", "do", "-s", str(mtu - HEADERS), "-I", source, target]
    return any(proc.run(argv, check=False).returncode == 0 for _ in range(tries))
