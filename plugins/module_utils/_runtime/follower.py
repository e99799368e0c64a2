"""A follower's part of a start. It runs what its leader runs. Under Ray it starts no vLLM, and only watches."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable
from typing import NoReturn

from .._core.clock import Clock
from .._deploy.switch import Event, StartReport
from .._schema.deployment import Cause, Executor, Failure
from .._schema.status import Phase
from . import heartbeat
from .commands import Rank
from .faults import Fault
from .process import WorkerLogs
from .supervisor import TICK_S, Supervisor

_LOOK_UP_AGAIN_S = 20


class Follower(Supervisor):
    def __init__(self, rank: Rank, record: Callable[[StartReport], bool], clock: Clock) -> None:
        super().__init__(rank, record, clock)
        self._leader = self.setup.nodes[0].host
        self._worker_lines: deque[str] = deque(maxlen=1000)
        self._logs: WorkerLogs | None = None
        self._has_served = False

    def run(self) -> NoReturn:
        self.make_room()
        leader = self._find_leader()
        self.peers = {self._leader: leader}
        self._wait_for_go(leader)
        self._logs = WorkerLogs(self.deployment.logs) if self.setup.executor is Executor.RAY else None
        self.local.safer = leader.remote.safer
        self.begin(runs_vllm=not self._logs)
        while True:
            self._mirror(leader)
            self.tick()

    def _show_wait(self, detail: str) -> None:
        obstacle = self.local.obstacle
        self.status_file.set_phase(Phase.FAILED if obstacle else Phase.WAITING, obstacle or detail)

    def _find_leader(self) -> heartbeat.Peer:
        setup, rank, began = self.setup, self.rank, self.clock.now()
        while True:
            self.check_readiness()
            self._show_wait(f"for {self._leader}")
            led = self.led_setups()
            if setup.id in led:
                if peer := heartbeat.dial(rank.address, rank.leader, setup.cluster_port, self.local, self.clock):
                    return peer
            elif led:
                self.follow(min(led))
            # The leader of a set-up that never served may have gone back, to one that this node leads.
            waited, slots = self.clock.now() - began, self.slots
            fallback = slots.switch.fallback if slots.is_switching else slots.good
            if waited > self.settings.policy.peer_seconds and fallback in set(self.deployment.setups()) - {setup.id}:
                self.follow(fallback)
            is_due = setup.dynamic and waited > _LOOK_UP_AGAIN_S
            if slots.switch.displaced and (is_due := is_due or waited > self.settings.policy.peer_seconds):
                self.record(StartReport(Event.ALONE, setup.id))
            if is_due:
                raise Fault(f"{self._leader} does not answer at {rank.leader}.", Cause.PEER_LOST)
            self.clock.sleep(2 * TICK_S)

    def _wait_for_go(self, leader: heartbeat.Peer) -> None:
        while not leader.remote.go:
            self.check_readiness()
            self._show_wait(f"for {self._leader} to start the ranks")
            self.hold_turn(self.setup.host in leader.remote.turns)
            if leader.remote.has_ray:
                self.status_file.set_has_leader()
            if leader.closed or leader.silence > self.settings.policy.peer_seconds:
                raise Fault(f"{self._leader} has left, or runs another set-up.", Cause.PEER_LOST)
            self.clock.sleep(TICK_S)

    def _read_workers(self) -> None:
        """Copy the lines of Ray's workers to this node's journal. A leader that is lost or ending passes on none."""
        for line in self._logs.new_lines() if self._logs else ():
            sys.stdout.buffer.write(f"{line}\n".encode())
            sys.stdout.flush()
            self._worker_lines.append(line)
            self.errors.feed(line, is_from_worker=True)

    def _mirror(self, leader: heartbeat.Peer) -> None:
        self._read_workers()
        self.local.error = self.errors.first()
        self.local.progress_lines = self.child.progress_lines if self.child else 0
        beat = leader.remote
        if beat.phase is Phase.SERVING:
            self.hold_turn(False)
            # There is one report to make, and a trial may yet be kept.
            if not (self._has_served or beat.is_trial):
                self._has_served = True
                self.record(StartReport(Event.SERVED, self.setup.id, beat.safer))
        self.status_file.set_phase(beat.phase, f"rank {self.setup.rank}")

    def evidence(self) -> dict[str, str]:
        return {**super().evidence(), "Ray's workers": "\n".join(self._worker_lines)}

    def conclude(self, failure: Failure) -> int:
        self._read_workers()
        self.local.error = self.errors.first()
        self.stop(failure)
        return 1
