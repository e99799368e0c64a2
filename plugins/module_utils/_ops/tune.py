"""The states of a tune on one node: planned, finished, and cleared away."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from .._core import jobs
from .._core.call import Call
from .._core.errors import SparkError
from .._deploy import trials
from .._deploy.store import Deployment
from .._schema.tuning import Trial, Variants
from .._tune import job, record
from .._tune.record import Ending, TuneOrder

State = Literal["planned", "finished", "absent"]


@dataclass(frozen=True)
class TuneRequest:
    """The state that a tune is to have. `planned` takes the node's `variants`, and on the leader the `order`."""

    name: str
    state: State
    variants: Variants | None = None
    order: TuneOrder | None = None


@dataclass(frozen=True)
class TuneProgress:
    """The tune so far. Its `order` lacks the prompts and the candidates, and a round has so many `requests`.

    `answer_tokens` is the most of each, and `context_tokens` the long context's length, or 0 if there is none.
    """

    order: TuneOrder | None = None
    requests: int = 0
    trials: list[Trial] = field(default_factory=list)
    ending: Ending | None = None
    answer_tokens: int = 0
    context_tokens: int = 0


def apply(call: Call, wanted: TuneRequest) -> TuneProgress:
    deployment = Deployment(call.layout, wanted.name)
    if wanted.state == "absent":
        trials.remove(deployment)
        return TuneProgress()
    if wanted.state == "planned":
        assert wanted.variants
        trials.save(deployment, wanted.variants)
        if not wanted.order:
            return TuneProgress()
        record.save(deployment, held := record.resumed(record.load(deployment), wanted.order))
        return account(held)
    jobs.follow(call, trials.job_name(deployment), "_tune.job", job.TuneJob(wanted.name), job.TuneJob, as_root=True)
    if not (finished := record.load(deployment)):
        raise SparkError("The tune's record is lost. Run --tags tune again.")
    record.save(deployment, replace(finished, is_reported=True))
    return account(finished)


def account(held: record.TuneRecord) -> TuneProgress:
    prompts = [replace(group, prompts=[]) for group in held.order.prompts]
    order = replace(held.order, prompts=prompts, passages=[], candidates=[])
    answer = max((one.max_tokens for one in held.requests), default=0)
    context = max((one.document_tokens for one in (*held.requests, *held.other_requests)), default=0)
    return TuneProgress(order, len(held.requests), held.trials, held.ending, answer, context)
