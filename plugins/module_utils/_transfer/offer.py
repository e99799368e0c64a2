"""The job that offers folders for as long as one copy lasts."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .._core import codec, jobs, systemd
from .._core.call import Call, Nothing, Pending
from .._core.errors import SparkError
from .server import Offer, listening

JOB = "offer"
# Ends an offer that no controller is left to withdraw.
IDLE_SECONDS = 600


@dataclass(frozen=True)
class Terms:
    id: str
    folders: list[str]
    addresses: list[str]
    peers: list[str]


def start(call: Call, terms: Terms, secret: str) -> dict[str, int]:
    """Start the job, and return its port on each address."""
    sandbox = {"ProtectSystem": "full"}
    while True:
        try:
            jobs.follow(call, JOB, "_transfer.offer", terms, Nothing, secret=secret, properties=sandbox, wait=0.1)
        except Pending as pending:
            if pending.progress:
                return codec.decode(dict[str, int], json.loads(pending.progress))
        else:
            raise SparkError("The offer of files ended before the copy began. Run again.")


def withdraw() -> None:
    systemd.ctl("stop", jobs.unit_name(JOB), check=False)


def _serve(job: jobs.Job, terms: Terms) -> Nothing:
    offer = Offer(terms.folders, terms.peers, job.secret)
    with listening(offer, terms.addresses) as ports:
        job.progress(json.dumps(ports))
        while (idle := time.monotonic() - offer.last_used) < IDLE_SECONDS:
            time.sleep(IDLE_SECONDS - idle)
    return Nothing()


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, Terms, _serve)
