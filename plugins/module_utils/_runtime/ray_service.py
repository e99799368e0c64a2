"""spark-ray: runs this node's Ray, and ends when that is gone, so that systemd starts a new one."""

from __future__ import annotations

import inspect
import json
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

from .._core import files
from .._core.clock import Clock
from .._core.errors import SparkError
from .._deploy import readiness, status
from .._deploy.status import StatusFile
from .._fabric import rails
from .._schema.deployment import Cause, Slots
from .._schema.status import Phase, Service
from . import ray_nodes
from .commands import Rank
from .faults import Fault
from .launcher import Launch
from .live_settings import LiveSettings
from .process import Child, ErrorFinder
from .watchdog import StallTimer

_SESSIONS_KEPT = 3
_LOOK_UP_AGAIN_S = 20
_RETRY_S = 10
_AFTER_HEARTBEAT_S = 15


def main(argv: Sequence[str]) -> int:
    service = RayService(Launch.parse(argv).rank(), Clock())
    try:
        service.run()
    except (SparkError, OSError) as error:
        service.conclude(error)
    return 1


def _connect(address: str, port: int) -> OSError | None:
    try:
        socket.create_connection((address, port), timeout=2).close()
    except OSError as error:
        return error
    return None


class RayService:
    def __init__(self, rank: Rank, clock: Clock) -> None:
        self._rank, self._setup, self._deployment, self._clock = rank, rank.setup, rank.deployment, clock
        self._status_file = StatusFile(rank.deployment, Service.RAY, rank.setup.id)
        self._errors = ErrorFinder(rank.setup.host, {})
        self._slots = Slots(rank.setup.id)
        self._ray: Child | None = None
        self._is_formed = False

    def run(self) -> None:
        rank, setup = self._rank, self._setup
        for old in sorted(self._deployment.logs.glob("ray/session_2*"))[:-_SESSIONS_KEPT]:
            files.remove(old)
        self._until(self._has_no_obstacle, 1)
        # Without this file a head asks cloud metadata services where it runs, even with statistics off.
        files.write(self._deployment.layout.home / "ray_bootstrap_config.yaml", "{}\n")
        if setup.rank:
            began = self._clock.now()
            self._until(lambda: self._finds_head(began), 0.25)

        self._status_file.set_phase(Phase.STARTING)
        ray = self._ray = Child(rank.ray, rank.environment, self._errors, ["Ray runtime started"])
        self._until(lambda: ray.passed, 0.2)
        if setup.rank:
            self._status_file.set_phase(Phase.FORMED, f"joined {rank.leader}")
        else:
            script = [f"{setup.venv}/bin/python", "-c", inspect.getsource(ray_nodes), str(len(setup.nodes))]
            lister = Child(script, rank.environment, self._errors)
            self._until(lambda: self._lists_all(lister), 0.2)
        self._is_formed = True
        timer, settings = StallTimer(self._clock), LiveSettings(self._deployment)
        self._until(lambda: self._is_lost(timer, settings), 1)
        raise SparkError("Ray's head, or this node's part of Ray, no longer answers.")

    def conclude(self, error: Exception) -> None:
        """Log why Ray has ended. It has failed only if it never formed, and is otherwise started again at once."""
        if self._is_formed or isinstance(error, Fault):
            print(f"spark: {error}", flush=True)
            return
        first = self._errors.first()
        said = [str(error), first.message if first else "", *map(str, readiness.full_disks(self._deployment))]
        self._status_file.set_phase(Phase.FAILED, " ".join(filter(None, said)))
        self._ray, began = None, self._clock.now()
        with suppress(SparkError):
            self._until(lambda: self._clock.now() - began > _RETRY_S, 0.5)

    def _until(self, condition: Callable[[], object], pause: float) -> None:
        setup = self._setup
        while True:
            with suppress(SparkError, OSError):
                slots = self._deployment.slots()
                self._slots = slots if slots.active else self._slots
            if self._slots.active != setup.id:
                raise Fault("Another set-up is active.", Cause.RESTART)
            if condition():
                return
            if self._ray and (ending := self._ray.ended()):
                raise SparkError(f"Ray {ending}.")
            if setup.dynamic and rails.own_address(setup.nodes[setup.rank].interface) != self._rank.address:
                raise Fault(f"This node no longer has {self._rank.address}.", Cause.RESTART)
            self._clock.sleep(pause)

    def _has_no_obstacle(self) -> bool:
        secrets = readiness.damaged_secrets(self._deployment, self._setup, require_key=False)
        if obstacle := " ".join(map(str, (*secrets, *readiness.full_disks(self._deployment)))):
            self._status_file.set_phase(Phase.FAILED, obstacle)
        return not obstacle

    def _finds_head(self, began: float) -> bool:
        """Return whether this follower may join the head, and it answers.

        The head of another set-up can have the same port, so the supervisor must have met its leader first.
        """
        setup, vllm = self._setup, status.read(self._deployment, Service.VLLM)
        may_join = self._slots.ray_only or (vllm and vllm.has_leader and vllm.setup == setup.id)
        if may_join and not _connect(self._rank.leader, setup.ray_port):
            return True
        self._status_file.set_phase(Phase.WAITING, f"for Ray's head on {setup.nodes[0].host}")
        if setup.dynamic and self._clock.now() - began > _LOOK_UP_AGAIN_S:
            raise Fault(f"No head answers at {self._rank.leader}.", Cause.PEER_LOST)
        return False

    def _lists_all(self, lister: Child) -> bool:
        ending, setup = lister.ended(), self._setup
        listed: list[str] = next(
            (json.loads(line[6:]) for line in reversed(list(lister.lines)) if line.startswith("nodes [")), []
        )
        planned = [node.address for node in setup.nodes]
        if len(listed) < len(planned):
            if ending:
                raise SparkError(f"Ray's node list could not be read: its reader {ending}.")
            absent = [node.host for node in setup.nodes[1:] if node.address not in listed]
            self._status_file.set_phase(Phase.WAITING, f"for {', '.join(absent) or 'this node'} to join Ray")
            return False
        if not setup.dynamic and set(listed) != set(planned):
            raise SparkError(
                f"Ray lists {', '.join(listed)}, and the plan has {', '.join(planned)} [ray-node-ip-mismatch]."
            )
        detail = f"Ray lists {len(listed)} nodes, each with a GPU: {', '.join(listed)}"
        self._status_file.set_phase(Phase.FORMED, detail)
        return True

    def _is_lost(self, timer: StallTimer, settings: LiveSettings) -> bool:
        """Return whether the head or this node's Ray is gone.

        `ray start --block` outlives a part that ends cleanly, and by minutes a head that has vanished.
        """
        port = self._setup.ray_port
        head, own = _connect(self._rank.leader, port), _connect(self._rank.address, port + 1)
        settings.refresh()
        # A lost cable is first for the heartbeat to notice, which does not count it as a failure.
        silent = timer.seconds_unchanged(bool(head)) > settings.policy.peer_seconds + _AFTER_HEARTBEAT_S and bool(head)
        return silent or any(isinstance(error, ConnectionRefusedError) for error in (head, own))
