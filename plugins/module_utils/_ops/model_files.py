"""The states of a node's model files: pruned, taken from what it has, and downloaded."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .._core import jobs
from .._core.call import Call
from .._models import hub, store
from .._models.reuse import FillOrder, FillResult

State = Literal["pruned", "reused", "downloaded"]


@dataclass(frozen=True)
class ModelFilesRequest:
    state: State
    order: FillOrder
    token: str = ""
    prune: list[str] = field(default_factory=list)


def apply(call: Call, wanted: ModelFilesRequest) -> FillResult:
    order = wanted.order
    if wanted.state == "pruned":
        with store.as_account(call.layout):
            return FillResult(freed=store.remove(call.layout, wanted.prune), changed=True)
    if wanted.state == "reused":
        return jobs.follow(call, "model-reuse", "_models.reuse", order, FillResult, as_root=True)
    token = hub.find_token(wanted.token, order.env, order.login.home)
    return jobs.follow(call, "model-download", "_models.download", order, FillResult, secret=token)
