"""Where a start's time has gone, by vLLM's log and the leader's phases."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

_DAY_S = 86400
_CLOCK = re.compile(r"\d\d-\d\d (\d\d):(\d\d):(\d\d)")
# Each stage, in order, with the line that ends it. A draft model goes through some of them a second time.
_STAGES = {
    "API server imports": "non-default args:",
    "config and processor": "Multi-modal warmup completed",
    "engine core imports": "Initializing a V1 LLM engine",
    "workers import": r"world_size=\d+ rank=\d+",
    "NCCL connects": "Loading model from scratch|Starting to load model",
    "weights load": "Model loading took",
    "encoder and torch.compile": r"torch\.compile took",
    "first forward pass": "Initial profiling/warmup run took",
    "sampler and KV cache": "JIT kernel warmup starting",
    "kernels warm up": "Autotuning process starts",
    "FlashInfer autotunes": "Autotuning process ends",
    "CUDA graphs": "Graph capturing finished",
    "last warm-up": r"init engine \(",
}
_FORMING, _LISTENING, PROOF = "Ray and the peers", "API server listens", "proof"


def stages(log: str, began: datetime, course: Sequence[tuple[float, str, str]]) -> dict[str, float]:
    """The seconds of each stage. They add up to the whole, since one that is not logged counts toward the next.

    `began` is by the log's clock, which has whole seconds. `course` is what `Pair.serving` gives.
    """

    def first(*phases: str) -> float:
        return next(when for when, phase, _ in course if phase in phases)

    loading, listening = first("loading", "proving", "serving"), first("proving", "serving")
    logged = ((min(max(when, loading), listening), stage) for when, stage in _ends(log, began))
    ends = [(loading, _FORMING), *logged, (listening, _LISTENING), (first("serving"), PROOF)]
    order = [_FORMING, *_STAGES, _LISTENING, PROOF]
    seconds, last = dict.fromkeys(order, 0.0), 0.0
    for when, stage in sorted(ends, key=lambda end: (end[0], order.index(end[1]))):
        seconds[stage] += when - last
        last = when
    return seconds


def _ends(log: str, began: datetime) -> Iterator[tuple[float, str]]:
    midnight = began.replace(hour=0, minute=0, second=0, microsecond=0)
    for line in log.splitlines():
        stage = next((stage for stage, end in _STAGES.items() if re.search(end, line)), "")
        if stage and (clock := _CLOCK.search(line)):
            hours, minutes, seconds = map(int, clock.groups())
            yield (hours * 3600 + minutes * 60 + seconds + 0.5 - (began - midnight).total_seconds()) % _DAY_S, stage


def table(starts: dict[str, dict[str, float]]) -> str:
    """A column for each start."""
    columns = {name: {**seconds, "all": sum(seconds.values())} for name, seconds in starts.items()}
    rows = [f"{'seconds':26}" + "".join(f"{name:>12}" for name in columns)]
    for stage in next(iter(columns.values())):
        rows.append(f"{stage:26}" + "".join(f"{column[stage]:12.0f}" for column in columns.values()))
    return "\n".join(rows)
