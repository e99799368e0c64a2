"""The supervisor cannot write the slots, which are root's. A child of the launcher stays root to take one report."""

from __future__ import annotations

import json
import os
import traceback
from dataclasses import dataclass

from .._core import codec
from .._deploy import switch
from .._deploy.store import Deployment
from .._deploy.switch import Report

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
                    switch.record(deployment, codec.decode(Report, json.loads(text)))
        except BaseException:  # nothing may lead this copy back into the launcher
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def record(self, report: Report) -> bool:
        """Hand a report over, wait until it is stored, and return whether it is."""
        pid, self.pid = self.pid, 0
        if not pid:
            return False
        with os.fdopen(self.pipe, "w") as stream:
            json.dump(codec.encode(report), stream)
        return os.waitpid(pid, 0)[1] == 0
