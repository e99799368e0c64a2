"""The states of the gateway on a node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .._core.call import Call, Result
from .._deploy import gateway, managed, units
from .._deploy.gateway import GatewayContents

State = Literal["present", "stopped"]


@dataclass(frozen=True)
class GatewayRequest:
    """The state that the gateway is to have. `present` takes the `contents`."""

    state: State
    contents: GatewayContents | None = None


def apply(call: Call, wanted: GatewayRequest) -> Result:
    layout, contents = call.layout, wanted.contents
    if not contents:
        return managed.result(call, gateway.stop(layout, check_mode=call.check_mode))
    if not call.check_mode:
        units.load_firewall(layout, {}, contents.gateway.port)
    return managed.result(call, gateway.ensure(layout, contents, check_mode=call.check_mode))
