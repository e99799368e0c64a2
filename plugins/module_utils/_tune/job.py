"""The job that tunes a deployment. It runs as root, since it writes the slots."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .._core import jobs
from .._core.clock import Clock
from .._core.errors import SparkError
from .._deploy import trials
from .._deploy.store import Deployment
from . import record as records
from .stage import NOTICED_WITHIN_S, Stage
from .tuner import Tuner


@dataclass(frozen=True)
class TuneJob:
    name: str


def tune(deployment: Deployment, clock: Clock, tell: Callable[[str], None]) -> None:
    if not (record := records.load(deployment)):
        raise SparkError("The tune's record is lost. Run --tags tune again.")
    if record.ending:
        return
    try:
        with trials.tuning(deployment):
            stage = Stage(deployment, record.order, clock)
            Tuner(record, stage, clock, lambda: records.save(deployment, record), tell).run()
    finally:
        clock.sleep(NOTICED_WITHIN_S)


def _work(job: jobs.Job, spec: TuneJob) -> TuneJob:
    def tell(line: str) -> None:
        print(line)
        job.progress(line)

    tune(Deployment(job.layout, spec.name), Clock(), tell)
    return spec


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, TuneJob, _work)
