"""The tuner's decisions and its use of time, on made-up trials."""

import itertools
import random
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.tasks import stream_speed
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.tuning import Candidate, Option, PromptSet, Scope
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune import record, stage, tuner
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune.record import TuneOrder, TuneRecord
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune.stage import GreedyAnswer
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune.tuner import Tuner
from lab.tuning import Cell, Replay, replay_recorded

OPTIONS = [
    Option("off", "speculation", ""),
    Option("draft-4", "speculation", "", gain=0.4),
    Option("draft-8", "speculation", "", gain=0.2, after="draft-4"),
    Option("tensor", "split", ""),
    Option("pipeline", "split", "", gain=0.1),
    Option("ray", "executor", ""),
    Option("native", "executor", "", gain=0.05),
]
DIMENSIONS = [list(group) for _, group in itertools.groupby(OPTIONS, lambda option: option.dimension)]
ALL = [
    Candidate(" ".join(one.name for one in picked), {one.dimension: one.name for one in picked})
    for picked in itertools.product(*DIMENSIONS)
]
ORDER = TuneOrder(Scope("m", "f", "r", ["a"]), ALL[0], OPTIONS, ALL, "stream", 1, 128, 5400)


def cells(factors, noise=0.0, seed=0, **of_option):
    """Each option multiplies the speed by its factor. `of_option` has other fields of the cells with it."""
    draw = random.Random(seed)
    for candidate in ALL:
        speed, fields = 30.0, {"start_seconds": 300}
        for name in candidate.choices.values():
            speed, fields = speed * factors.get(name, 1), {**fields, **of_option.get(name, {})}
        yield Cell(candidate.choices, **{"speeds": [speed * draw.gauss(1, noise) for _ in range(24)], **fields})


def tune(grid, held=None, save=lambda: None):
    held, replay = held or TuneRecord(ORDER), Replay(list(grid), ALL[0], 600)
    Tuner(held, replay, replay, save, print).run()
    assert replay.serving is replay.cell(held.ending.winner or ALL[0])
    assert replay.kept == bool(held.ending.winner)
    return held, replay


def tried(held):
    return [one.candidate.setup for one in held.trials[1:] if not one.is_repeat]


def test_gains_add_up_by_falling_promise():
    held, replay = tune(cells({"draft-4": 1.5, "draft-8": 1.8, "pipeline": 0.6, "native": 1.05}))
    assert tried(held) == ["draft-4 tensor ray", "draft-8 tensor ray", "draft-8 pipeline ray", "draft-8 tensor native"]
    assert (held.ending.winner.setup, replay.starts) == ("draft-8 tensor native", 6)


def test_on_the_labs_grid_it_comes_within_5_percent_of_the_best_with_a_third_of_the_starts():
    shares, starts, count = replay_recorded()
    assert min(shares) >= 0.95
    assert 3 * max(starts) <= count


def test_a_loser_ends_after_one_round_and_its_ladder_is_not_climbed():
    held, _ = tune(cells({"draft-4": 0.8, "draft-8": 9}))
    assert (held.ending.winner, len(held.trials[1].speeds), tried(held)[1]) == (None, 1, "off pipeline ray")


def test_an_option_that_does_not_go_with_the_best_is_tried_without_it():
    planned = [one for one in ALL if "pipeline" not in one.setup or "off" in one.setup]
    held, _ = tune(cells({"draft-4": 1.2, "pipeline": 2}), TuneRecord(replace(ORDER, candidates=planned)))
    assert held.ending.winner.setup == "off pipeline ray"


def test_a_trial_twenty_times_slower_costs_little_more_than_its_start():
    (usual, _), (held, _) = tune(cells({"draft-4": 0.8})), tune(cells({"draft-4": 0.05}))
    assert (held.trials[1].verdict.value, tried(held)) == ("slower", tried(usual))
    assert held.ending.seconds - usual.ending.seconds < 150


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [({"failure": "It crashed."}, "failed"), ({"flaw": "Odd."}, "unsound"), ({"start_seconds": 1e6}, "failed")],
)
def test_the_search_goes_on_past_a_bad_trial(fields, verdict):
    held, _ = tune(cells({"draft-4": 2, "pipeline": 1.1}, **{"draft-4": fields}))
    assert (held.trials[1].verdict.value, held.ending.winner.setup) == (verdict, "off pipeline ray")
    assert held.ending.seconds <= ORDER.seconds


@pytest.mark.parametrize(
    ("long", "verdict", "note"), [(26, "faster", ""), (24, "lopsided", "80%"), (1, "lopsided", "half")]
)
def test_a_winner_may_not_lose_badly_at_the_other_length(long, verdict, note):
    usual = {"off": {"long_speed": 30}, "draft-8": {"long_speed": 30}}
    held, _ = tune(cells({"draft-4": 2, "pipeline": 1.1}, **usual, **{"draft-4": {"long_speed": long}}))
    assert (held.trials[0].other_speed, held.trials[1].verdict.value) == (30, verdict)
    assert (note in held.trials[1].note, "draft-4" in held.ending.winner.setup) == (True, verdict == "faster")


