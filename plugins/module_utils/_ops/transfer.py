"""The states of a copy between nodes: offered, relayed, copied, and withdrawn."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .._core import jobs
from .._core.call import Call, Result
from .._core.records import digest
from .._host import firewall
from .._transfer import offer, relay
from .._transfer.offer import OfferTerms
from .._transfer.receive import CopyOrder, CopyOrders
from .._transfer.relay import Forward, Forwards

State = Literal["offered", "relayed", "copied", "withdrawn"]


@dataclass(frozen=True)
class TransferRequest:
    state: State
    secret: str
    folders: list[str] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    peers: list[str] = field(default_factory=list)
    orders: list[CopyOrder] = field(default_factory=list)
    forwards: list[Forward] = field(default_factory=list)


@dataclass(frozen=True)
class Transferred(Result):
    """An offer's or a relay's port on each address, or the bytes that a copy moved."""

    ports: dict[str, int] = field(default_factory=dict)
    copied: int = 0


def apply(call: Call, wanted: TransferRequest) -> Transferred:
    # A job that an earlier run left has another secret, and so is replaced and not joined.
    name = digest(wanted.secret)[:12]
    if wanted.state == "offered":
        firewall.admit(wanted.peers)  # the running set-up may be one without them
        terms = OfferTerms(name, wanted.folders, wanted.addresses, wanted.peers)
        return Transferred(offer.start(call, offer.JOB, terms, wanted.secret))
    if wanted.state == "relayed":
        firewall.admit([forward.peer for forward in wanted.forwards])
        return Transferred(offer.start(call, relay.JOB, Forwards(name, wanted.forwards)))
    if wanted.state == "withdrawn":
        offer.withdraw(offer.JOB, relay.JOB)
        return Transferred()
    copied = jobs.follow(call, "copy", "_transfer.receive", CopyOrders(name, wanted.orders), int, secret=wanted.secret)
    return Transferred(copied=copied, changed=bool(copied))
