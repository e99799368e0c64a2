"""What a supervisor does for the gateway and for the other deployments on its nodes."""

import json
import os
import time
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import status
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.supervisor import Turn
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.gateway import PHASE_PATH
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Drain


def ask(node, path):
    with closing(HTTPConnection("127.0.0.1", node.deployment.active().api_port + 1, timeout=10)) as connection:
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.status, answer.read()


def test_a_start_waits_for_the_followers_turn_without_limit_and_gives_both_back(cluster):
    cluster.store("one", "ab")
    others = [Turn(node.layout.statuses) for node in (cluster.a, cluster.b)]
    assert others[1].hold(True)
    for node in (cluster.a, cluster.b):
        node.deployment.save_setup(replace(node.deployment.setup("one"), takes_turns=True))
        node.begin("one")
    cluster.until(lambda: cluster.a.status.get("detail") == "for its turn to load on b")
    cluster.clock.skip(400, step=10)
    assert (json.loads(ask(cluster.a, PHASE_PATH)[1])["phase"], cluster.a.starts) == ("queued", [])

    others[1].hold(False)
    cluster.until(lambda: cluster.a.serves("one"))
    cluster.until(lambda: all(turn.hold(True) for turn in others))


def test_it_is_ready_under_its_own_names_alone_and_not_while_it_drains(cluster):
    cluster.serve("one", "a")
    node, now = cluster.a, time.time()
    assert json.loads(ask(node, PHASE_PATH)[1])["names"] == node.deployment.active().names
    for until, answer in ((now + 600, False), (now - 1, True)):  # the second is that of a run that was killed
        status.save_drain(node.deployment, Drain(os.getpid(), now, until))
        assert json.loads(ask(node, PHASE_PATH)[1])["is_ready"] is answer
