"""One start of vLLM on one node, from the wait for its peers to the fault that ends it: what all ranks share."""

from __future__ import annotations

import fcntl
import os
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from .._core import files, proc
from .._core.clock import Clock
from .._core.errors import SparkError
from .._deploy import readiness, status, trials
from .._deploy.status import StatusFile
from .._deploy.switch import Event, StartReport
from .._host import resources
from .._host.gpu import NVIDIA_SMI
from .._schema.deployment import Cause, Executor, Failure, Slots
from .._schema.status import Heartbeat, Phase, Service
from . import heartbeat, watchdog
from .commands import Rank
from .faults import Fault
from .live_settings import LiveSettings
from .process import Child, ErrorFinder


class Turn:
    """A lock on the node, which ends with its holder.

    Deployments that share a node load one at a time, since vLLM judges its own use by the memory that is free.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._descriptor = folder, -1

    def hold(self, wanted: bool) -> bool:
        """Take it if it is free, or give it up. Returns whether it is held."""
        if wanted and self._descriptor < 0:
            self._descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                wanted = False
        if not wanted and self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
        return wanted


def hosts_asked(hosts: Collection[str], holding: Collection[str]) -> list[str]:
    """Return the hosts that are to hold their turn now. All go by name, so no two deployments wait for each other."""
    order = sorted(hosts)
    return order[: next((at for at, host in enumerate(order, 1) if host not in holding), len(order))]


_INCIDENTS_KEPT = 20


def _describe_processes(pids: Iterable[str]) -> str:
    rows = []
    for pid in pids:
        title = files.read(f"/proc/{pid}/cmdline").replace("\0", " ").strip()[:100]
        rows.append(f"{pid:>8} {''.join(proc.stat(pid)[:1])} {files.read(f'/proc/{pid}/wchan'):<24} {title}")
    return "\n".join(rows)


def _save_evidence(folder: Path, reason: str, sections: Mapping[str, str]) -> str:
    """Save the evidence, and return its path, or nothing on a full disk, which must not stop the restart."""
    card = proc.run([NVIDIA_SMI], check=False, timeout=5).stdout
    parts = {**sections, "Memory": files.read("/proc/meminfo"), "GPU": card}
    text = "\n\n".join([reason, *(f"== {name}\n{text}" for name, text in parts.items() if text)])
    path = folder / f"incident-{time.strftime('%Y%m%d-%H%M%S')}.txt"
    try:
        for old in sorted(folder.glob("incident-*.txt"))[: 1 - _INCIDENTS_KEPT]:
            old.unlink()
        files.write(path, text, mode=0o640)
    except OSError:
        return ""
    return str(path)


TICK_S, _LONGEST_TICK_S = 0.25, 1
_FASTEST_FALL = 10 << 30  # of free memory, in bytes a second, that is noticed before the floor
_SLOW_TICK_S = 2
_MISSED_BEATS_S = 5
_STEADY_BYTES = 64 << 20


class Interval:
    """A timer that is due at once, and then at most once in so many seconds."""

    def __init__(self, clock: Clock, seconds: float) -> None:
        self._clock, self._seconds, self._due = clock, seconds, clock.now()

    def is_due(self) -> bool:
        if due := self._clock.now() >= self._due:
            self._due = self._clock.now() + self._seconds
        return due


class Supervisor(ABC):
    """What the leader and the followers share. `record` stores a report in the slots, and says whether it could."""

    def __init__(self, rank: Rank, record: Callable[[StartReport], bool], clock: Clock) -> None:
        self.rank, self.setup, self.deployment = rank, rank.setup, rank.deployment
        self.record, self.clock = record, clock
        self.status_file = StatusFile(self.deployment, Service.VLLM, self.setup.id)
        self.settings = LiveSettings(self.deployment)
        self.slots = Slots(self.setup.id)
        self.local = Heartbeat(self.setup.host, self.setup.id)
        self.peers: dict[str, heartbeat.Peer] = {}
        self.errors = ErrorFinder(self.setup.host, rank.hosts_by_address)
        self.child: Child | None = None
        self.began = False  # whether ranks have been told to start
        self._turn = Turn(self.deployment.layout.statuses)
        self._ray_pid = 0
        self._model_stamp = ""
        self._least_memory = resources.read_memory().available
        self._last_memory, self._memory_waits = 0, "for memory"
        self._slow_tick, self._readiness_tick = Interval(clock, _SLOW_TICK_S), Interval(clock, 1)
        self._stamp_tick = Interval(clock, 10)
        self._compilers: set[str] = set()
        self._cgroups = resources.Cgroups()
        self._silent_compiles = watchdog.SilentCompiles(watchdog.IdleGpu())

    @abstractmethod
    def run(self) -> NoReturn:
        """Start and watch the rank. It ends only by raising a fault."""

    @abstractmethod
    def conclude(self, failure: Failure) -> int:
        """End all ranks, and return the service's exit status."""

    def refresh(self) -> None:
        """Take up what a run has changed. A damaged file changes nothing."""
        self.settings.refresh()
        self.local.password = heartbeat.password(
            self.settings.secrets.token, self.setup.id, of_leader=self.setup.rank == 0
        )
        with suppress(SparkError, OSError):
            slots = self.deployment.slots()
            self.slots = slots if slots.active else self.slots
        if self.slots.active != self.setup.id:
            raise Fault(f"{self.setup.host} changes to another set-up.", Cause.RESTART)

    def hold_turn(self, wanted: bool) -> None:
        if (is_held := self._turn.hold(wanted)) != self.local.has_turn:
            self.local.has_turn = is_held
            self.tell_peers()

    def tell_peers(self) -> None:
        """Send the heartbeat without waiting for the next beat."""
        for peer in self.peers.values():
            peer.send()

    def make_room(self) -> None:
        resources.free_shared_memory()
        resources.free_page_cache(self.deployment.layout.models)

    def check_readiness(self) -> None:
        """Note in the heartbeat what this node waits for, and what someone must mend first."""
        if self._readiness_tick.is_due():
            self.refresh()
            obstacles = (
                *readiness.damaged_secrets(self.deployment, self.setup, require_key=self.settings.policy.require_key),
                *readiness.full_disks(self.deployment),
                *readiness.changed_models(self.setup),
            )
            self.local.obstacle = " ".join(
                f"[{one.id}] {self.setup.host}: {one.evidence} {one.fix}" for one in obstacles
            )
            self._note_free_memory()
        self.local.waits = self._memory_waits or ("" if self._ray_is_formed() else "for its Ray")
        self.local.ready = not (self.local.waits or self.local.obstacle)

    def _note_free_memory(self) -> None:
        """Note whether enough memory is free. It must also no longer be rising, which would upset vLLM's profiling."""
        free, needed = resources.read_memory().available, self.setup.needed_bytes
        short = f"for {needed / 2**30:.0f} GiB of free memory, and has {free / 2**30:.0f} [free-memory-startup]"
        self._memory_waits = (
            short if free < needed else "for memory" if free - self._last_memory > _STEADY_BYTES else ""
        )
        self._last_memory = free

    def _ray_is_formed(self) -> bool:
        if self.setup.executor is not Executor.RAY:
            return True
        ray = status.read(self.deployment, Service.RAY)
        self._ray_pid = ray.pid if ray else 0
        return bool(ray and (ray.phase, ray.setup) == (Phase.FORMED, self.setup.id))

    def led_setups(self) -> set[str]:
        """Return the stored set-ups that another node is gathering followers for."""
        stored = {name: setup for name, setup in self.deployment.setups().items() if setup.rank}
        looked_up = {self.setup.nodes[0].mac: self.rank.leader}
        leaders = {
            (one.nodes[0].address or looked_up.get(one.nodes[0].mac), one.cluster_port) for one in stored.values()
        }
        token = self.settings.secrets.token
        led = {heartbeat.ask(address, port, token) for address, port in leaders if address} - {""}
        return led & set(stored) or (led and led & trials.ids(self.deployment))

    def follow(self, setup_id: str) -> NoReturn:
        if self.record(StartReport(Event.FOLLOW, self.setup.id, follow=setup_id)):
            raise Fault(f"{self.setup.host} changes to the set-up {setup_id}.", Cause.RESTART)
        raise Fault(f"{self.setup.host} cannot store that it changes to the set-up {setup_id}.")

    def begin(self, *, runs_vllm: bool) -> None:
        self.began = True
        self._model_stamp = readiness.model_stamp(self.setup)
        self.status_file.set_model_stamp(self._model_stamp)
        if runs_vllm:
            stages = {mark for choice in self.setup.safer_choices for mark in (*choice.begins_at, choice.ends_at)}
            env = {**self.rank.vllm_environment, **self.rank.safer_variables(self.local.safer)}
            self.child = Child(self.rank.vllm(self.local.safer), env, self.errors, stages - {""})

    def watch(self, done: Callable[[], object]) -> None:
        """Return when `done` is true."""
        while not done():
            self.tick()

    def tick(self) -> None:
        """Wait a moment, or raise at a fault on any node."""
        free = resources.read_memory().available
        self._check_node(free)
        self._check_peers(self.settings.policy.peer_seconds)
        # Each waking takes a core from a rank. So one that serves is left alone while memory is far from the floor.
        to_floor = (free - (self.settings.policy.memory_floor_mib << 20)) / _FASTEST_FALL
        is_serving = self.status_file.phase is Phase.SERVING
        self.clock.sleep(min(max(to_floor, TICK_S), _LONGEST_TICK_S) if is_serving else TICK_S)

    def _check_node(self, free: int) -> None:
        host = self.setup.host
        if free < self.settings.policy.memory_floor_mib << 20:
            self.end_ranks(0)  # before anything slow: a Spark that runs out of memory freezes
            raise Fault(
                f"{host} had only {free >> 20} MiB of memory left, so vLLM was killed [uma-host-wedge].",
                Cause.MEMORY,
            )
        if self.child and (ending := self.child.ended()):
            self._check_peers(_MISSED_BEATS_S)  # vLLM can die of a lost peer before we would give that peer up
            raise Fault(f"vLLM on {host} {ending}.", Cause.CRASH)
        if free < self._least_memory - _STEADY_BYTES:
            self._least_memory = free
            self.local.memory_steps += 1
        if self._slow_tick.is_due():
            self.refresh()
            self._note_compiles()
            ray = status.read(self.deployment, Service.RAY)
            if self._ray_pid and not (ray and (ray.pid, ray.phase) == (self._ray_pid, Phase.FORMED)):
                raise Fault(f"Ray ended on {host}.", Cause.RAY_ENDED)
        if self._stamp_tick.is_due() and readiness.model_stamp(self.setup) not in ("", self._model_stamp):
            raise Fault(f"The model's files on {host} have been repaired.", Cause.RESTART)

    def _processes(self) -> list[str]:
        """Return the processes of this deployment's two units."""
        return self._cgroups.members(filter(None, (os.getpid(), self._ray_pid)))

    def _note_compiles(self) -> None:
        """Note in the heartbeat whether the ranks compile.

        vLLM's first process is left out: it only serves HTTP, and is busy with clients while the ranks hang.
        """
        others = {str(pid) for pid in (os.getpid(), self._ray_pid, self.child and self.child.pid)}
        ranks = {pid: stat for pid in self._processes() if pid not in others and (stat := proc.stat(pid))}
        before, self._compilers = self._compilers, watchdog.compilers(ranks)
        # One compiler that goes on and on may be stuck, so it counts only for as long as a silent compile would.
        self.local.compiles += bool(self._compilers - before)
        self.local.silent_compiles += self._silent_compiles.seen(ranks) or bool(self._compilers)
        self.local.building = watchdog.build_folder(self._compilers)

    def _check_peers(self, patience: int) -> None:
        for host, peer in self.peers.items():
            closed, beat = peer.closed, peer.remote  # in this order, or its last words could be missed
            if beat.failure:
                raise Fault(beat.failure.reason, beat.failure.cause)
            if closed:
                raise Fault(f"{host} has left the cluster.", Cause.PEER_LOST)
            if peer.silence > patience:
                raise Fault(f"{host} has been silent for {peer.silence:.0f} s.", Cause.PEER_LOST)

    def evidence(self) -> dict[str, str]:
        log = "".join(list(self.child.lines)) if self.child else ""
        return {"Processes": _describe_processes(self._processes()), "Log": log}

    def stop(self, failure: Failure, grace: float = 0) -> str:
        """End the ranks on all nodes. Returns the path of the incident, if this is one."""
        is_incident = self.began and failure.cause not in (Cause.RESTART, Cause.STOPPED)
        evidence = self.evidence() if is_incident else {}
        self.end_ranks(grace)  # the old head is gone before any follower looks for a new one
        self.local.failure = failure
        self.hold_turn(False)
        self.tell_peers()
        if path := _save_evidence(self.deployment.logs, failure.reason, evidence) if is_incident else "":
            print(f"spark: the evidence is in {path}", flush=True)
        return path

    def end_ranks(self, grace: float) -> None:
        """End this node's ranks, and Ray too, as only that ends a worker which is frozen. systemd starts a new Ray."""
        if self.child:
            self.child.stop(grace)
        ray = status.read(self.deployment, Service.RAY)
        if self.began and ray and ray.pid == self._ray_pid:
            with suppress(ProcessLookupError):
                os.kill(ray.pid, signal.SIGKILL)
