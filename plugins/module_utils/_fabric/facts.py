"""What the planner needs to know about a node's network: its rails, netplan's files, routes and bonds."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._core import files, proc, records
from .._core.layout import Layout
from .._rdma.links import Interface, ping, read_interfaces
from . import change, netplan, rails
from .cables import Route, Survey
from .netplan import FileSummary
from .rails import RailState

FORMAT = 1
# A shorter route is a default in disguise, such as the two halves that a VPN sets.
_WIDEST_NETWORK = 8


@dataclass(frozen=True)
class Bond:
    """A bond or bridge with the rails among its members. `file` is empty for one that is live."""

    name: str
    rails: list[str]
    file: str = ""


def live_bonds(interfaces: Iterable[Interface], rails: Collection[str]) -> Iterator[Bond]:
    """Yield the running bonds. A ConnectX card merges bonded ports' RDMA devices, so a bond can itself be a rail."""
    members: dict[str, list[str]] = {}
    for one in interfaces:
        if one.master and (one.name in rails or one.master in rails):
            members.setdefault(one.master, []).append(one.name)
    return (Bond(name, own) for name, own in members.items())


def defined_bonds(networks: Mapping[str, Mapping[str, Any]], rails: Mapping[str, str]) -> Iterator[Bond]:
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


@dataclass(frozen=True)
class FabricRecord:
    """The fabric as it was proven. A rerun pings one peer on each rail, and traces the cables only if that fails."""

    layout: str
    hosts: list[str]
    digest: str
    adopted: bool
    paths: list[Route]
    survey: Survey
    carriers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FabricFacts:
    """A node's network. `holds`: the record is still true. `routes` has the netdev of each routed network."""

    rails: list[RailState] = field(default_factory=list)
    record: FabricRecord | None = None
    holds: bool = False
    came_in_by: str = ""
    files: dict[str, FileSummary] = field(default_factory=dict)
    our_text: str = ""
    renderer: str = ""
    routes: dict[str, str] = field(default_factory=dict)
    answers_arp_for_others: list[str] = field(default_factory=list)
    bonds: list[Bond] = field(default_factory=list)


def record_path(layout: Layout) -> Path:
    return layout.state / "fabric.json"


def read(layout: Layout, *, reached_at: str, brief: bool) -> FabricFacts:
    """Return the node's network, as it was before any change on trial, which is about to be taken back."""
    trial = change.pending()
    states = {**rails.read_states(), **(trial.before if trial else {})}
    found = rails.read_rails(states)
    record = records.load(record_path(layout), FabricRecord, FORMAT)
    facts = FabricFacts(
        found, record, bool(record and not trial and _holds(record, found)), _came_in_by() or reached_at
    )
    if brief:
        return facts
    networks = netplan.load(netplan.paths(without=trial.files if trial else ()))
    macs = {rail.netdev: rail.mac for rail in found}
    others = {name: state.mac for name, state in states.items() if name not in macs and name != "lo"}
    elsewhere = [address for name in others for address in states[name].ipv4]
    return replace(
        facts,
        files={path: netplan.summarize(network, macs, others, elsewhere) for path, network in networks.items()},
        our_text=files.read(netplan.OUR_FILE),
        renderer=netplan.renderer(networks.values()),
        routes=_routes(),
        answers_arp_for_others=[netdev for netdev in macs if _arp_ignore(netdev) == _arp_ignore("all") == "0"],
        bonds=[*live_bonds(read_interfaces(), macs), *defined_bonds(networks, macs)],
    )


def _holds(record: FabricRecord, found: Sequence[RailState]) -> bool:
    same_ports = [rail.netdev for rail in found if rail.carrier] == record.carriers
    return same_ports and all(ping(path.source, path.target, path.mtu) for path in record.paths)


def _arp_ignore(netdev: str) -> str:
    return files.read(f"/proc/sys/net/ipv4/conf/{netdev}/arp_ignore").strip()


def _routes() -> dict[str, str]:
    table = json.loads(proc.run(["ip", "-4", "-json", "route", "show", "table", "all"]).stdout or "[]")
    return {
        route["dst"]: route.get("dev", "")
        for route in table
        if route.get("type", "unicast") in ("unicast", "local")
        and route["dst"] != "default"
        and int(route["dst"].partition("/")[2] or 32) >= _WIDEST_NETWORK
    }


def _came_in_by() -> str:
    """Return this node's end of the SSH connection. sudo drops the variable, so it is read from the parents."""
    pid = os.getpid()
    while pid > 1:
        if found := re.search(r"(?:^|\0)SSH_CONNECTION=\S+ \d+ (\S+)", files.read(f"/proc/{pid}/environ")):
            return found[1]
        pid = int((proc.stat(pid) or ["", "0"])[1])
    return ""
