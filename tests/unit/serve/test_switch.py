"""A switch that has begun ends in the new set-up or the old one, with no controller."""

import re
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import switch
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment

BAD = ("--bad", "Traceback (most recent call last):\n  assert sound\nAssertionError", True)
LOADER = ("instanttensor", "Starting to load model\nRuntimeError: no ring", True)
GRAPHS = ("!--enforce-eager", "Loading weights took 1 s\nRuntimeError: launch failed", True)
ATTENTION = ("flashinfer", 'Loading weights took 1 s\n  File "flashinfer/xqa.py"\nRuntimeError: Ninja', True)
SAMPLER = ("!VLLM_USE_FLASHINFER_SAMPLER", "Loading weights took 1 s\nRuntimeError: sampling.cu", True)


def slots(node):
    return node.slots.active, node.slots.good, node.slots.previous


@pytest.mark.parametrize("reached", ["ab", "a", "b"])
def test_a_run_that_is_killed_between_the_nodes(cluster, reached):
    cluster.serve("old", "ab")
    cluster.store("new", "ab")
    for host in reached:
        getattr(cluster, host).begin("new", "old")
    end = "new" if "a" in reached else "old"
    cluster.until(lambda: cluster.b.exits and cluster.a.serves(end) and cluster.b.serves(end))
    assert slots(cluster.a) == slots(cluster.b) == (("new", "new", "old") if "a" in reached else ("old", "old", ""))


@pytest.mark.parametrize("hosts", ["ab", "ba"], ids=["the same leader", "a new leader"])
def test_a_bad_set_up_is_taken_back_and_blamed_on_its_node(cluster, hosts):
    cluster.serve("old", "ab")
    leader, follower = (getattr(cluster, host) for host in hosts)
    follower.fails(BAD)
    leader.fails(("--bad", "Waiting for the other ranks", False))
    cluster.store("new", hosts, "--bad")
    for node in (leader, follower):
        node.begin("new", "old")
    failure = cluster.until(lambda: leader.slots.switch.failure)
    assert (failure.host, failure.error, "assert sound" in failure.lines) == (follower.host, "AssertionError", True)
    assert failure.incident.startswith(str(leader.layout.logs))
    cluster.until(lambda: cluster.a.serves("old") and cluster.b.serves("old"), step=3)
    assert slots(cluster.a) == slots(cluster.b) == ("old", "old", "")
    assert leader.restarts.consecutive == 0


def test_a_rank_that_says_it_has_failed_is_not_waited_for(cluster):
    cluster.serve("old", "ab")
    cluster.b.fails(("--bad", "WorkerProc failed to start.\nValueError: no way", False))
    cluster.store("new", "ab", "--bad")
    cluster.a.begin("new", "old")
    (cluster.a.home / "loads-for-ever").touch()
    assert cluster.until(lambda: cluster.a.slots.switch.failure).error == "ValueError: no way"


def test_a_follower_that_never_comes(cluster):
    cluster.a.set_policy(wait_seconds=20)
    cluster.serve("old", "a")
    cluster.store("new", "ab")
    cluster.a.begin("new", "old")
    assert "waited 20 s in vain for b" in cluster.until(lambda: cluster.a.slots.switch.failure, step=4).reason
    cluster.until(lambda: cluster.a.serves("old"))


def test_a_set_up_that_takes_its_node_down_at_every_start(cluster):
    cluster.store("new", "a")
    deployment = cluster.a.deployment
    switch.begin(deployment, deployment.setup("new"), fallback="old", ray_only=False, is_trial=False)
    active = []
    for _ in range(6):
        switch.launched(deployment)
        active.append(deployment.slots().active)
    assert active == ["new"] * 4 + ["old"] * 2


def test_a_start_that_is_far_slower_than_the_last_is_warned_of(cluster):
    cluster.a.behaves("seconds-a-token", {"--slow": 0.3, "serve": 0.02})
    warnings = []
    for name, flag in (("first", "--one"), ("slow", "--slow"), ("faster", "--other")):
        cluster.serve(name, "a", flag)
        assert re.match(r"gave sound logprobs, streamed 8 tokens at [\d.]+ tokens/s", cluster.a.status["detail"])
        warnings.append(cluster.a.status["warning"])
    assert warnings[::2] == ["", ""]
    assert re.match(r"\[start-slower\] The proof made [\d.]+ tokens/s, and the last set-up's made", warnings[1])


