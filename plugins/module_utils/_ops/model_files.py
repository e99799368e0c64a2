"""The states of a node's model files: taken from what it has, and downloaded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .._core import jobs
from .._core.call import Call
from .._models import hub
from .._models.reuse import Filled, Order

State = Literal["reused", "downloaded"]


@dataclass(frozen=True)
class Wanted:
    state: State
    order: Order
    token: str = ""


def apply(call: Call, wanted: Wanted) -> Filled:
    order = wanted.order
    if wanted.state == "reused":
        return jobs.follow(call, "model-reuse", "_models.reuse", order, Filled, as_root=True)
    token = hub.find_token(wanted.token, order.env, order.login.home)
    return jobs.follow(call, "model-download", "_models.download", order, Filled, secret=token)
