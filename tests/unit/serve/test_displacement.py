"""What has made room for a switch returns if that fails, with no controller."""

import threading
from dataclasses import replace
from functools import partial

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import systemd
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import switch, units
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import launcher
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Failure
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Service

BAD = ("--bad", "Traceback (most recent call last):\n  assert sound\nAssertionError", True)
OLD, NEW = "spark-vllm@old.service", "spark-vllm.service"
DISPLACED = {"old": ["a", "b"]}


@pytest.fixture
def enabled(cluster, monkeypatch):
    """The units that are enabled on each node. Both have the deployment `old`, and settle before each start."""
    found, asking = {node.host: {OLD, NEW} for node in (cluster.a, cluster.b)}, {}

    def ctl(verb, *words):
        own = found[asking[threading.get_ident()]]
        {"enable": own.update, "disable": own.difference_update, "stop": len}[verb]({OLD, NEW} & set(words))

    def settle(node):
        asking[threading.get_ident()] = node.host
        return switch.settle_displaced(node.deployment)

    monkeypatch.setattr(systemd, "ctl", ctl)
    monkeypatch.setattr(units, "stop", partial(ctl, "disable"))
    cluster.store("first", "ab")
    for node in (cluster.a, cluster.b):
        Deployment(node.layout, "old").save_setup(node.deployment.setup("first"))
        node.may_start = partial(settle, node)
    return found


def begin(cluster, reached, *arguments, fallback=""):
    cluster.store("new", "ab", *arguments)
    for host in reached:
        getattr(cluster, host).begin("new", fallback, displaced=DISPLACED)


def test_it_stays_stopped_once_the_new_one_has_served_whatever_happens_later(cluster, enabled):
    begin(cluster, "ab")
    cluster.until(lambda: cluster.a.slots.good == cluster.b.slots.good == "new")
    cluster.a.fails(("serve", "AssertionError", True))
    cluster.a.supervisor.child.stop(0)
    cluster.until(lambda: cluster.a.restarts.consecutive > 1)
    assert enabled == {"a": {NEW}, "b": {NEW}}


def test_a_start_that_fails_gives_the_room_back_on_all_nodes(cluster, enabled):
    cluster.a.fails(BAD)
    begin(cluster, "ab", "--bad")
    cluster.until(lambda: enabled == {"a": {OLD}, "b": {OLD}}, step=10)
    assert (cluster.a.slots.switch.failure.error, len(cluster.a.starts)) == ("AssertionError", 1)


@pytest.mark.parametrize("reached", "ab")
def test_so_does_a_run_that_is_killed_between_the_nodes(cluster, enabled, reached):
    begin(cluster, reached)
    cluster.until(lambda: enabled[reached] == {NEW})
    cluster.until(lambda: enabled[reached] == {OLD}, step=20)


def test_one_that_has_an_earlier_set_up_goes_back_to_that_beside_it(cluster, enabled):
    cluster.serve("small", "ab")
    cluster.a.fails(BAD)
    begin(cluster, "ab", "--bad", fallback="small")
    cluster.until(lambda: cluster.a.slots.switch.failure and cluster.a.serves("small") and cluster.b.serves("small"))
    assert enabled == {"a": {OLD, NEW}, "b": {OLD, NEW}}


def test_a_follower_stays_through_more_safer_choices_than_it_has_launches(cluster, enabled):
    cluster.a.behaves("logprob", {"--nans": None})
    begin(cluster, "ab", "--nans")
    cluster.until(lambda: cluster.a.slots.switch.failure and len(cluster.b.exits) >= switch.MOST_LAUNCHES, step=0.1)
    cluster.until(lambda: cluster.b.status["phase"] == "waiting", step=0.1)
    assert enabled["b"] == {NEW}


def test_the_launcher_starts_nothing_after_it_has_given_the_room_back(cluster, monkeypatch):
    told, own = [], cluster.a.deployment
    monkeypatch.setattr(systemd, "ctl", lambda *words: told.append(words))
    cluster.store("new", "a")
    Deployment(own.layout, "old").save_setup(replace(own.setup("new"), id="old"))
    displaced = {"old": ["a"], "removed": ["a"], "elsewhere": ["b"]}
    switch.begin(own, own.setup("new"), fallback="", ray_only=False, is_trial=False, displaced=displaced)
    switch.record(own, switch.StartReport(switch.Event.FAILED, "new", failure=Failure("It failed.")))
    assert launcher.launch(own, Service.VLLM, cluster.clock) == units.NO_RESTART
    assert told == [
        ("enable", "--now", "--no-block", OLD, "spark-ray@old.service"),
        ("disable", *own.units),
        ("stop", "--no-block", *own.units),
    ]
