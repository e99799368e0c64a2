"""Accounts, packages, the management address and the networks."""

from __future__ import annotations

import json
import os
import pwd
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from ipaddress import ip_interface
from pathlib import Path
from typing import Any

from .._core import files, proc

FIRST_ORDINARY_UID = 1000


@dataclass(frozen=True)
class Account:
    user: str
    home: str
    uid: int


ROOT = Account("root", "/root", 0)


@dataclass(frozen=True)
class Management:
    interface: str = "lo"
    address: str = "127.0.0.1"


def account(name: str) -> Account | None:
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        return None
    return Account(entry.pw_name, entry.pw_dir, entry.pw_uid)


def login(candidates: Iterable[str]) -> Account:
    """Return the person behind this run, whose home `~` means. That is root only on a node with nobody else."""
    people = (entry.pw_name for entry in pwd.getpwall() if FIRST_ORDINARY_UID <= entry.pw_uid < 60000)
    found = (account(name) for name in (os.environ.get("SUDO_USER", ""), *candidates, *people))
    return next((entry for entry in found if entry and entry.uid), ROOT)


def owner(folder: str) -> str:
    try:
        return Path(folder).owner()
    except (OSError, KeyError):
        return ""


def missing_packages(wanted: Collection[str]) -> list[str]:
    if not wanted:
        return []
    listing = proc.run(["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *wanted], check=False)
    return sorted(set(wanted) - set(re.findall(r"^(\S+) installed$", listing.stdout, re.MULTILINE)))


def pick_management(links: list[dict[str, Any]], routes: list[dict[str, Any]], reached_at: str) -> Management:
    """Return the interface of the default route, else the one that the controller reached, else the first."""
    addresses = [
        Management(link["ifname"], entry["local"])
        for link in links
        for entry in link.get("addr_info", [])
        if entry.get("scope") == "global" and ":" not in entry["local"] and "LOWER_UP" in link.get("flags", [])
    ]
    gateways = [route.get("dev") for route in sorted(routes, key=lambda route: route.get("metric", 0))]
    return min(
        addresses,
        key=lambda entry: ([*gateways, entry.interface].index(entry.interface), entry.address != reached_at),
        default=Management(),
    )


def read_network(reached_at: str) -> tuple[Management, list[str]]:
    """Return the node's management address, and all networks that it is on."""
    links, routes = (
        json.loads(proc.run(["ip", "-j", *what], check=False).stdout or "[]")
        for what in (["address"], ["-4", "route", "show", "default"])
    )
    addresses = (one for link in links for one in link.get("addr_info", []) if "local" in one)
    networks = {str(ip_interface(f"{one['local']}/{one['prefixlen']}").network) for one in addresses}
    return pick_management(links, routes, reached_at), sorted(networks)


def identity() -> str:
    """Return what tells running machines apart. The machine id does not: some are shipped from one disk image."""
    return f"{files.read('/proc/sys/kernel/random/boot_id').strip()} {os.readlink('/proc/self/ns/net')}"
