"""What running services tell their node and each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from .deployment import Failure


class Service(str, Enum):
    RAY = "ray"
    VLLM = "vllm"


class Phase(str, Enum):
    WAITING = "waiting"
    QUEUED = "queued"  # another deployment is loading on one of its nodes
    PAUSING = "pausing"
    STARTING = "starting"
    FORMED = "formed"  # Ray's last
    LOADING = "loading"
    PROVING = "proving"
    SERVING = "serving"
    FAILED = "failed"
    TUNING = "tuning"  # told to the gateway alone


@dataclass(frozen=True)
class Status:
    setup: str
    pid: int
    phase: Phase
    detail: str
    since: float
    has_leader: bool = False  # a follower has found the leader of this set-up, so its Ray may join
    model_stamp: str = ""  # stands for the files that the ranks were started on
    load_seconds: float = 0
    warning: str = ""


@dataclass(frozen=True)
class Restarts:
    """Automatic restarts since the switch that began at `switch`. A long stretch of serving resets `consecutive`.

    With `gave_up`, it is past the restart limit, and rests until `next_try`. `is_resting` once a supervisor does so.
    """

    switch: float = 0
    consecutive: int = 0
    total: int = 0
    failure: Failure | None = None
    counted: bool = False
    time: float = 0
    gave_up: bool = False
    next_try: float = 0
    is_resting: bool = False


@dataclass(frozen=True)
class Drain:
    """The supervisor `pid` turns new requests away until then, so a run that is killed leaves it so only briefly."""

    pid: int
    began: float
    until: float

    def holds_for(self, pid: int, now: float) -> bool:
        return pid == self.pid and now < self.until


@dataclass(frozen=True)
class LoggedError:
    """An error in vLLM's output: its `message`, and the `lines` around it."""

    host: str
    message: str
    lines: str
    time: float
    is_from_worker: bool = False
    is_fatal: bool = False


@dataclass
class Heartbeat:
    """What the leader and each follower send each other every second. The counters rise with a rank's progress."""

    host: str = ""
    setup: str = ""
    password: str = ""
    phase: Phase = Phase.WAITING
    # From the leader.
    has_ray: bool = False
    go: bool = False
    is_trial: bool = False
    turns: list[str] = field(default_factory=list)  # the hosts that are to take their node's turn
    safer: list[str] = field(default_factory=list)
    # From a follower.
    ready: bool = False
    waits: str = ""
    obstacle: str = ""
    error: LoggedError | None = None
    # From either.
    memory_steps: int = 0
    progress_lines: int = 0
    compiles: int = 0
    has_turn: bool = False
    silent_compiles: int = 0
    building: str = ""  # the folder of a kernel that is being compiled
    failure: Failure | None = None  # its last words
