"""spark-vllm, on every node. It ends at the first fault: systemd then clears up and starts it again."""

from __future__ import annotations

import signal
import sys
import time
import traceback
from collections.abc import Sequence

from .._core.clock import Clock
from .._deploy import units
from .._schema.deployment import Cause, Failure
from .faults import Fault
from .follower import Follower
from .launcher import Launch
from .leader import Leader
from .supervisor import Supervisor

_GRACE_S = 10


def main(argv: Sequence[str]) -> int:
    launch, started = Launch.parse(argv), time.time()
    rank = launch.rank()
    supervisor = (Follower if rank.setup.rank else Leader)(rank, launch.recorder.record, Clock())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        return supervise(supervisor)
    except SystemExit:
        cause = Cause.RESTART if units.is_ended_by_a_run(rank.deployment, started) else Cause.STOPPED
        supervisor.stop(Failure(f"{rank.setup.host} was stopped.", cause=cause), _GRACE_S)
        raise


def supervise(supervisor: Supervisor) -> int:
    """Run a supervisor until it fails, and return the service's exit status."""
    try:
        supervisor.run()
    except Fault as fault:
        failure = fault.failure
    except Exception as error:  # a flaw of our own must end a switch too, and count as a restart
        traceback.print_exc()
        failure = Failure(f"{supervisor.setup.host} cannot run vLLM: {error}")
    print(f"spark: {failure.reason}", flush=True)
    return supervisor.conclude(failure)
