"""The states of the gateway on a node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .._core.call import Call, Result
from .._deploy import gateway, repair, units
from .._deploy.gateway import Contents
from .._deploy.store import Deployment

State = Literal["present", "stopped"]


@dataclass(frozen=True)
class Wanted:
    """With `is_port_held`, a server from before the gateway has its port until the switch that follows."""

    state: State
    contents: Contents | None = None
    backend_port: int = 0
    is_port_held: bool = False


def apply(call: Call, wanted: Wanted) -> Result:
    layout, contents = call.layout, wanted.contents
    if not contents:
        return Result(changed=gateway.stop(layout, check_mode=call.check_mode))
    if call.check_mode:
        return Result(changed=gateway.stamp(layout) != contents.stamp)
    units.load_firewall(layout, {}, contents.gateway.port)
    changed = gateway.ensure(layout, contents, check_mode=False, wait=not wanted.is_port_held)
    if (default := Deployment(layout)).setups():
        repair.move_behind_gateway(default, wanted.backend_port)
    return Result(changed=changed)
