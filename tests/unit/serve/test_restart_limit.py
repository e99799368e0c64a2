"""Past its restart limit, a server tries again after an hour, and then ever more rarely."""

import os
import time

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import faults
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Cause, Failure, Policy
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Restarts

HOUR = 3600


@pytest.fixture
def resting(cluster):
    """Both nodes have served, and the leader's first crash has taken them past the limit."""
    cluster.a.set_policy(restart_limit=0)
    cluster.serve("one", "ab")
    serves_for_time(cluster, 1)
    crash(cluster)
    return cluster


def crash(cluster):
    os.kill(cluster.a.supervisor.child.pid, 9)
    cluster.until(lambda: cluster.a.restarts.gave_up and cluster.a.status["phase"] == "failed")


def serves_for_time(cluster, number):
    nodes = cluster.a, cluster.b
    return cluster.until(lambda: all(len(node.starts) == number and node.serves("one") for node in nodes))


def test_all_ranks_start_again_after_an_hour_and_then_after_two(resting):
    for hours, starts in ((1, 1), (2, 2)):
        assert resting.a.restarts.next_try == pytest.approx(time.time() + hours * HOUR, abs=60)
        assert "The next try is at " in resting.a.status["detail"]
        resting.clock.skip(hours * HOUR - 300, step=300)
        assert (len(resting.a.starts), len(resting.b.starts)) == (starts, starts)
        resting.clock.skip(300, step=300)
        serves_for_time(resting, starts + 1)
        assert not resting.a.restarts.gave_up
        crash(resting)


def test_a_unit_that_is_restarted_by_hand_tries_at_once(resting):
    resting.clock.is_off = True
    for node in (resting.a, resting.b):
        node.power_off()
    resting.clock.is_off = False
    for node in (resting.a, resting.b):
        node.boot()
    serves_for_time(resting, 2)
    assert resting.a.restarts.consecutive == 0


def test_a_new_set_up_ends_the_rest(resting):
    resting.serve("two", "ab")
    assert resting.a.restarts == Restarts(resting.a.slots.switch.began)


def test_the_rests_double_up_to_a_week_and_a_lost_peer_causes_none():
    restarts, rests = Restarts(consecutive=5), []
    for _ in range(10):
        restarts = faults.after(restarts, Failure("crashed", cause=Cause.CRASH), Policy())
        rests.append(round(faults.pause_before(restarts, Policy()) / HOUR))
    assert rests == [1, 2, 4, 8, 16, 32, 64, 128, 168, 168]
    restarts = faults.after(restarts, Failure("gone", cause=Cause.PEER_LOST), Policy())
    assert (restarts.gave_up, faults.pause_before(restarts, Policy())) == (False, 0)
