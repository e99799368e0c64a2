"""Facts of nodes that serve what was planned, and a tuner's view of trials that were recorded."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any, cast

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.clock import Clock
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Setup, Slots
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.tuning import Candidate, Option, Scope
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune.load import TooSlowError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune.record import TuneOrder, TuneRecord, TuneRequest
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune.stage import Stage
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune.tuner import Tuner

from .facts import Facts

GRID = Path(__file__).parents[2] / "tests/unit/tuning/grid.json"


def serve(nodes: Facts, planned: dict[str, Any]) -> Facts:
    """Have the facts show this plan's set-ups serving. Tuned layers stay."""
    gateway = planned["rollouts"]["vllm_serve"]["gateway"]
    nodes[gateway["host"]].setdefault("serve", {})["gateway"] = {"record": gateway["final"]}
    for name, deployment in planned["deployments"].items():
        for host, fields in deployment["setups"].items():
            setup = codec.decode(Setup, fields)
            slots, whole = Slots(setup.id, setup.id), {"whole": True, "arrived": {}}
            nodes[host]["models"]["store"].update({Path(folder).name: whole for folder in setup.model_folders})
            status = {"setup": setup.id, "pid": 1, "phase": "serving", "detail": "", "since": 0}
            nodes[host].setdefault("serve", {}).setdefault("deployments", {}).setdefault(name, {}).update(
                slots=codec.encode(slots),
                setups={setup.id: codec.encode(deployment_facts.summary(setup, slots))},
                vllm={"state": "active", "enabled": True, "status": status},
            )
    return nodes


@dataclass(frozen=True)
class Cell:
    """What one start of a set-up gave. `failure` is why it gave nothing."""

    choices: dict[str, str]
    start_seconds: float
    speeds: list[float]
    failure: str = ""
    flaw: str = ""
    long_speed: float = 0


class Replay(Clock):
    """Stands for both the stage and the clock of a tuner. A round is so many `tokens`."""

    proof_seconds = 10.0

    def __init__(self, cells: Sequence[Cell], present: Candidate, tokens: float, first_round: int = 0) -> None:
        self._cells = {frozenset(cell.choices.items()): cell for cell in cells}
        self.serving, self.starts, self.kept = self.cell(present), 0, False
        self._now, self._tokens = 0.0, tokens
        self._rounds = dict.fromkeys(self._cells, first_round)

    def cell(self, candidate: Candidate) -> Cell:
        return self._cells[frozenset(candidate.choices.items())]

    def now(self) -> float:
        return self._now

    def _take(self, seconds: float, limit: float) -> None:
        self._now += max(min(seconds, limit), 0)
        if seconds > limit:
            raise TooSlowError("It was cut off.")

    def open(self, limit: float) -> float:
        return self.serving.start_seconds

    def start(self, candidate: Candidate, limit: float) -> None:
        if (cell := self.cell(candidate)) is not self.serving:
            self.serving, self.starts = cell, self.starts + 1
            self._take(cell.start_seconds, limit)
        if cell.failure:
            raise SparkError(cell.failure)

    def choose_requests(self, seconds: float, limit: float) -> tuple[list[TuneRequest], list[TuneRequest]]:
        short = TuneRequest("", None, int(self._tokens))
        return [short], [replace(short, document="long")] if self.serving.long_speed else []

    def speed(self, requests: Sequence[TuneRequest], limit: float) -> float:
        if requests[0].document:
            self._take(self._tokens / self.serving.long_speed, limit)
            return self.serving.long_speed
        key, speeds = frozenset(self.serving.choices.items()), self.serving.speeds
        self._rounds[key] += 1
        self._take(self._tokens / (speed := speeds[self._rounds[key] % len(speeds)]), limit)
        return speed

    def acceptance(self) -> None:
        return None

    def flaw(self) -> str:
        return self.serving.flaw

    def keep(self, winner: Candidate, limit: float) -> None:
        self._take(self.proof_seconds, limit)
        self.kept = True

    def cause(self, error: SparkError) -> str:
        return error.message


def replay_recorded() -> tuple[list[float], list[int], int]:
    """A tune from each of the recorded rounds on: its choice's share of the best speed, its starts, and the cells."""
    grid = json.loads(GRID.read_text())
    cells, options = codec.decode(list[Cell], grid["cells"]), codec.decode(list[Option], grid["options"])
    candidates = [Candidate(" ".join(cell.choices.values()), cell.choices) for cell in cells]
    present = next(one for one in candidates if one.choices == grid["present"])
    order = TuneOrder(Scope("", "", "", []), present, options, candidates, "throughput", grid["concurrency"], 0, 5400)
    best = max(median(cell.speeds) for cell in cells if cell.speeds and not cell.flaw)
    shares, starts = [], []
    for first_round in range(max(len(cell.speeds) for cell in cells)):
        replay = Replay(cells, present, grid["tokens"], first_round)
        Tuner(TuneRecord(order), cast(Stage, replay), replay, lambda: None, lambda _: None).run()
        shares.append(median(replay.serving.speeds) / best)
        starts.append(replay.starts)
    return shares, starts, len(cells)