@pytest.mark.parametrize(
    ("failures", "taken"),
    [
        ([LOADER], ["fast-loader"]),
        ([ATTENTION], ["triton-attention"]),
        ([SAMPLER], ["sampler"]),
        ([LOADER, GRAPHS], ["fast-loader", "triton-attention", "speculation", "cuda-graphs"]),
    ],
)
def test_a_safer_choice_is_taken_on_all_nodes_told_and_remembered(cluster, failures, taken):
    cluster.a.fails(*failures)
    cluster.serve("one", "ab")
    assert cluster.a.slots.safer == cluster.b.slots.safer == {"one": taken}
    assert len(cluster.a.starts) == len(cluster.a.slots.switch.retries) + 1 == len(taken) + 1
    cluster.until(lambda: cluster.b.starts and not any(word in cluster.b.starts[-1] for word, *_ in failures))

    cluster.serve("two", "ab", "--max-num-seqs", "4")
    assert len(cluster.a.starts) == len(taken) + 2


def test_wrong_answers_take_the_safer_choices_in_turns_and_then_the_old_set_up_returns(cluster):
    cluster.serve("old", "ab")
    cluster.a.behaves("logprob", {"--nans": None})
    cluster.store("new", "ab", "--nans")
    cluster.a.begin("new", "old")
    failure = cluster.until(lambda: cluster.a.slots.switch.failure)
    assert (failure.flaw, failure.lines, len(cluster.a.slots.switch.retries)) == ("answers-not-finite", "", 3)
    flags = ("--speculative-config", "--gdn-prefill-backend", "--linear-backend", "--enforce-eager")
    tried = [[flag for flag in flags if flag in words] for words in cluster.a.starts[1:5]]
    assert tried == [list(flags[:1]), [], list(flags[1:3]), list(flags[1:])]
    cluster.until(lambda: cluster.a.serves("old") and cluster.b.serves("old"), step=3)
    assert "--enforce-eager" not in cluster.a.starts[-1]


def test_wrong_answers_that_a_safer_choice_cures_and_those_that_the_owner_accepts(cluster):
    cluster.a.behaves("logprob", {"--speculative-config": -12, "--flat": -12})
    cluster.serve("one", "a")
    assert cluster.a.slots.safer == {"one": ["speculation"]}
    assert "[answers-flat]" in cluster.a.slots.switch.retries[0]

    cluster.a.set_policy(judge_answers=False)
    cluster.serve("two", "a", "--flat")
    assert (cluster.a.status["detail"].startswith("streamed 8"), len(cluster.a.starts)) == (True, 3)


def test_each_safer_choice_is_tried_once_and_then_the_old_set_up_returns_as_it_was(cluster):
    cluster.serve("old", "a")
    cluster.a.fails(("--bad", "Loading weights took 1 s\nRuntimeError: cudagraph", True))
    cluster.store("new", "a", "--bad")
    cluster.a.begin("new", "old")
    cluster.until(lambda: cluster.a.slots.switch.failure and cluster.a.serves("old"))
    flags = ("--bad", "--speculative-config", "--enforce-eager", "flashinfer")
    assert [tuple(flag in words for flag in flags) for words in cluster.a.starts] == [
        (False, True, False, True),
        (True, True, False, True),
        (True, False, False, True),
        (True, False, True, True),
        (True, False, True, False),
        (False, True, False, True),
    ]


def test_a_set_up_that_has_served_is_never_changed(cluster):
    cluster.serve("one", "a")
    cluster.a.fails(GRAPHS)
    cluster.a.begin("one", "one")
    cluster.a.supervisor.child.stop(0)
    cluster.until(lambda: cluster.a.restarts.consecutive > 1)
    assert not any("--enforce-eager" in words for words in cluster.a.starts)


def test_a_second_deployment_has_units_and_state_of_its_own(cluster):
    cluster.serve("one", "a")
    other = Deployment(cluster.a.layout, "embed")
    other.save_setup(setup := replace(cluster.a.deployment.active(), id="two"))
    switch.begin(other, setup, fallback="", ray_only=False, is_trial=False)
    cluster.clock.skip(10)
    assert (other.units, other.slots().active) == (["spark-vllm@embed.service", "spark-ray@embed.service"], "two")
    assert (cluster.a.deployment.units[0], cluster.a.serves("one"), cluster.a.exits) == ("spark-vllm.service", True, [])


def test_a_rollback_is_remembered_through_a_restart_and_until_something_new(cluster):
    deployment = cluster.a.deployment

    def serve(name, **kind):
        cluster.store(name, "a")
        switch.begin(deployment, deployment.setup(name), fallback="", ray_only=False, is_trial=False, **kind)
        switch.record(deployment, switch.StartReport(switch.Event.SERVED, name))
        return deployment.slots().rolled_back_from

    assert [serve("old"), serve("new"), serve("old", is_rollback=True), serve("old")] == ["", "", "new", "new"]
    assert [serve("new", is_rollback=True), serve("newer")] == ["new", ""]
