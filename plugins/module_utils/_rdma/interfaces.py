"""The machine's network interfaces and their addresses."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .._core import proc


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