def twelve_minutes(factors, speed):
    grid = [
        replace(one, start_seconds=57, speeds=[each * speed / 30 for each in one.speeds], long_speed=4)
        for one in cells(factors)
    ]
    held, replay = TuneRecord(replace(ORDER, seconds=720)), Replay(grid, ALL[0], 50)
    replay.proof_seconds = 2 * 512 / speed
    Tuner(held, replay, replay, lambda: None, print).run()
    assert (len(tried(held)) >= 3, held.ending.seconds <= 720) == (True, True)
    return held.ending


@pytest.mark.parametrize("factors", [{}, {"draft-4": 1.3}, {"pipeline": 1.3}])
def test_twelve_minutes_at_seven_tokens_a_second_have_three_trials(factors):
    assert bool(twelve_minutes(factors, 7).winner) == bool(factors)


def test_the_time_that_is_too_short_to_confirm_a_winner_goes_to_trials():
    ending = twelve_minutes({"pipeline": 1.7}, 3.8)
    assert (ending.winner, ending.untried) == (None, ["the repeat"])


def test_noise_seldom_wins():
    assert sum(bool(tune(cells({}, noise=0.05, seed=seed))[0].ending.winner) for seed in range(200)) <= 6


def test_a_lucky_trial_loses_its_repeat():
    held, _ = tune(cells({}, **{"draft-4": {"speeds": [30, *[40] * 4, *[30] * 20]}}))
    assert (held.ending.winner, held.ending.why) == (None, "The fastest trial did not win its repeat.")


@pytest.mark.parametrize("minutes", range(15, 70, 5))
def test_it_keeps_to_its_time_and_the_next_tunes_go_on(minutes):
    grid, order = list(cells({"draft-4": 1.5, "draft-8": 1.8})), replace(ORDER, seconds=60 * minutes)
    held, _ = tune(grid, TuneRecord(order))
    assert held.ending.seconds <= order.seconds
    if not held.ending.winner:
        assert held.ending.untried
        first = tried(held)
        held, _ = tune(grid, record.resumed(replace(held, is_reported=True), ORDER))
        assert (tried(held)[: len(first)], held.ending.winner.setup) == (first, "draft-8 tensor ray")


def test_a_cold_first_start_and_a_crash_do_not_end_the_search():
    grid = list(cells({"pipeline": 1.5}, **{"draft-4": {"failure": "It crashed."}}))
    grid[0] = replace(grid[0], start_seconds=1800)
    assert tune(grid)[0].ending.winner.setup == "off pipeline ray"


def test_too_little_time_for_the_present_set_up_is_refused():
    with pytest.raises(SparkError, match="Raise spark_tune_minutes"):
        tune(cells({}), TuneRecord(replace(ORDER, seconds=30)))


def states_of_a_tune(grid):
    held, states = TuneRecord(ORDER), []
    tune(grid, held, lambda: states.append(codec.decode(TuneRecord, codec.encode(held))))
    return held, states[:-1]


def test_cut_off_at_any_point_it_repeats_no_trial_and_finds_the_same():
    grid = list(cells({"draft-4": 1.5, "native": 1.1}))
    whole, states = states_of_a_tune(grid)
    for state in states:
        held, _ = tune(grid, record.resumed(state, ORDER))
        assert (tried(held), held.ending.winner) == (tried(whole), whole.ending.winner)


def test_a_trial_that_takes_the_node_down_twice_is_given_up():
    grid = list(cells({"draft-4": 2}))
    state = next(one for one in states_of_a_tune(grid)[1] if one.begun)
    held, _ = tune(grid, replace(state, begun=state.begun * 2))
    assert (held.trials[1].note, held.ending.winner) == ("It was cut off 2 times.", None)


def test_only_a_tune_of_the_same_kind_is_resumed_and_an_unseen_result_is_kept():
    grid = list(cells({"draft-4": 2}))
    done, states = states_of_a_tune(grid)
    for other in ({"prompts": [PromptSet("mine", ["Hi"])]}, {"concurrency": 4}, {"present": ALL[1]}):
        assert record.resumed(states[3], replace(ORDER, **other)).trials == []
    after = replace(ORDER, present=done.ending.winner)
    assert record.resumed(done, after).ending == done.ending
    assert record.resumed(replace(done, is_reported=True), after) == TuneRecord(after)


@pytest.mark.parametrize(
    ("speeds", "verdict"),
    [([110, 111, 112], "faster"), ([101.5, 101.6, 101.7], "same"), ([95, 120, 130], "same"), ([80, 81, 82], "slower")],
)
def test_a_gain_must_be_both_steady_and_large_enough(speeds, verdict):
    assert tuner.compare_speeds(speeds, [99, 100, 101]).value == verdict


@pytest.mark.parametrize(
    ("tokens", "is_sound"), [([1, 2, 3], True), ([1, 9, 5], True), ([1, 5, 3], False), ([1, 2], False)]
)
def test_answers_may_part_only_at_a_near_tie(tokens, is_sound):
    reference = [GreedyAnswer([1, 2, 3], [{1}, {2, 9}, {3}])] * 8
    assert (stage.find_flaw([GreedyAnswer(tokens, [])] * 8, reference) == "") is is_sound


def test_a_proofs_speed_counts_tokens_and_not_chunks_nor_a_compile():
    arrivals = [0, 0.1, 60.1, 60.2, 60.3, 60.4, 60.5, 60.6]
    assert (stream_speed(8, arrivals), stream_speed(24, arrivals), stream_speed(2, [0, 1])) == (10, 30, 0)
