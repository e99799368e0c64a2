"""What a benchmark or a tune asks, what a tune may try, what it has measured, and what it leaves behind."""

from __future__ import annotations

import statistics
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal

from .._core import codec
from .deployment import Setup


@dataclass(frozen=True)
class PromptSet:
    """Prompts of one kind, each one message of a user. With no `temperature`, the model's own sampling holds."""

    name: str
    prompts: list[str]
    temperature: float | None = None


Goal = Literal["stream", "throughput", "agents"]


@dataclass(frozen=True)
class Option:
    """One value of a dimension. With `after`, it is tried only while that option is the best so far.

    `flags` go over the untuned command line, and None removes one. With no flags and no executor, it is the plan's own.
    """

    name: str
    dimension: str
    description: str
    flags: dict[str, Any] = field(default_factory=dict)
    executor: str = ""
    gain: float = 0  # expected, as a share of the speed
    after: str = ""


@dataclass(frozen=True)
class Candidate:
    """A set-up, with the option that it takes in each dimension. `flags` and `executor` are its tuned layer."""

    setup: str
    choices: dict[str, str]
    flags: dict[str, Any] = field(default_factory=dict)
    executor: str = ""


@dataclass(frozen=True)
class Variants:
    """The candidates' set-ups on one node, each as the fields in which it differs from the present one."""

    present: Setup
    differences: dict[str, dict[str, Any]]

    def setup(self, setup_id: str) -> Setup:
        return codec.decode(Setup, {**codec.encode(self.present), **self.differences[setup_id]})


@dataclass(frozen=True)
class Scope:
    """What a tuned layer holds for. `folder` stands for the model's files."""

    model: str
    folder: str
    release: str
    hosts: list[str]


@dataclass(frozen=True)
class Tuned:
    scope: Scope
    winner: Candidate
    time: float = 0


class Verdict(str, Enum):
    PRESENT = "present"
    FASTER = "faster"
    SAME = "same"  # within the noise
    SLOWER = "slower"
    LOPSIDED = "lopsided"  # faster, but far slower at the other length
    UNSOUND = "unsound"
    FAILED = "failed"
    UNFINISHED = "unfinished"  # the time ran out


@dataclass(frozen=True)
class Trial:
    """What was measured of one candidate.

    `speeds` has each round's tokens a second. `acceptance` is the share of drafted tokens that were kept. `other_speed`
    is at the length that is not the goal's. Only the present set-up and faster ones are measured there.
    """

    candidate: Candidate
    verdict: Verdict
    speeds: list[float] = field(default_factory=list)
    acceptance: float | None = None
    start_seconds: float = 0
    note: str = ""
    is_repeat: bool = False
    other_speed: float | None = None

    @property
    def speed(self) -> float:
        return statistics.median(self.speeds) if self.speeds else 0
