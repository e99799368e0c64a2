"""One start of vLLM on one node, from the wait for its peers to the fault that ends it: what all ranks share."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .._core.errors import SparkError
from . import board, compiles, link, machine, setups
from .child import Child
from .commands import Rank

TICK_S = 0.25
_SLOW_TICK_S = 2
_MISSED_BEATS_S = 5
_STEADY_BYTES = 64 << 20


class Absence(SparkError):
    """A peer is gone. Waiting for it uses up no restart."""


class Shift:
    def __init__(self, rank: Rank) -> None:
        self.rank, self.setup = rank, rank.setup
        self.host = self.setup.nodes[self.setup.rank]["host"]
        self.notice = board.Notice("vllm", self.setup.id)
        self.policy = setups.policy(rank.layout.config_dir)
        self.password = link.password(setups.secret(rank.layout.config_dir, setups.TOKEN), self.setup.id)
        self.says: dict[str, Any] = {"host": self.host, "work": 0, "compiles": 0, "silent_compiles": 0}
        self.lines: dict[str, link.Line] = {}
        self.child: Child | None = None
        self.began = False  # whether ranks have been told to start
        self._ray_pid = 0
        self._least_memory = machine.available()
        self._slow_tick = 0.0
        self._silent_compiles = compiles.SilentCompiles(compiles.IdleGpu())

    def make_room(self) -> None:
        """Wait until the model's memory is free, and no longer being let go of, which would upset vLLM's profiling."""
        machine.free_shared_memory()
        machine.free_page_cache(self.rank.layout.models)
        while True:
            before = machine.available()
            time.sleep(1)
            now, needed = machine.available(), self.setup.needed_bytes
            if now >= needed and now - before < _STEADY_BYTES:
                return
            if now < needed:
                short = f"for {needed / 2**30:.0f} GiB of free memory, and has {now / 2**30:.0f} [free-memory-startup]"
                self.says["waits"] = short
                self.notice.post("waiting", short)

    def ray_is_formed(self) -> bool:
        if self.setup.executor != "ray":
            return True
        ray = board.read("ray")
        self._ray_pid = ray.get("pid", 0)
        return (ray.get("phase"), ray.get("setup")) == ("formed", self.setup.id)

    def watch(self, done: Callable[[], object]) -> None:
        """Return when `done` is true, and raise at the first fault on any node."""
        while not done():
            self._check_node()
            self._check_peers(self.policy.peer_seconds)
            time.sleep(TICK_S)

    def _check_node(self) -> None:
        free = machine.available()
        if free < self.policy.memory_floor_mib << 20:
            self.end_ranks(0)  # before anything slow: a Spark that runs out of memory freezes
            raise SparkError(
                f"{self.host} had only {free >> 20} MiB of memory left, so vLLM was killed [uma-host-wedge]."
            )
        if self.child and (ending := self.child.ended()):
            self._check_peers(_MISSED_BEATS_S)  # vLLM can die of a lost peer before we would give that peer up
            raise SparkError(f"vLLM on {self.host} {ending}.")
        if free < self._least_memory - _STEADY_BYTES:
            self._least_memory = free
            self.says["work"] += 1
        if time.monotonic() - self._slow_tick > _SLOW_TICK_S:
            self._slow_tick = time.monotonic()
            self.policy = setups.policy(self.rank.layout.config_dir)
            self._note_compiles()
            ray = board.read("ray")
            if self._ray_pid and (ray.get("pid"), ray.get("phase")) != (self._ray_pid, "formed"):
                raise SparkError(f"Ray ended on {self.host}.")

    def _note_compiles(self) -> None:
        """vLLM's first process is left out: it only serves HTTP, and is busy with clients while the ranks hang."""
        ranks = compiles.descendants([pid for pid in (self._ray_pid, self.child and self.child.pid) if pid])
        self.says["compiles"] += compiles.has_compiler(ranks)
        self.says["silent_compiles"] += self._silent_compiles.seen(ranks)

    def _check_peers(self, patience: int) -> None:
        for host, line in self.lines.items():
            if fault := line.heard.get("fault"):
                raise (SparkError if line.heard["counted"] else Absence)(fault)
            if line.closed:
                raise Absence(f"{host} has left the cluster.")
            if line.silence > patience:
                raise Absence(f"{host} has been silent for {line.silence:.0f} s.")

    def evidence(self) -> dict[str, str]:
        return {"Processes": machine.describe_processes(), "Log": "".join(list(self.child.lines)) if self.child else ""}

    def end_ranks(self, grace: float) -> None:
        """Ray goes too, as only that ends a worker which is frozen. systemd starts a new Ray."""
        if self.child:
            self.child.stop(grace)
        if self.began and self._ray_pid and board.read("ray").get("pid") == self._ray_pid:
            with suppress(ProcessLookupError):
                os.kill(self._ray_pid, signal.SIGKILL)

    def tell_peers(self, fault: SparkError) -> None:
        self.says.update(fault=fault.message, counted=not isinstance(fault, Absence))
        for line in self.lines.values():
            line.speak()
