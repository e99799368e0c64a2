"""A switch stops the removed deployments whose room it needs, and starts them again if it fails."""

from __future__ import annotations

from dataclasses import replace

from .._core import systemd
from . import units
from .store import Deployment


def settle(deployment: Deployment) -> bool:
    """Bring this node's units in line with the switch. Return whether the deployment is to run here.

    The launcher does this before every start, so it needs no controller, and goes on after a reboot.
    """
    slots = deployment.slots()
    if not (switch := slots.switch).displaced:
        return True
    host = next((setup.host for setup in deployment.setups().values()), "")
    others = (Deployment(deployment.layout, name) for name, hosts in switch.displaced.items() if host in hosts)
    theirs = [unit for other in others if other.setup_ids() for unit in other.units]
    if slots.is_switching:
        if theirs:
            units.stop(*theirs)
        return True
    print(f"spark: going back to {', '.join(switch.displaced)}, which had made room", flush=True)
    if theirs:
        systemd.ctl("enable", "--now", "--no-block", *theirs)
    has_fallback = slots.active != switch.setup and slots.active in deployment.setup_ids()
    if not has_fallback:
        systemd.ctl("disable", *deployment.units)
    forget(deployment, switch.began)
    if not has_fallback:
        systemd.ctl("stop", "--no-block", *deployment.units)
    return has_fallback


def forget(deployment: Deployment, began: float) -> None:
    """Let the switch that began then start and stop no other deployment any more."""
    with deployment.locked():
        if (slots := deployment.slots()).switch.began == began:
            deployment.save_slots(replace(slots, switch=replace(slots.switch, displaced={})))
