"""The states of a node's model files: pruned, taken from what it has, and downloaded."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .._core import jobs
from .._core.call import Call
from .._models import hub, store
from .._models.reuse import Filled, Order

State = Literal["pruned", "reused", "downloaded"]


@dataclass(frozen=True)
class Wanted:
    state: State
    order: Order
    token: str = ""
    prune: list[str] = field(default_factory=list)


def apply(call: Call, wanted: Wanted) -> Filled:
    order = wanted.order
    if wanted.state == "pruned":
        with store.as_account(call.layout):
            return Filled(freed=store.remove(call.layout, wanted.prune), changed=True)
    if wanted.state == "reused":
        return jobs.follow(call, "model-reuse", "_models.reuse", order, Filled, as_root=True)
    token = hub.find_token(wanted.token, order.env, order.login.home)
    return jobs.follow(call, "model-download", "_models.download", order, Filled, secret=token)
