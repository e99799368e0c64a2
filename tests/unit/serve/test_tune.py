"""The tuner with the supervisors' own loops on two nodes. It runs on the leader, and is given no help from outside."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.clock import Clock
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import status, switch, trials, tuned
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.tuning import (
    Candidate,
    Option,
    PromptSet,
    Scope,
    Variants,
)
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune import job, record


class Hasty(Clock):
    """It ends a tuner that waits in vain."""

    def __init__(self):
        self._deadline = time.monotonic() + 120

    def sleep(self, seconds):
        assert time.monotonic() < self._deadline
        time.sleep(min(seconds, 0.02))


@pytest.fixture
def served(cluster, monkeypatch):
    monkeypatch.setattr(status, "_OUR_PROGRAM", re.compile("."))
    cluster.a.behaves("seconds-a-token", {"--fast": 0, "--garbled": 0, "--slow": 0.2, "serve": 0.05})
    cluster.a.behaves("token", {"--garbled": 7})
    cluster.a.fails(["--crashes", "RuntimeError: instanttensor, key sk-0123456789abcdefghij", True])
    for name in ("first", "present"):
        cluster.serve(name, "ab")
    return cluster


def prepare(cluster, *names):
    for node in (cluster.a, cluster.b):
        present = node.deployment.active()
        differences = {name: {"id": name, "arguments": [*present.arguments, f"--{name}"]} for name in names}
        trials.save(node.deployment, Variants(present, differences))
    options = [Option(name, "kind", name, gain=1 / place) for place, name in enumerate(names, 1)]
    candidates = [Candidate(name, {"kind": name}, {name: True}) for name in ("present", *names)]
    scope, prompts = Scope("model", "folder", "release", ["a", "b"]), [PromptSet("prose", ["Hello"])]
    order = record.TuneOrder(scope, candidates[0], options, candidates, "stream", 1, 4, 3600, prompts)
    record.save(cluster.a.deployment, record.TuneRecord(order))


def tune(cluster, *names):
    prepare(cluster, *names)
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(job.tune, cluster.a.deployment, Hasty(), print)
        while not done.done():
            cluster.clock.skip(0.5, 0.5)
            time.sleep(0.05)
    done.result()
    return record.load(cluster.a.deployment)


def slots(node):
    return node.slots.active, node.slots.good, node.slots.previous


def test_the_winner_serves_on_all_nodes_and_rollback_leads_to_the_set_up_from_before(served):
    held = tune(served, "crashes", "slow", "garbled", "fast")
    assert [(one.candidate.setup, one.verdict.value) for one in held.trials] == [
        *(("present", "present"), ("crashes", "failed"), ("slow", "slower"), ("garbled", "unsound")),
        *(("fast", "faster"), ("present", "present"), ("fast", "faster")),
    ]
    crash, slow = held.trials[1:3]
    assert ("RuntimeError: instanttensor" in crash.note, "0123456789" in crash.note) == (True, False)
    assert len(slow.speeds) <= 1
    assert sum("--crashes" in words for words in served.a.starts) == 1  # with no safer choice
    served.until(lambda: slots(served.a) == slots(served.b) == ("fast", "fast", "present"))
    assert served.a.serves("fast")
    assert [layer.winner.flags for layer in tuned.load(served.a.deployment)] == [{"fast": True}]
    served.until(lambda: served.a.supervisor._readiness().is_ready)
    for node in (served.a, served.b):
        assert set(node.deployment.setup_ids()) <= {"first", "present", "fast"}


def test_with_no_winner_all_is_as_before(served):
    held = tune(served, "slow", "crashes")
    assert (held.ending.winner, held.ending.untried, tuned.load(served.a.deployment)) == (None, [], [])
    served.until(lambda: served.a.serves("present") and served.b.serves("present"))
    assert slots(served.a) == slots(served.b) == ("present", "present", "first")
    assert (served.a.slots.switch.failure, served.a.restarts.total) == (None, 0)


@pytest.mark.parametrize("hangs", [False, True])
def test_a_trial_gets_no_client_and_ends_with_its_tuner(served, hangs):
    prepare(served, "fast")
    deployment = served.a.deployment
    with trials.tuning(deployment):
        served.a.fails(*([["--fast", "Loading", False]] * hangs))
        trials.unpack(deployment, "fast")
        switch.begin(deployment, deployment.setup("fast"), fallback="present", ray_only=False, is_trial=True)
        phase = "loading" if hangs else "serving"
        served.until(lambda: (served.b.status["setup"], served.b.status["phase"]) == ("fast", phase))
        readiness = served.a.supervisor._readiness()
        assert (readiness.is_ready, readiness.phase.value) == (False, "tuning")
    served.until(lambda: served.a.serves("present") and served.b.serves("present"))
    assert slots(served.a) == slots(served.b) == ("present", "present", "first")
