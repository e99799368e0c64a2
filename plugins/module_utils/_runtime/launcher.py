"""How both services begin: the few steps that need root, and then the set-up's own runtime as the account.

The supervisor cannot write the slots, which are root's. A child of the launcher stays root to take one report.
"""

from __future__ import annotations

import json
import os
import pwd
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from .._core import codec, proc
from .._core.clock import Clock
from .._core.errors import SparkError
from .._core.layout import Layout
from .._core.records import DamagedFileError
from .._deploy import readiness, status, store, switch, units
from .._deploy.status import StatusFile
from .._deploy.store import Deployment
from .._deploy.switch import Event, StartReport
from .._fabric import rails
from .._host import resources
from .._schema.deployment import Executor, Failure, Setup
from .._schema.status import Phase, Service
from .commands import Rank
from .live_settings import LiveSettings

_LONGEST_REPORT = 1 << 20


@dataclass
class Recorder:
    """The process that stores one report. It then ends, so nothing runs as root beside a server that serves."""

    pid: int = 0
    pipe: int = -1

    @classmethod
    def start(cls, deployment: Deployment) -> Recorder:
        reading, writing = os.pipe()
        if pid := os.fork():
            os.close(reading)
            os.set_inheritable(writing, True)
            return cls(pid, writing)
        try:
            os.close(writing)
            with os.fdopen(reading, "rb") as stream:
                if text := stream.read(_LONGEST_REPORT):
                    switch.record(deployment, codec.decode(StartReport, json.loads(text)))
        except BaseException:  # nothing may lead this copy back into the launcher
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def record(self, report: StartReport) -> bool:
        """Hand a report over, wait until it is stored, and return whether it is."""
        pid, self.pid = self.pid, 0
        if not pid:
            return False
        with os.fdopen(self.pipe, "w") as stream:
            json.dump(codec.encode(report), stream)
        return os.waitpid(pid, 0)[1] == 0


_RETRY_S = 10


@dataclass(frozen=True)
class Launch:
    """What the launcher hands to a service, which can be of an older runtime. Others can read it."""

    deployment: Deployment
    setup: str
    address: str
    leader: str
    recorder: Recorder

    @classmethod
    def parse(cls, argv: Sequence[str]) -> Launch:
        return codec.decode(cls, json.loads(argv[0]))

    def rank(self) -> Rank:
        if not (setup := self.deployment.setup(self.setup)):
            raise SparkError(f"The set-up {self.setup} has been removed.")
        return Rank(self.deployment, setup, self.address, self.leader)


def main(argv: Sequence[str]) -> int:
    return launch(Deployment(Layout(*argv[2:]), argv[1]), Service(argv[0]), Clock())


def launch(deployment: Deployment, service: Service, clock: Clock) -> int:
    layout = deployment.layout
    status.make_folder(deployment)
    if service is Service.VLLM:
        with suppress(DamagedFileError, OSError):  # named below, or by the supervisor
            switch.launched(deployment)
            if not switch.settle_displaced(deployment):
                return units.NO_RESTART
    setup = _active_setup(deployment, service, clock)
    if setup.executor is not Executor.RAY if service is Service.RAY else not setup.arguments:
        return units.NO_RESTART
    status_file = StatusFile(deployment, service, setup.id)
    # CUDA would run this setuid helper by itself, which the units do not allow.
    proc.run(["nvidia-modprobe", "--unified-memory", "--create-nvidia-device-file=0"], check=False, timeout=60)
    try:
        units.load_firewall(layout, {deployment.name: setup})
        store.place_files(layout, setup)
        with suppress(FileExistsError):
            layout.short_logs.symlink_to(layout.logs)
        if not (addresses := _addresses(deployment, setup, status_file, clock)):
            return 1
    except (SparkError, OSError) as error:
        status_file.set_phase(Phase.FAILED, str(error))
        if service is Service.VLLM and deployment.slots().can_go_back:
            switch.record(deployment, StartReport(Event.FAILED, setup.id, failure=Failure(f"{setup.host}: {error}")))
        else:
            clock.sleep(_RETRY_S)
        return 1
    recorder = Recorder.start(deployment) if service is Service.VLLM else Recorder()
    order = json.dumps(codec.encode(Launch(deployment, setup.id, *addresses, recorder)))
    command = layout.command(f"_runtime.{service.value}_service", order, runtime=setup.runtime)
    resources.keep_to_big_cores()
    account = pwd.getpwnam(layout.user)
    os.initgroups(layout.user, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)
    os.chdir(layout.home)
    return os.execv(command[0], command)


def _active_setup(deployment: Deployment, service: Service, clock: Clock) -> Setup:
    """Return the active set-up, once a damaged file is mended. Ending would only have systemd start us again."""
    status_file = StatusFile(deployment, service, "")
    while True:
        try:
            return deployment.active()
        except SparkError as error:
            said = readiness.damaged(error.evidence) if isinstance(error, DamagedFileError) else error
            status_file.set_phase(Phase.FAILED, str(said))
            clock.sleep(2)


def _addresses(deployment: Deployment, setup: Setup, status_file: StatusFile, clock: Clock) -> tuple[str, str] | None:
    """Wait for this node's address and the leader's. Return them, or None if another set-up has become active."""
    me, leader, began = setup.nodes[setup.rank], setup.nodes[0], clock.now()
    while (slots := deployment.slots()).active == setup.id:
        if not (own := rails.own_address(me.interface, me.address)):
            waits = f"for {me.interface} to have a link and {me.address or 'an address'} [fabric-ip-lost]"
        elif there := (leader.address or rails.peer_address(me.interface, leader.mac)) if setup.rank else own:
            return own, there
        else:
            waits = f"for {leader.host} to have an address on the fabric"
        status_file.set_phase(Phase.WAITING, waits)
        if slots.can_go_back and clock.now() - began > (limit := LiveSettings(deployment).policy.wait_seconds):
            raise SparkError(f"It waited {limit} s in vain {waits}.")
        clock.sleep(1)
    return None
