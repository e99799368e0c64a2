"""Lets a replica finish its requests while the gateway sends new ones to the others."""

from __future__ import annotations

import time

from .._core import proc
from .._core.call import Pending
from .._schema.deployment import Policy
from .._schema.status import Drain, Phase, Service
from . import status, units
from .store import Deployment

_HOLDS_S = 60  # until the run has stopped it
_GATEWAY_NOTICES_S = 2
_FOLLOW_S = 10


def wait(deployment: Deployment) -> None:
    """Have the gateway send no more requests, and return once none is open, or the time is up."""
    running, setup = status.read(deployment, Service.VLLM), units.running_setup(deployment)
    if not (running and setup and running.phase is Phase.SERVING and setup.rank == 0):
        return
    now, earlier = time.time(), status.drain(deployment)
    began = earlier.began if earlier and earlier.holds_for(running.pid, now) else now
    limit = (deployment.policy() or Policy()).drain_seconds
    status.save_drain(deployment, Drain(running.pid, began, now + _HOLDS_S))
    time.sleep(_GATEWAY_NOTICES_S)
    while (requests := _connections(setup.api_port)) and time.time() - began < limit:
        if time.time() - now > _FOLLOW_S:
            raise Pending(f"{deployment.name} finishes {requests} open requests")
        time.sleep(0.25)


def _connections(port: int) -> int:
    """Return how many connections the port has. The gateway opens one for each request."""
    return len(proc.run(["ss", "-Htn", "state", "established", f"sport = :{port}"]).stdout.splitlines())
