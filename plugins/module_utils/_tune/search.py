"""The order of the trials, and what counts as faster."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence

from .._schema.tuning import Candidate, Option, Trial, Verdict

LEAST_GAIN = 0.02
# Of all pairs of rounds (Mann and Whitney's U). Equal set-ups get there in 1 of 10 trials of three rounds,
# and in 1 of 36 repeats of five.
_LEAST_PAIRS_WON = 0.88
_FAR_BEHIND = 0.9
MOST_LOSS = 0.15  # beside the present set-up, at the length that is not the goal's


def judge(speeds: Sequence[float], rival: Sequence[float]) -> Verdict:
    if _beats(speeds, rival):
        return Verdict.FASTER
    return Verdict.SLOWER if _beats(rival, speeds) else Verdict.SAME


def _beats(one: Sequence[float], other: Sequence[float]) -> bool:
    won = statistics.mean(mine > theirs for mine in one for theirs in other)
    return won >= _LEAST_PAIRS_WON and statistics.median(one) >= (1 + LEAST_GAIN) * statistics.median(other)


def is_hopeless(speeds: Sequence[float], rival: Sequence[float]) -> bool:
    """Return whether more rounds would be wasted on it."""
    return max(speeds) < statistics.median(rival) * (_FAR_BEHIND if len(speeds) == 1 else 1)


def climb(
    options: Sequence[Option],
    candidates: Sequence[Candidate],
    best: Trial,
    attempt: Callable[[Candidate, Trial], Trial | None],
) -> tuple[Trial, list[Option]]:
    """Change one dimension of the best so far at a time, by falling expected gain.

    `attempt` gives None once the time has run out. Returns the best, and the options that were then left.
    """
    present, waiting = best.candidate, sorted(options, key=lambda option: -option.gain)
    while True:
        choices = best.candidate.choices
        waiting = [option for option in waiting if option.name != choices[option.dimension]]
        due = [
            (option, candidate)
            for option in waiting
            if option.after in ("", choices[option.dimension])
            and (candidate := _nearest(candidates, option, best.candidate, present))
        ]
        if not due or not (trial := attempt(due[0][1], best)):
            return best, [option for option, _ in due]
        waiting.remove(due[0][0])
        best = trial if trial.verdict is Verdict.FASTER else best


def _nearest(candidates: Sequence[Candidate], option: Option, best: Candidate, present: Candidate) -> Candidate | None:
    """Return the best with this option. Where the two do not go together, as little else as possible changes too."""
    wanted = {**best.choices, option.dimension: option.name}

    def nearness(one: Candidate) -> tuple[int, int, int]:
        flags = sum(value is not None for value in one.flags.values())
        return len(one.choices.items() & wanted.items()), len(one.choices.items() & present.choices.items()), -flags

    return max((one for one in candidates if one.choices[option.dimension] == option.name), key=nearness, default=None)
