"""A stop ends well only if it has stopped all that it can know of."""

from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import Finding, SparkError
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import reporting
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import ClusterPlan


def planned(pair, absent=(), why=""):
    plan = codec.decode(ClusterPlan, pair.plan(default="qwen2.5-7b", selected=["stop"]))
    facts = {host: node for host, node in plan.facts.items() if host not in absent}
    return replace(plan, facts=facts, findings=[Finding(why, "error", "Why.", "", host) for host in absent])


def test_a_node_whose_deployments_could_not_be_listed_fails_it(pair):
    pair.nodes["spark-02"]["faults"] = {"serve": "It has format 99."}
    with pytest.raises(SparkError, match="services on spark-02 may still run"):
        reporting.confirm_stop(planned(pair), is_narrowed=False)


@pytest.mark.parametrize(
    ("absent", "why", "is_narrowed"),
    [
        (["spark-02"], "sudo-password-needed", False),
        (["spark-02"], "look-failed", False),
        (["spark-01", "spark-02"], "node-unreachable", False),
        (["spark-02"], "node-unreachable", True),
    ],
)
def test_so_does_one_that_refuses_and_a_stop_that_reaches_nothing(pair, absent, why, is_narrowed):
    with pytest.raises(SparkError, match=f"services on {', '.join(absent)} may still run"):
        reporting.confirm_stop(planned(pair, absent, why), is_narrowed=is_narrowed)


@pytest.mark.parametrize(("why", "is_told"), [("node-unreachable", True), ("node-left-out", False)])
def test_a_follower_that_is_off_is_named_and_one_that_was_left_out_is_not(pair, capsys, why, is_told):
    reporting.confirm_stop(planned(pair, ["spark-02"], why), is_narrowed=False)
    assert ("spark-02: Nothing was stopped there." in capsys.readouterr().out) == is_told
