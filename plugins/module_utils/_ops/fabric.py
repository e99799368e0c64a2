"""The states of a node's rails, and of the check that they reach their peers."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from .._core import records
from .._core.call import Call, Result
from .._core.errors import Finding
from .._fabric import cables, change, rails
from .._fabric.cables import Route
from .._fabric.change import NetworkChange
from .._fabric.facts import FORMAT, FabricRecord, record_path
from .._fabric.rails import pick_address
from .._host import firewall

State = Literal["staged", "present", "reverted", "absent"]
CheckState = Literal["listening", "reachable", "stopped"]


@dataclass(frozen=True)
class FabricRequest:
    """The state that the rails are to have. A `staged` change is on trial, until it is `present` or `reverted`."""

    state: State
    change: NetworkChange | None = None
    record: FabricRecord | None = None
    peers: list[str] = field(default_factory=list)
    came_in_by: str = ""


@dataclass(frozen=True)
class FabricResult(Result):
    """What was done to the rails. `kept` says why our file was not removed."""

    kept: str = ""


def apply(call: Call, wanted: FabricRequest) -> FabricResult:
    layout = call.layout
    if wanted.state == "staged":
        reverted = change.revert()
        if wanted.change:
            change.begin(layout, wanted.change)
        return FabricResult(changed=reverted or bool(wanted.change))
    if wanted.state == "absent":
        present = record_path(layout).exists() or bool(change.pending())
        if call.check_mode:
            return FabricResult(changed=present)
        kept = change.remove(layout, wanted.came_in_by)
        record_path(layout).unlink(missing_ok=True)
        return FabricResult(kept, changed=present)
    cables.stop_listening()
    if wanted.state == "reverted" or not wanted.record:
        return FabricResult(changed=change.revert())
    if wanted.change:
        change.confirm(layout)
    firewall.admit(wanted.peers)  # a node that has just joined must reach a running leader's copy
    stored = records.save(record_path(layout), replace(wanted.record, carriers=rails.carriers()), FORMAT)
    return FabricResult(changed=bool(wanted.change) or stored)


@dataclass(frozen=True)
class Check:
    """One step of the check. `addresses` has what each netdev should have, or nothing for a 169.254 one."""

    state: CheckState
    addresses: dict[str, str] = field(default_factory=dict)
    routes: list[Route] = field(default_factory=list)
    patience: int = 0


@dataclass(frozen=True)
class Checked(Result):
    """The live `addresses` by netdev, and the open `ports` by address."""

    addresses: dict[str, str] = field(default_factory=dict)
    ports: dict[str, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def check(_: Call, wanted: Check) -> Checked:
    if wanted.state == "reachable":
        return Checked(findings=cables.prove(wanted.routes, wanted.patience))
    if wanted.state == "stopped":
        cables.stop_listening()
        return Checked()
    states = rails.read_states()
    addresses = {netdev: pick_address(states[netdev].ipv4, fixed) for netdev, fixed in wanted.addresses.items()}
    fix = "Check the cable, then `nmcli device` or `networkctl`."
    lost = [netdev for netdev, address in addresses.items() if not address]
    findings = [Finding("fabric-ip-lost", "error", f"{netdev} does not have its address.", fix) for netdev in lost]
    return Checked(addresses, cables.listen(filter(None, addresses.values())), findings)
