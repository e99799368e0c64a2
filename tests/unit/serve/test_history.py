"""Where each switch goes, where it goes back to, and whose key the cluster has."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.secrets import Secrets
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import keys
from lab import facts, goal

PAIR, THREE = ["spark-01", "spark-02"], ["spark-01", "spark-02", "spark-03"]
CHANGED = {"id": "model-files-bad", "severity": "error", "evidence": "A file differs.", "fix": ""}


def served(active="good", good=PAIR, previous=PAIR, **more):
    nodes = goal.sparks()
    for host, node in nodes.items():
        hosts = {"good": good, "previous": previous}
        setups = {name: facts.setup(name, own, rank=own.index(host)) for name, own in hosts.items() if host in own}
        slots = {"active": active, "good": "good", "previous": "previous"}
        node["serve"] = {"deployments": {"default": {"slots": slots, "setups": setups, **more}}}
    return nodes


def stored(nodes, host):
    return nodes[host]["serve"]["deployments"]["default"]


def switches(nodes, **settings):
    return goal.plan(nodes, **settings)["deployments"]["default"]


@pytest.mark.parametrize(("active", "rollback"), [("good", "previous"), ("half-started", "good")])
def test_where_each_operation_goes(active, rollback):
    planned = switches(served(active))
    assert [planned[name]["target"]["id"] for name in ("restart", "rollback")] == ["good", rollback]
    assert planned["serve"]["fallback"]["id"] == "good"


@pytest.mark.parametrize("active", ["good", "failed"])
def test_without_a_node_the_way_back_is_the_set_up_that_still_fits(active):
    plan = goal.plan(served(active, good=THREE))
    planned = plan["deployments"]["default"]
    assert planned["serve"]["fallback"]["id"] == planned["rollback"]["target"]["id"] == "previous"
    assert [(each["id"], each["evidence"][:8]) for each in plan["findings"]] == [("node-removed", "spark-03")]


def test_with_no_way_back_the_reason_is_told():
    planned = switches(served(good=THREE, previous=THREE))
    assert (planned["serve"]["fallback"], "also needs spark-03" in planned["serve"]["no_way_back"]) == (None, True)
    assert "also needs spark-03" in planned["restart"]["refusal"]


def test_a_set_up_that_a_node_has_lost_or_whose_files_differ_is_not_gone_to():
    nodes = served()
    del stored(nodes, "spark-02")["setups"]["previous"]
    stored(nodes, "spark-02")["setups"]["good"]["obstacles"] = [CHANGED]
    planned = switches(nodes)
    assert "also needs spark-02" in planned["rollback"]["refusal"]
    assert planned["restart"]["refusal"].startswith("[model-files-bad] spark-02: A file differs.")


@pytest.mark.parametrize("before", [True, False])
def test_while_a_switch_lasts_the_server_is_never_more_open_than_either_side_wants(before):
    nodes = served(policy={"require_key": before, "open_metrics": not before})
    during = switches(nodes, vllm_serve_require_key=not before, vllm_serve_open_metrics=before)["serve"]["policy"]
    assert (during["require_key"], during["open_metrics"]) == (True, False)


def test_the_key_is_that_of_the_node_which_last_led():
    nodes = served(good=PAIR[::-1])
    for host, node in nodes.items():
        node["serve"]["key"] = host
    assert goal.plan(nodes)["key_holders"][0] == "spark-02"


@pytest.mark.parametrize(
    ("held", "options", "current", "wanted"),
    [
        ("held", {}, "held", "held"),
        ("held", {"given": "given"}, "held", "given"),
        ("", {"given": "given"}, "given", "given"),
        ("", {"clients": "clients"}, "clients", "clients"),
        ("held", {"rotate": True}, "held", "sk-"),
    ],
)
def test_a_key_changes_only_after_the_switch(held, options, current, wanted):
    chosen = keys.choose([Secrets(), Secrets(held, "t")], **{"given": "", "rotate": False, "clients": "", **options})
    assert (chosen.current, chosen.wanted.key[: len(wanted)]) == (Secrets(current, "t"), wanted)
