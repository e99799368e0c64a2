"""What the planner needs to know about a node's network."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._core import files, proc
from .._core.layout import Layout
from .._rdma.ping import ping
from . import change, netplan, rails

FORMAT = 1
# A shorter route is a default in disguise, such as the two halves that a VPN sets.
_WIDEST_NETWORK = 8


def record_path(layout: Layout) -> Path:
    return layout.state / "fabric.json"


def look(layout: Layout, request: dict[str, Any]) -> dict[str, Any]:
    """A change on trial is about to be taken back, so the node is described as it was before that."""
    trial = change.pending() or {}
    states = {**rails.read_states(), **trial.get("before", {})}
    found = rails.read_rails(states)
    record = files.load_record(record_path(layout), FORMAT)
    facts = {
        "rails": found,
        "record": record,
        "holds": bool(record and not trial and _holds(record, found)),
        "came_in_by": _came_in_by() or request["reached_at"],
    }
    if request["brief"]:
        return facts
    networks = netplan.load(netplan.paths(without=trial.get("files", ())))
    macs = {rail["netdev"]: rail["mac"] for rail in found}
    others = {name: state["mac"] for name, state in states.items() if name not in macs and name != "lo"}
    elsewhere = [address for name in others for address in states[name]["ipv4"]]
    return {
        **facts,
        "files": {path: netplan.summarize(network, macs, others, elsewhere) for path, network in networks.items()},
        "our_text": files.read(netplan.OUR_FILE),
        "renderer": netplan.renderer(networks.values()),
        "routes": _routes(),
        "answers_arp_for_others": [netdev for netdev in macs if _arp_ignore(netdev) == _arp_ignore("all") == "0"],
    }


def _holds(record: Mapping[str, Any], found: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the cables are as they were traced, so that a rerun need not trace them again."""
    same_ports = [rail["netdev"] for rail in found if rail["carrier"]] == record["carriers"]
    return same_ports and all(ping(path["source"], path["target"], path["mtu"]) for path in record["paths"])


def _arp_ignore(netdev: str) -> str:
    return files.read(f"/proc/sys/net/ipv4/conf/{netdev}/arp_ignore").strip()


def _routes() -> list[dict[str, str]]:
    table = json.loads(proc.run(["ip", "-4", "-json", "route", "show", "table", "all"]).stdout or "[]")
    routes = {
        route["dst"]: route.get("dev", "")
        for route in table
        if route.get("type", "unicast") in ("unicast", "local")
        and route["dst"] != "default"
        and int(route["dst"].partition("/")[2] or 32) >= _WIDEST_NETWORK
    }
    return [{"network": network, "netdev": netdev} for network, netdev in routes.items()]


def _came_in_by() -> str:
    """This node's end of the SSH connection. sudo drops the variable, so it is read from the processes above."""
    pid = os.getpid()
    while pid > 1:
        if found := re.search(r"(?:^|\0)SSH_CONNECTION=\S+ \d+ (\S+)", files.read(f"/proc/{pid}/environ")):
            return found[1]
        pid = int((proc.stat(pid) or ["", "0"])[1])
    return ""
