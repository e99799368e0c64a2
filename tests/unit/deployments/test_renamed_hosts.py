"""A machine stays the same when the inventory calls it something else."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import status
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import ClusterPlan

SMALL = "qwen2.5-7b"


def rename(sparks, names):
    sparks.nodes = {names[host]: node for host, node in sparks.nodes.items() if host in names}
    for node in sparks.nodes.values():
        node["survey"]["heard"] = [
            [own, names[peer], far] for own, peer, far in node["survey"]["heard"] if peer in names
        ]


def shown(sparks, models):
    plan = codec.decode(ClusterPlan, sparks.plan(models, selected=["status"]))
    return status.gather(plan.hosts, plan.facts, list(plan.deployments))


def removed(plan):
    return [one["evidence"].partition(" served")[0] for one in plan["findings"] if one["id"] == "node-removed"]


@pytest.mark.parametrize("names", [("left", "right"), ("spark-02", "spark-01")], ids=["new", "swapped"])
@pytest.mark.parametrize("ranks", [(0, 1), (1, 1)], ids=["one each", "none on the leader"])
def test_status_and_the_plan_know_them(pair, names, ranks):
    def models(hosts):
        return {"chat": {"model": SMALL, "hosts": [hosts[ranks[0]]]}, "embed": {"model": "minilm", "hosts": [hosts[1]]}}

    pair.serve(models(list(pair.nodes)))
    pair.nodes["spark-01"]["serve"]["gateway"]["is_running"] = True
    rename(pair, dict(zip(pair.nodes, names, strict=True)))
    found = shown(pair, models(names))
    assert (found.health, found.url) == ("serving", "http://192.0.2.1:8000/v1")
    assert [own.hosts for own in found.deployments.values()] == [[names[rank]] for rank in ranks]
    plan = pair.plan(models(names))
    assert removed(plan) == []
    assert [plan["deployments"][name]["serve"]["fallback"]["hosts"][0] for name in ("chat", "embed")] == [
        names[rank] for rank in ranks
    ]


@pytest.mark.parametrize(("name", "gone"), [("left", "spark-02"), ("spark-02", "the former spark-02")])
def test_a_node_that_has_really_left_is_still_named(pair, name, gone):
    pair.serve(default=SMALL)
    rename(pair, {"spark-01": name})
    assert removed(pair.plan(default=SMALL)) == [gone]
