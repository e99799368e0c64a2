import getpass
import json
import os
import socket
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.clock import Clock
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import secrets, status, switch
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import resources
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import supervisor, vllm_service, watchdog
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.commands import Rank
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.follower import Follower
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.leader import Leader
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Executor, Member, Policy
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest
from lab import goal, wait_for

UNIT = "0::/system.slice/spark-vllm.service\n"
PORTS = 4  # vLLM's and its supervisor's, the heartbeat's and torch's


class SkippingClock(Clock):
    """It stands still but for `skip`, which waits for the threads that sleep by it. A sleep takes a moment."""

    def __init__(self):
        self._now, self._sleeps, self.is_off = 0.0, Counter(), False

    def now(self):
        return self._now

    def sleep(self, seconds):
        thread = threading.current_thread()
        self._sleeps[thread] += 1
        time.sleep(0.005)
        if self.is_off and thread.name == "systemd":
            raise SystemExit

    def skip(self, seconds, step=2):
        for _ in range(int(seconds / step)):
            self._now += step
            before, deadline = dict(self._sleeps), time.monotonic() + 1
            while time.monotonic() < deadline and any(
                thread.is_alive() and self._sleeps[thread] < count + 2 for thread, count in before.items()
            ):
                time.sleep(0.005)


def reserve_ports(held):
    """Return the first of some ports in a row, which nothing else will take until `held` ends.

    They lie below the range from which the kernel picks the port of each outgoing connection. Other test processes
    keep off them by a name in the abstract socket namespace, which is freed however this process ends.
    """
    lowest_ephemeral = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    end = min(lowest_ephemeral, 20000)
    for first in range(end - 1000 * PORTS, end, PORTS):
        with suppress(OSError), ExitStack() as claim:
            claim.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0spark-vllm-test-port-{first}")
            for port in range(first, first + PORTS):
                socket.create_server(("127.0.0.1", port)).close()
            held.enter_context(claim.pop_all())
            return first
    raise OSError(f"No {PORTS} ports in a row are free below {end}.")


@cache
def planned_setup():
    return goal.ranks(goal.plan(goal.sparks()))[0].setup


class Node:
    """A node in a folder. A thread stands for systemd: it starts the supervisor again whenever that ends."""

    def __init__(self, root, host, clock):
        self.host, self.clock, self.supervisor, self.exits = host, clock, None, []
        self.layout = Layout(getpass.getuser(), *(str(root / host / name) for name in ("opt", "data", "etc", "run")))
        self.deployment, self.home = Deployment(self.layout), self.layout.home
        self.model, self.venv = self.layout.models / "model", self.layout.releases / "r-00000000/venv"
        self._thread, self._is_on = threading.Thread(), False
        script = Path(__file__).with_name("scripted_vllm.py").read_text()
        files.write(self.venv / "bin/vllm", f"#!{sys.executable} -S\n{script}", mode=0o755)
        for path in (self.venv.with_name("release.json"), self.model / "weights", self.home / "key"):
            files.write(path, "key")
        self.layout.logs.mkdir()
        manifest.seal(self.model)
        self.fails()
        self.set_policy()
        secrets.save(self.layout, secrets.Secrets("key", "token"))
        status.make_folder(self.deployment)

    def fails(self, *failures):
        files.write(self.home / "failures", json.dumps(failures))

    def set_policy(self, **fields):
        self.deployment.save_policy(Policy(**{"restart_delay_seconds": 0, **fields}))

    def behaves(self, name, values):
        files.write(self.home / name, json.dumps(values))

    def begin(self, name, fallback="", **more):
        setup = self.deployment.setup(name)
        switch.begin(self.deployment, setup, fallback=fallback, ray_only=False, is_trial=False, **more)
        if not self._thread.is_alive():
            self.boot()

    def boot(self):
        self._is_on, self._thread = True, threading.Thread(target=self._keep_running, name="systemd", daemon=True)
        self._thread.start()

    def may_start(self):
        """Stands for what else the launcher does."""
        return True

    def _keep_running(self):
        while self._is_on and 78 not in self.exits:
            switch.launched(self.deployment)
            if not self.may_start():
                return
            if not (setup := self.deployment.setup(self.slots.active)):
                return
            rank = Rank(self.deployment, setup, "127.0.0.1", "127.0.0.1")
            self.supervisor = (Follower if setup.rank else Leader)(rank, self._record, self.clock)
            try:
                self.exits.append(vllm_service.supervise(self.supervisor))
            except SystemExit:
                return
            finally:  # the end of its process and of its unit
                self.supervisor.end_ranks(0)
                if isinstance(self.supervisor, Leader):
                    self.supervisor.leave_gateway()
                for peer in self.supervisor.peers.values():
                    peer.close()

    def _record(self, report):
        switch.record(self.deployment, report)
        return True

    def power_off(self):
        self._is_on = False
        if self._thread.is_alive():
            self._thread.join(30)

    @property
    def slots(self):
        return self.deployment.slots()

    @property
    def restarts(self):
        return status.restarts(self.deployment)

    @property
    def status(self):
        return json.loads(files.read(self.deployment.status_folder / "vllm.json") or "{}")

    @property
    def starts(self):
        return [json.loads(line) for line in files.read(self.home / "starts").splitlines()]

    def serves(self, name):
        return (self.status.get("phase"), self.status.get("setup"), self.slots.active) == ("serving", name, name)


class Cluster:
    def __init__(self, root):
        self.clock, self.free, self.held = SkippingClock(), 100 << 30, ExitStack()
        self.a, self.b = (Node(root, host, self.clock) for host in "ab")

    def store(self, name, hosts, *arguments):
        """The goal model's set-up, on these nodes."""
        first = reserve_ports(self.held)
        ports = {"api_port": first, "cluster_port": first + 2}
        members = [Member(host, "lo", host, "127.0.0.1") for host in hosts]
        executor = Executor.NATIVE if hosts[1:] else Executor.SINGLE
        common = replace(planned_setup(), id=name, executor=executor, nodes=members, release="r-00000000", **ports)
        for rank, node in enumerate(getattr(self, host) for host in hosts):
            own = {"venv": str(node.venv), "env": {"HOME": str(node.home)}, "model_folders": [str(node.model)]}
            own.update(vision=False, max_model_len=12)
            words = [*common.arguments, *arguments]
            node.deployment.save_setup(replace(common, rank=rank, arguments=words, **own))

    def serve(self, name, hosts, *arguments):
        self.store(name, hosts, *arguments)
        nodes = [getattr(self, host) for host in hosts]
        for node in nodes:
            node.begin(name, node.slots.good)
        self.until(lambda: all(node.serves(name) and node.slots.good == name for node in nodes))

    def until(self, condition, step=1):
        """Let time pass, but slowly enough for the programs to start."""

        def check():
            self.clock.skip(step, step)
            return condition()

        return wait_for(check, "the condition", 40, interval=0.1)

    def add_process(self, pid, cgroup=UNIT):
        files.write(resources.PROC / str(pid) / "cgroup", cgroup)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    made = Cluster(tmp_path)
    monkeypatch.setattr(resources, "PROC", tmp_path / "proc")
    monkeypatch.setattr(resources, "read_memory", lambda: resources.Memory(128 << 30, made.free))
    monkeypatch.setattr(resources, "free_shared_memory", lambda: None)
    monkeypatch.setattr(watchdog.gpu, "read_utilization", lambda: 99)
    monkeypatch.setattr(supervisor, "NVIDIA_SMI", "true")
    made.add_process(os.getpid())
    yield made
    made.clock.is_off = True
    for node in (made.a, made.b):
        node.power_off()
    made.held.close()
