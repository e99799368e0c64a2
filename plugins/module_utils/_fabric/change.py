"""A change of the rails, on trial until it is confirmed.

The trial's files lie under /run, where they hide those of the same name under /etc. So a timer takes the change
back by deleting them, and so does a reboot.
"""

from __future__ import annotations

import fcntl
import json
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .._core import files, proc, records, systemd
from .._core.errors import SparkError
from .._core.layout import RUN_DIR, Layout
from . import netplan, rails
from .rails import NetdevState, is_link_local

FORMAT = 1
_TRIAL = RUN_DIR / "fabric-trial.json"
_REVERT = "spark-fabric-revert"
_EMPTY = "network:\n  version: 2\n"
_SETTLE_S = 25


@dataclass(frozen=True)
class Addressing:
    address: str
    mtu: int


@dataclass(frozen=True)
class NetworkChange:
    """A change that puts `text` in force in place of the files in `replaces`. `rails` has what each netdev gets."""

    text: str
    renderer: str
    management: str
    rails: dict[str, Addressing]
    touches: list[str]
    replaces: list[str]
    revert_after: int


@dataclass(frozen=True)
class PendingChange:
    order: NetworkChange
    files: list[str]
    before: dict[str, NetdevState]


@dataclass(frozen=True)
class _Origin:
    """The network before the first change. `files` has the name of each replaced file's backup."""

    renderer: str = ""
    before: dict[str, NetdevState] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


def pending() -> PendingChange | None:
    return records.load(_TRIAL, PendingChange, FORMAT)


def _origin_path(layout: Layout) -> Path:
    return layout.state / "fabric-origin.json"


def backups(layout: Layout) -> Path:
    return layout.state / "netplan-backup"


@contextmanager
def _locked() -> Iterator[None]:
    RUN_DIR.mkdir(exist_ok=True)
    with _TRIAL.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def begin(layout: Layout, order: NetworkChange) -> None:
    drafts = {netplan.OUR_NAME: order.text, **{Path(path).name: _EMPTY for path in order.replaces}}
    netplan.validate(drafts, order.management)
    states = rails.read_states()
    touched = [netdev for netdev in order.touches if netdev in states]
    trial = PendingChange(
        order, [str(netplan.FLEETING / name) for name in drafts], {netdev: states[netdev] for netdev in touched}
    )
    with _locked():
        records.save(_TRIAL, trial, FORMAT)
        timer = [f"--on-active={order.revert_after}", "--timer-property=AccuracySec=1s", f"--unit={_REVERT}"]
        proc.run(["systemd-run", "--quiet", "--collect", *timer, "--", *layout.command("_fabric.change")])
        for name, text in drafts.items():
            files.write(netplan.FLEETING / name, text, mode=0o600)
        for netdev in set(touched) & set(order.rails):
            rails.switch(netdev, on=True)
        refusals = netplan.activate(order.renderer, touched)
        for netdev in touched:
            wanted = order.rails[netdev].address if netdev in order.rails else None
            _drop(netdev, [old for old in states[netdev].ipv4 if not _is_wanted(old, wanted)])
        if not (lacking := _settle(order.rails)):
            return
        if order.renderer == netplan.NETWORK_MANAGER:
            # `netplan apply` would stop NetworkManager and take every port down, Wi-Fi too, which no revert undoes.
            said = "; ".join(f"{netdev}: {refusals.get(netdev, 'it has no address')}" for netdev in lacking)
            raise SparkError(
                f"NetworkManager did not bring up {said}\nSee `nmcli device` and its journal on this node."
            )
        proc.run(["netplan", "apply"], timeout=60)
        _settle(order.rails)


def _is_wanted(address: str, wanted: str | None) -> bool:
    return is_link_local(address) if wanted == netplan.LINK_LOCAL else address == wanted


def _drop(netdev: str, addresses: Sequence[str]) -> None:
    for address in addresses:
        proc.run(["ip", "address", "delete", address, "dev", netdev], check=False)


