"""A tune as its leader stores it: what it is to do, and how far it has come."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core import codec, records
from .._core.records import DamagedFileError, digest
from .._deploy.store import Deployment
from .._schema.tuning import Candidate, Goal, Option, PromptSet, Scope, Trial

_FORMAT = 1


@dataclass(frozen=True)
class TuneOrder:
    """What a tune is to do. `concurrency` is 1 but for throughput. A long context is made of the `passages`."""

    scope: Scope
    present: Candidate
    options: list[Option]
    candidates: list[Candidate]
    goal: Goal
    concurrency: int
    output_tokens: int
    seconds: int
    prompts: list[PromptSet] = field(default_factory=list)
    passages: list[str] = field(default_factory=list)

    @property
    def method(self) -> str:
        """Return a digest of how trials are measured. Those with the same one can be compared."""
        asked = [self.concurrency, self.output_tokens, self.prompts, self.passages]
        return digest(codec.encode([self.scope, self.goal, *asked]))


@dataclass(frozen=True)
class TuneRequest:
    """One request of a round. Those with a `document` come one after another, and share it in the cache."""

    prompt: str
    temperature: float | None
    max_tokens: int
    document: str = ""
    document_tokens: int = 0


@dataclass(frozen=True)
class Ending:
    """How a tune has ended. `untried` has what there was no time for."""

    winner: Candidate | None
    why: str
    untried: list[str]
    seconds: int


@dataclass
class TuneRecord:
    """A tune so far. `requests` make one round, and `other_requests` one at the other length, if the context has two.

    `begun` has a set-up's id for each time that it was started.
    """

    order: TuneOrder
    requests: list[TuneRequest] = field(default_factory=list)
    round_seconds: float = 0
    begun: list[str] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    ending: Ending | None = None
    is_reported: bool = False
    other_requests: list[TuneRequest] = field(default_factory=list)
    other_round_seconds: float = 0


def _path(deployment: Deployment) -> Path:
    return deployment.folder / "tune.json"


def load(deployment: Deployment) -> TuneRecord | None:
    with suppress(DamagedFileError):  # the tune then begins anew
        return records.load(_path(deployment), TuneRecord, _FORMAT)
    return None


def save(deployment: Deployment, record: TuneRecord) -> None:
    """Store the record for root alone, since it holds the owner's prompts."""
    records.save(_path(deployment), record, _FORMAT, mode=0o600)


def resumed(old: TuneRecord | None, order: TuneOrder) -> TuneRecord:
    """Return the record to go on with: that of a tune that was cut off, ran out of time or is unseen, or a new one."""
    if not old or old.order.method != order.method:
        return TuneRecord(order)
    left_serving = (old.ending and old.ending.winner) or old.order.present
    if old.ending and not old.is_reported and left_serving.setup == order.present.setup:
        return old
    if old.order.present.setup != order.present.setup or (old.ending and not old.ending.untried):
        return TuneRecord(order)
    trials = [one for one in old.trials if not one.is_repeat]
    return replace(old, order=order, trials=trials, ending=None, is_reported=False)
