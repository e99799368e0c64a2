"""A deployment that the inventory no longer has serves as long as it can, and is removed last."""

from pathlib import PurePosixPath

import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.rollout import Rollout
from lab import ROOT, facts

SMALL, LARGE = "qwen2.5-7b", "qwen3.5-35b"


def on(model, number, **more):
    return {"model": model, "hosts": [f"spark-0{number}"], **more}


def rollout(plan):
    return plan["rollouts"]["vllm_serve"]


def displaced(plan):
    return [(step["name"], [one["name"] for one in step["displaced"]]) for step in rollout(plan)["steps"]]


def teardowns(plan):
    return [(one["name"], one["state"]) for one in rollout(plan)["teardowns"]]


def routes(plan, stage):
    return [one["deployment"] for one in rollout(plan)["gateway"][stage]["backends"]]


@pytest.mark.parametrize(("before", "name"), [({"models": {"a": on(SMALL, 1)}}, "a"), ({"default": SMALL}, "default")])
def test_it_stops_for_one_that_needs_its_room_and_keeps_its_route_and_its_way_back(pair, before, name):
    old = pair.serve(**before)["deployments"][name]["target"]
    plan = pair.plan({"b": on(LARGE, 1)})
    assert (routes(plan, "during"), routes(plan, "final")) == ([name, "b"], ["b"])
    assert (displaced(plan), teardowns(plan)) == ([("b", [name])], [(name, "absent")])
    (step,) = rollout(plan)["steps"]
    assert step["displaced"][0]["switch"]["target"] | {"rank": 0} == old
    assert step["switch"]["checks_arguments"]


def test_the_removal_follows_the_task_that_ends_a_failed_run():
    (block,) = yaml.safe_load((ROOT / "roles/_server/tasks/main.yml").read_text())
    tasks = [(task.get("ansible.builtin.include_tasks"), task.get("loop", "")) for task in block["block"]]
    assert [file for file, _ in tasks if file] == ["teardown.yml", "switch.yml", "end.yml", "teardown.yml"]
    assert ["'stopped'" in tasks[0][1], "'absent'" in tasks[-1][1]] == [True, True]


@pytest.mark.parametrize("new", [on(LARGE, 2), on("minilm", 1)], ids=["on another node", "small enough"])
def test_it_serves_on_beside_one_that_does_not_need_its_room(pair, new):
    pair.serve({"a": on(SMALL, 1)})
    plan = pair.plan({"b": new})
    assert (routes(plan, "during"), displaced(plan), teardowns(plan)) == (["a", "b"], [("b", [])], [("a", "absent")])


def test_other_programs_memory_and_moved_ports_count(pair):
    pair.serve({"a": on("minilm", 1)})
    new = {"b": on("reranker", 1)}
    assert displaced(pair.plan(new)) == [("b", [])]
    assert displaced(pair.plan(new, vllm_serve_backend_port=27998)) == [("b", ["a"])]
    needed = pair.plan(new)["deployments"]["b"]["setups"]["spark-01"]["needed_bytes"]
    pair.nodes["spark-01"]["system"]["memory"]["available"] = needed
    assert displaced(pair.plan(new)) == [("b", ["a"])]


def test_of_two_only_the_one_that_must_makes_room(pair):
    pair.serve({"a": on(LARGE, 1, gpu_memory_utilization=0.7), "embed": on("minilm", 1)})
    assert displaced(pair.plan({"b": on(LARGE, 1, gpu_memory_utilization=0.6)})) == [("b", ["a"])]


def test_its_own_model_takes_its_place_first_and_what_else_needs_the_room_depends_on_that(pair):
    pair.serve(default=SMALL, spark_hosts=["spark-01"])
    plan = pair.plan({"other": on(LARGE, 1), "far": on("minilm", 2), "chat": on(SMALL, 1)})
    assert displaced(plan) == [("chat", ["default"]), ("other", []), ("far", [])]
    assert [step["needs"] for step in rollout(plan)["steps"]] == [[], ["chat"], []]


def test_clients_are_told_of_it_for_as_long_as_it_serves(pair):
    pair.serve({"a": on(SMALL, 1), "far": on("minilm", 2)})
    models = {"far": on("minilm", 2), "b": on(LARGE, 1), "more": on("reranker", 2)}
    planned = codec.decode(Rollout, rollout(pair.plan(models)))
    told = [[target.entry for target in planned.serving(failed)] for failed in (["b"], ["more"], [])]
    assert told == [["a", "far", "more"], ["far", "b"], ["far", "b", "more"]]


def test_one_that_grows_into_its_room_can_still_go_back(pair):
    pair.serve({"a": on(SMALL, 1, gpu_memory_utilization=0.5), "b": on(SMALL, 1, gpu_memory_utilization=0.25)})
    plan = pair.plan({"b": on(SMALL, 1, gpu_memory_utilization=0.8)})
    assert (displaced(plan), bool(rollout(plan)["steps"][0]["switch"]["fallback"])) == ([("b", ["a"])], True)


def test_one_that_was_stopped_returns_only_if_a_switch_has_stopped_it(pair):
    pair.serve({"a": on(SMALL, 1)})
    stored = pair.nodes["spark-01"]["serve"]["deployments"]
    del stored["a"]["vllm"], stored["a"]["ray"]
    plan = pair.plan({"b": on(LARGE, 1)})
    assert (displaced(plan), routes(plan, "during"), teardowns(plan)) == ([("b", [])], ["b"], [("a", "absent")])

    # As a run leaves it that was killed while b was loading.
    slots = {"active": "x", "switch": {"setup": "x", "is_open": True, "displaced": {"a": ["spark-01"]}}}
    setups = {"x": facts.setup("x", ["spark-01"], port_offset=4)}
    stored["b"] = {"slots": slots, "setups": setups, "vllm": {"state": "active", "enabled": True}}
    plan = pair.plan({"c": on(LARGE, 1)})
    assert (displaced(plan), teardowns(plan)) == ([("c", ["a"])], [("a", "absent"), ("b", "stopped"), ("b", "absent")])


def test_its_model_is_not_pruned_by_the_run_that_replaces_it(pair):
    setup = pair.serve({"a": on(SMALL, 1)})["deployments"]["a"]["setups"]["spark-01"]
    removals = pair.plan({"b": on(LARGE, 1)}, model_sync_prune=True)["files"]["removals"]
    folder = PurePosixPath(setup["model_folders"][0]).name
    assert [folder in removals[host]["labels"] for host in ("spark-01", "spark-02")] == [False, True]