def _settle(wanted: Mapping[str, Addressing]) -> list[str]:
    """Wait for the addresses. Returns the rails that have a carrier, and did not get theirs."""
    deadline = time.monotonic() + _SETTLE_S
    while True:
        states = rails.read_states()
        waiting = [
            netdev
            for netdev, rail in wanted.items()
            if states[netdev].mtu != rail.mtu
            or not any(_is_wanted(address, rail.address) for address in states[netdev].ipv4)
        ]
        if not waiting or time.monotonic() > deadline:
            return [netdev for netdev in waiting if states[netdev].carrier]
        time.sleep(0.2)


def confirm(layout: Layout) -> None:
    with _locked():
        if not (trial := pending()):
            raise SparkError(
                "The node took the change back before the run could confirm it. "
                "Run again, with a larger cx7_netplan_revert_after."
            )
        origin = records.load(_origin_path(layout), _Origin, FORMAT) or _Origin()
        backups(layout).mkdir(mode=0o700, exist_ok=True)
        for path in map(Path, trial.order.replaces):
            if path.exists():
                copy = backups(layout) / f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}"
                shutil.copy2(path, copy)
                origin.files[str(path)] = copy.name
        origin = _Origin(trial.order.renderer, {**trial.before, **origin.before}, origin.files)
        records.save(_origin_path(layout), origin, FORMAT)
        files.write(netplan.OUR_FILE, trial.order.text, mode=0o600)
        for path in map(Path, (*trial.order.replaces, *trial.files, str(_TRIAL))):
            path.unlink(missing_ok=True)
        systemd.ctl("stop", f"{_REVERT}.timer", check=False)


def revert() -> bool:
    """Take back a change that is on trial. Returns whether there was one."""
    with _locked():
        if not (trial := pending()):
            return False
        for path in trial.files:
            Path(path).unlink(missing_ok=True)
        _restore(trial.order.renderer, trial.before)
        _TRIAL.unlink()
        systemd.ctl("stop", f"{_REVERT}.timer", check=False)
        return True


def remove(layout: Layout, came_in_by: str) -> str:
    """Put the network back as it was before the first change. Returns why not, where that would cut the run off."""
    revert()
    if not (origin := records.load(_origin_path(layout), _Origin, FORMAT)):
        return ""
    states = rails.read_states()
    for netdev, before in origin.before.items():
        if any(a.partition("/")[0] == came_in_by for a in set(states.get(netdev, before).ipv4) - set(before.ipv4)):
            return f"{netplan.OUR_FILE} stays, because Ansible came in by {came_in_by} on {netdev}."
    for path, name in origin.files.items():
        if not Path(path).exists():
            shutil.move(backups(layout) / name, path)
    netplan.OUR_FILE.unlink(missing_ok=True)
    _restore(origin.renderer, origin.before)
    _origin_path(layout).unlink()
    return ""


def _restore(renderer: str, before: Mapping[str, NetdevState]) -> None:
    """Put the netdevs back as they were.

    A renderer leaves the MTU of a netdev that it lets go of, and knows nothing of addresses given by hand.
    """
    ours = rails.read_states()
    netplan.activate(renderer, list(before))
    for netdev in set(before) & set(ours):
        was = before[netdev]
        _drop(netdev, [address for address in ours[netdev].ipv4 if address not in was.ipv4])
        proc.run(["ip", "link", "set", "dev", netdev, "mtu", str(was.mtu), "up" if was.enabled else "down"])
        for address in was.ipv4:
            if not is_link_local(address):
                proc.run(["ip", "address", "add", address, "dev", netdev], check=False)


def main(_: Sequence[str]) -> int:
    """Take back a change that no run has confirmed. The timer runs this."""
    trial = pending()
    if trial and revert():
        print(f"No run confirmed the change of {json.dumps(list(trial.before))}, so it was taken back.")
    return 0
