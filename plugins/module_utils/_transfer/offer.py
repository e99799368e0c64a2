"""The job that offers folders for as long as one copy lasts."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping, Sequence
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


def start(call: Call, name: str, terms: object, secret: str = "") -> dict[str, int]:
    """Start the job of an offer or a relay, and return its port on each address."""
    sandbox = {"ProtectSystem": "full"}
    while True:
        try:
            jobs.follow(call, name, f"_transfer.{name}", terms, Nothing, secret=secret, properties=sandbox, wait=0.1)
        except Pending as pending:
            if pending.progress:
                return codec.decode(dict[str, int], json.loads(pending.progress))
        else:
            raise SparkError("The offer of files ended before the copy began. Run again.")


def withdraw(*names: str) -> None:
    systemd.ctl("stop", *map(jobs.unit_name, names), check=False)


def stay(job: jobs.Job, ports: Mapping[str, int], last_used: Callable[[], float]) -> Nothing:
    """Tell the ports to `start`, and return once they have long been idle."""
    job.progress(json.dumps(ports))
    while (idle := time.monotonic() - last_used()) < IDLE_SECONDS:
        time.sleep(IDLE_SECONDS - idle)
    return Nothing()


def _serve(job: jobs.Job, terms: Terms) -> Nothing:
    offer = Offer(terms.folders, terms.peers, job.secret)
    with listening(offer, terms.addresses) as ports:
        return stay(job, ports, lambda: offer.last_used)


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, Terms, _serve)
