"""One tune: the order of its trials, what counts as faster, and the set-up that serves at its end."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace

from .._core.clock import Clock
from .._core.errors import SparkError
from .._schema.tuning import Candidate, Option, Trial, Verdict
from .load import USUAL_ROUND_S, TooSlowError
from .record import Ending, TuneRecord
from .stage import Stage

LEAST_GAIN = 0.02
# Of all pairs of rounds (Mann and Whitney's U). Equal set-ups get there in 1 of 10 trials of three rounds,
# and in 1 of 36 repeats of five.
_LEAST_PAIRS_WON = 0.88
_FAR_BEHIND = 0.9
MOST_LOSS = 0.15  # beside the present set-up, at the length that is not the goal's

ROUNDS, REPEAT_ROUNDS = 3, 5
_ROUNDS_IN_A_TUNE = 100
_SLOWEST = 2  # times the best's round, after which a round is cut off
_SLACK_S = 3
_MOST_BEGUN = 2
_STARTS_TO_END = 3
_LONGEST_RETURN_S = 3600


def compare_speeds(speeds: Sequence[float], rival: Sequence[float]) -> Verdict:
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


def trials_in(seconds: float, start_seconds: float) -> int:
    """Return about how many trials a tune has time for."""
    round_seconds = min(seconds / _ROUNDS_IN_A_TUNE, USUAL_ROUND_S)
    others = _STARTS_TO_END * start_seconds + (2 + ROUNDS + 2 * (1 + REPEAT_ROUNDS)) * round_seconds
    return int((seconds - others) / (start_seconds + (1 + ROUNDS) * round_seconds))


class Tuner:
    """One tune. `save` stores the record, and `tell` is given a line for the owner."""

    def __init__(
        self, record: TuneRecord, stage: Stage, clock: Clock, save: Callable[[], None], tell: Callable[[str], None]
    ) -> None:
        self._record, self._order, self._stage = record, record.order, stage
        self._clock, self._save, self._tell = clock, save, tell
        self._began = clock.now()
        self._present_start_seconds = 0.0
        self._last = ""

    def run(self) -> None:
        winner = None
        try:
            self._tell("measuring the present set-up")
            self._present_start_seconds = self._stage.open(self._order.seconds)
            present = self._baseline()
            best, left = climb(self._order.options, self._order.candidates, present, self._attempt)
            untried, why = [option.name for option in left], "Nothing that was tried beat the present set-up."
            if best is not present:
                try:
                    winner, why = self._confirm(best.candidate)
                except TooSlowError:
                    untried, why = ["the repeat", *untried], "There was no time to measure the fastest trial again."
        finally:
            if not winner:
                self._tell(f"{self._last}going back to the present set-up")
                self._stage.start(self._order.present, _LONGEST_RETURN_S)
        self._record.ending = Ending(winner, why, untried, round(self._clock.now() - self._began))
        self._save()

    @property
    def _left(self) -> float:
        return self._order.seconds - (self._clock.now() - self._began)

    @property
    def _start_seconds(self) -> float:
        started = (trial.start_seconds for trial in self._record.trials if trial.start_seconds)
        return statistics.median_low([self._present_start_seconds, *started])

    @property
    def _repeat_seconds(self) -> float:
        return 2 * (self._start_seconds + (1 + REPEAT_ROUNDS) * self._record.round_seconds)

    @property
    def _ending_seconds(self) -> float:
        """Return the time of the repeat, and then of the winner's proof with a round to spare, or of the way back."""
        return self._repeat_seconds + max(self._stage.proof_seconds + self._record.round_seconds, self._start_seconds)

    @property
    def _can_confirm(self) -> bool:
        return self._left >= self._repeat_seconds + self._stage.proof_seconds

    def _baseline(self) -> Trial:
        record = self._record
        if record.trials:
            return record.trials[0]
        stage, other = self._stage, None
        try:
            # Choosing them is the warm-up too.
            chosen = stage.choose_requests(self._order.seconds / _ROUNDS_IN_A_TUNE, self._left / 2)
            record.requests, record.other_requests = chosen
            began = self._clock.now()
            speeds = [stage.speed(record.requests, self._left / 2) for _ in range(ROUNDS)]
            record.round_seconds = (self._clock.now() - began) / ROUNDS
            acceptance, began = stage.acceptance(), self._clock.now()
            if record.other_requests:
                other = stage.speed(record.other_requests, self._left / 2)
            record.other_round_seconds = self._clock.now() - began
        except TooSlowError:
            raise SparkError(
                "Measuring the present set-up would take up the whole tune. Raise spark_tune_minutes."
            ) from None
        return self._add(Trial(self._order.present, Verdict.PRESENT, speeds, acceptance, other_speed=other))

    def _attempt(self, candidate: Candidate, best: Trial) -> Trial | None:
        record = self._record
        done = [one for one in record.trials if one.verdict is not Verdict.UNFINISHED]
        if known := next((one for one in done if one.candidate.setup == candidate.setup), None):
            return known
        if record.begun.count(candidate.setup) >= _MOST_BEGUN:
            return self._add(Trial(candidate, Verdict.FAILED, note=f"It was cut off {_MOST_BEGUN} times."))
        # With no winner that can still be confirmed, a trial needs only its way back. The next tune takes it up.
        reserve = self._ending_seconds if best is not record.trials[0] and self._can_confirm else self._start_seconds
        spare = self._left - reserve - (1 + ROUNDS) * record.round_seconds
        # The present set-up's start may have been a cold one, so it does not tell how long the first trial's takes.
        if spare < (self._start_seconds if any(one.start_seconds for one in record.trials) else 0):
            return None
        record.begun.append(candidate.setup)
        self._save()
        self._tell(f"{self._last}trying {self._label(candidate, best.candidate)}, with {self._left / 60:.0f} min left")
        # A start that hangs must leave time for others.
        limit = min(max(3 * self._start_seconds, spare / 2), spare)
        trial = self._trial(candidate, best, ROUNDS, limit, self._clock.now() + self._left - reserve)
        if trial.verdict is Verdict.UNFINISHED and limit < spare and not trial.start_seconds:
            trial = replace(trial, verdict=Verdict.FAILED)
        record.begun.remove(candidate.setup)
        self._add(trial, best.candidate)
        return None if trial.verdict is Verdict.UNFINISHED else trial

    def _trial(self, candidate: Candidate, rival: Trial, rounds: int, start_limit: float, until: float) -> Trial:
        """Start and measure a candidate, and return its trial. It is cut off at the time `until`."""
        record, stage, began = self._record, self._stage, self._clock.now()
        trial = Trial(candidate, Verdict.UNFINISHED, is_repeat=rounds == REPEAT_ROUNDS)
        is_present = candidate == self._order.present
        limit = _SLOWEST * record.round_seconds * record.trials[0].speed / rival.speed + _SLACK_S
        try:
            stage.start(candidate, start_limit)
            trial = replace(trial, start_seconds=round(self._clock.now() - began, 1))
            # A request of a new shape can wait for a compile.
            stage.speed(record.requests, min(limit + self._start_seconds / 2, until - self._clock.now()))
            for _ in range(rounds):
                trial.speeds.append(stage.speed(record.requests, min(limit, until - self._clock.now())))
                if not trial.is_repeat and is_hopeless(trial.speeds, rival.speeds):
                    break
            verdict = Verdict.PRESENT if is_present else compare_speeds(trial.speeds, rival.speeds)
            trial = replace(trial, verdict=verdict, acceptance=stage.acceptance())
            if verdict is Verdict.FASTER and (flaw := stage.flaw()):
                return replace(trial, verdict=Verdict.UNSOUND, note=flaw)
            if verdict is Verdict.FASTER and record.other_requests and not trial.is_repeat:
                return self._at_other_length(trial, until)
        except TooSlowError as error:
            if not trial.start_seconds or self._clock.now() >= until:
                return replace(trial, verdict=Verdict.UNFINISHED, note=error.message)
            return replace(trial, verdict=Verdict.SLOWER, note=f"A round took over {_SLOWEST} times the best's.")
        except SparkError as error:
            cause = stage.cause(error) if trial.start_seconds else error.message
            return replace(trial, verdict=Verdict.FAILED, note=cause)
        return trial

    def _at_other_length(self, trial: Trial, until: float) -> Trial:
        """Return the trial with its speed there. It has two rounds, since the first can wait for a compile."""
        record, speed = self._record, 0.0
        present = record.trials[0].other_speed or 0
        for patience in (self._start_seconds / 2, 0):
            limit = min(_SLOWEST * record.other_round_seconds + _SLACK_S + patience, until - self._clock.now())
            try:
                speed = max(speed, self._stage.speed(record.other_requests, limit))
            except TooSlowError:
                if self._clock.now() >= until:
                    raise
            if speed >= (1 - MOST_LOSS) * present:
                return replace(trial, other_speed=speed)
        where = "at a long context" if record.other_requests[0].document else "on short prompts"
        share = f"{speed / present:.0%}" if speed else "less than half"
        note = f"It has {share} of the present set-up's speed {where}."
        return replace(trial, verdict=Verdict.LOPSIDED, other_speed=speed or None, note=note)

    def _confirm(self, candidate: Candidate) -> tuple[Candidate | None, str]:
        """Measure the present set-up and the best afresh, since the best has been lucky too.

        Return any winner, and why.
        Raises TooSlowError if the time does not allow that.
        """
        if not self._can_confirm:
            raise TooSlowError("Two more starts do not fit.")
        rival = self._record.trials[0]
        for each in (self._order.present, candidate):
            self._tell(f"{self._last}measuring {self._label(each, self._order.present)} again")
            spare = self._left - self._start_seconds
            trial = self._trial(each, rival, REPEAT_ROUNDS, spare, self._clock.now() + spare)
            rival = self._add(trial)
            if trial.verdict is Verdict.UNFINISHED:
                raise TooSlowError(trial.note)
            if trial.verdict not in (Verdict.PRESENT, Verdict.FASTER):
                return None, f"The fastest trial did not win its repeat. {trial.note}".strip()
        self._tell(f"{self._last}proving it")
        try:
            self._stage.keep(candidate, max(self._left - self._start_seconds, 2 * self._stage.proof_seconds))
        except SparkError as error:
            return None, f"The fastest trial failed the proof. {self._stage.cause(error)}"
        return candidate, "It won its repeat, its answers are sound, and it passed the proof."

    def _label(self, candidate: Candidate, beside: Candidate) -> str:
        names = [name for dimension, name in candidate.choices.items() if beside.choices[dimension] != name]
        return ", ".join(names) or "the present set-up"

    def _add(self, trial: Trial, beside: Candidate | None = None) -> Trial:
        self._record.trials.append(trial)
        self._save()
        speed = f"{trial.speed:.1f} tokens/s" if trial.speeds else ""
        verdict = "" if trial.verdict is Verdict.PRESENT else trial.verdict.value
        label = self._label(trial.candidate, beside or self._order.present)
        self._last = f"{label}: {', '.join(filter(None, (speed, verdict)))}; "
        return trial
