"""spark-vllm, on every node. It ends at the first fault: systemd then clears up and starts it again."""

from __future__ import annotations

import signal
import sys
import time
import traceback
from collections.abc import Sequence

from .._core.clock import Clock
from .._deploy import units
from .._schema.status import FaultKind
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
        kind = FaultKind.RESTART if units.is_ended_by_a_run(rank.deployment, started) else FaultKind.STOPPED
        supervisor.stop(Fault(f"{rank.setup.host} was stopped.", kind), _GRACE_S)
        raise


def supervise(supervisor: Supervisor) -> int:
    """The service's exit status."""
    try:
        supervisor.run()
    except Fault as known:
        fault = known
    except Exception as error:  # a flaw of our own must end a switch too, and count as a restart
        traceback.print_exc()
        fault = Fault(f"{supervisor.setup.host} cannot run vLLM: {error}")
    print(f"spark: {fault.message}", flush=True)
    return supervisor.conclude(fault)
