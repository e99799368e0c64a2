"""What is planned for a tune, and what later runs make of its winner."""

import copy
import json
from dataclasses import replace

import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops.tune import TuneProgress
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Setup
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.tuning import Trial, Variants, Verdict
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune.record import Ending
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import selection
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.tuning import TunePlan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import tune as reports
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations.tune import announcement, markdown
from lab import goal, tuning

SMALL = "Qwen/Qwen2.5-7B-Instruct"
ONE_NODE = {"spark_hosts": ["spark-01"]}
REPLICAS = {"spark_model": "", "spark_models": {"chat": {"model": SMALL, "replicas": 2}}}
SHARED = {"spark_model": "", "spark_models": {name: {"model": SMALL, "hosts": ["spark-01"]} for name in "ab"}}


def serving(model="qwen3.5-122b", **settings):
    nodes = goal.sparks(goal.CROSSED, model)
    return tuning.serve(nodes, goal.plan(nodes, **settings))


def tune(nodes, name="default", **settings):
    return codec.decode(TunePlan, goal.plan(nodes, ["tune"], **settings)["tunes"][name])


def with_winner(nodes, planned, winner, name="default", **scope):
    """As the leader stores it, with its keys sorted."""
    nodes = copy.deepcopy(nodes)
    layer = {"scope": codec.encode(replace(planned.order.scope, **scope)), "winner": codec.encode(winner)}
    nodes[planned.hosts[0]]["serve"]["deployments"][name]["tuned"] = [json.loads(json.dumps(layer, sort_keys=True))]
    return nodes


def having(planned, *names):
    changed = (
        (set(one.choices.values()) - set(planned.order.present.choices.values()), one)
        for one in planned.order.candidates
    )
    return next(one for changes, one in changed if changes == set(names))


def told(plan):
    return [(one["severity"], one["evidence"]) for one in plan["findings"] if one["id"] == "tuned-not-applied"]


@pytest.fixture(scope="module")
def default():
    return (nodes := serving()), tune(nodes)


@pytest.mark.parametrize(
    ("model", "name", "settings"),
    [
        ("qwen3.5-122b", "default", {}),
        ("qwen3.5-122b", "default", {"spark_tune_for": "throughput", "spark_tune_lossy": True}),
        ("qwen2.5-7b", "a", {**SHARED, "spark_tune_for": "throughput"}),
    ],
)
def test_whichever_wins_the_next_run_plans_that_very_set_up(model, name, settings):
    nodes = serving(model, **settings)
    before, planned = goal.plan(nodes, **settings), tune(nodes, name, **settings)
    candidates = planned.order.candidates[1:]
    assert len({one.setup for one in candidates}) == len(candidates) > 10
    for winner in candidates[:: len(candidates) // 8]:
        after = goal.plan(with_winner(nodes, planned, winner, name), **settings)
        for host, present in before["deployments"][name]["setups"].items():
            tried = Variants(codec.decode(Setup, present), planned.differences).setup(winner.setup)
            assert tried.needed_bytes <= present["needed_bytes"]
            assert codec.encode(tried) == after["deployments"][name]["setups"][host]
        after = goal.plan(tuning.serve(with_winner(nodes, planned, winner, name), after), **settings)
        assert (after["rollouts"]["vllm_serve"]["steps"], after["findings"]) == ([], before["findings"])


def test_the_goal_model_is_tried_with_what_applies_to_it(default):
    order = default[1].order
    assert {one.dimension for one in order.options} >= {"speculation", "attention", "executor"}
    assert order.present.choices["speculation"].startswith("mtp")
    assert not any("kv-cache-dtype" in one.flags for one in order.candidates)


def test_the_owners_flags_and_settings_are_never_tried_otherwise():
    own = {"vllm_serve_args": "--attention-backend triton_attn", "spark_executor": "ray", "spark_speculation": "off"}
    own["vllm_build_version"] = "0.33.0"  # whose Marlin is left to try
    candidates = tune(serving(**own), **own).order.candidates
    assert {name for one in candidates for name in (*one.flags, one.executor)} == {"moe-backend", ""}


def test_a_safer_choice_in_force_is_not_tried_otherwise(default):
    nodes = copy.deepcopy(default[0])
    safer = next(iter(goal.plan(nodes)["deployments"]["default"]["setups"].values()))["safer_choices"]
    for node in nodes.values():
        (stored,) = node["serve"]["deployments"]["default"]["setups"].values()
        stored["safer"] = [one for one in safer if one["name"] == "triton-attention"]
    assert "attention" not in tune(nodes).order.present.choices


def test_no_trial_goes_past_the_memory_plan():
    def offered(share):
        settings = {"spark_tune_for": "throughput", "spark_gpu_memory_utilization": share, **ONE_NODE}
        return "batch-8192" in [one.name for one in tune(serving("qwen2.5-7b", **settings), **settings).order.options]

    def fits(share):
        plan = goal.plan(goal.sparks(goal.CROSSED, "qwen2.5-7b"), spark_gpu_memory_utilization=share, **ONE_NODE)
        return plan["deployments"]["default"]["engine"]["verdict"] == "fits"

    assert (offered(0.8), offered(next(filter(fits, (step / 500 for step in range(80, 400)))))) == (True, False)


def test_the_layer_shows_in_the_plan_and_yields_to_the_owner(default):
    nodes = with_winner(*default, having(default[1], "triton-attention", "native-executor"))
    engine = goal.plan(nodes)["deployments"]["default"]["engine"]
    assert ("tuned   --attention-backend triton_attn" in engine["origins"], engine["executor"]) == (True, "native")
    plan = goal.plan(nodes, vllm_serve_args="--attention-backend flashinfer", spark_executor="ray")
    assert "flashinfer" in plan["deployments"]["default"]["engine"]["arguments"]
    assert told(plan) == [("info", "Your own --attention-backend, executor takes the place of the tuned one.")]
    assert goal.plan(nodes, spark_use_tuned=False)["deployments"]["default"]["serve"] is None


@pytest.mark.parametrize(
    ("scope", "said"),
    [
        ({"release": "old"}, "the release old"),
        ({"hosts": ["spark-01"]}, "spark-01"),
        ({"folder": "/other"}, "other files of this model"),
    ],
)
def test_a_layer_from_other_circumstances_is_left_out_with_the_reason(default, scope, said):
    plan = goal.plan(with_winner(*default, having(default[1], "triton-attention"), **scope))
    assert told(plan) == [("warning", f"The tuned flags no longer apply. They are for {said}.")]
    assert plan["deployments"]["default"]["serve"] is None


def test_a_layer_that_no_longer_fits_is_left_out_and_stops_nothing(default):
    winner = replace(default[1].order.present, flags={"max-num-batched-tokens": 262144})
    plan = goal.plan(with_winner(*default, winner))
    assert [one["severity"] for one in plan["findings"]] == ["warning"]
    assert (len(told(plan)), plan["deployments"]["default"]["serve"]) == (1, None)


def test_a_second_tune_starts_from_the_first_ones_winner(default):
    winner = having(default[1], "triton-attention")
    nodes = with_winner(*default, winner)
    again = tune(tuning.serve(nodes, goal.plan(nodes))).order
    assert again.present == winner
    assert {one.setup for one in again.candidates} == {one.setup for one in default[1].order.candidates}


def test_one_replica_is_tuned_and_the_others_then_take_its_winner():
    nodes = serving("qwen2.5-7b", **REPLICAS)
    assert list(goal.plan(nodes, ["tune"], **REPLICAS)["tunes"]) == ["chat"]
    planned = tune(nodes, "chat", **REPLICAS)
    assert "chat-2 serves meanwhile" in announcement("chat", planned, TuneProgress())
    plan = goal.plan(with_winner(nodes, planned, having(planned, "triton-attention"), "chat"), ["tune"], **REPLICAS)
    assert [(step["name"], step["switch"]["drains"]) for step in plan["rollouts"]["tune"]["steps"]] == [
        ("chat-2", "spark-02")
    ]
    assert "triton_attn" in plan["deployments"]["chat-2"]["engine"]["arguments"]


def test_models_share_the_time_unless_one_is_named():
    nodes = serving("qwen2.5-7b", **SHARED)
    assert [tune(nodes, "b", **SHARED, spark_only=only).order.seconds for only in ("", "b")] == [2700, 5400]


def test_what_cannot_be_tuned_is_refused_with_the_way_on(default):
    assert tune(goal.sparks()).refusal.startswith("It does not serve")
    assert tune(default[0], spark_max_model_len=4096).refusal.endswith("gives. Run site.yml first.")
    assert tune(default[0], spark_use_tuned=False).refusal.startswith("spark_use_tuned is false")
    found = goal.plan(default[0], ["tune"], spark_tune_minutes="soon")["findings"][0]
    assert (found["id"], found["blocks"]) == ("setting-invalid", ["tune"])


def test_a_tune_for_agents_has_its_own_options_and_needs_a_long_context(default):
    names = {one.name for one in tune(default[0], spark_tune_for="agents").order.options}
    assert ({"mtp-3", "batch-16384", "fine-prefixes"} <= names, "triton-attention" in names) == (True, False)
    short = {"spark_max_model_len": 512, "spark_tune_for": "agents"}
    assert tune(serving(**short), **short).refusal.startswith("A tune for agents needs a context of 1024 tokens")


def test_a_tune_under_way_is_joined_by_a_tune_and_ended_by_a_plain_run(default):
    nodes = copy.deepcopy(default[0])
    nodes["spark-01"]["serve"]["deployments"]["default"]["is_tuning"] = True
    assert (tune(nodes).order, tune(nodes).refusal) == (None, "")
    assert goal.plan(nodes)["deployments"]["default"]["serve"]


@pytest.mark.parametrize(
    ("selected", "operations"),
    [
        (["tune"], ["tune"]),
        (["vllm_serve", "tune", "bench"], ["look_again", "tune", "look_again", "bench"]),
    ],
)
def test_a_tune_sees_the_nodes_as_they_are(selected, operations):
    assert selection.operations(selected) == operations


def test_the_reports_flags_pin_the_winner(default):
    nodes, planned = default
    order, winner = planned.order, having(planned, "no-speculation", "triton-attention", "native-executor")
    present = Trial(order.present, Verdict.PRESENT, [30, 31, 32])
    failed = Trial(order.candidates[1], Verdict.FAILED, note="<b>`a`\n| b")
    trials = [present, failed, replace(present, is_repeat=True), Trial(winner, Verdict.FASTER, [62], is_repeat=True)]
    report = reports.of(TuneProgress(order, 3, trials, Ending(winner, "", [], 60)), "GB10")
    text = markdown(report, "default")
    assert (report.winner.speedup, "`<b>'a' | b`" in text) == (2, True)
    pinned = goal.plan(nodes, **yaml.safe_load(text.partition("```yaml")[2].partition("```")[0]))
    kept = goal.plan(with_winner(nodes, planned, winner))
    pinned, kept = (plan["deployments"]["default"]["engine"] for plan in (pinned, kept))
    assert (sorted(pinned["arguments"]), pinned["executor"]) == (sorted(kept["arguments"]), kept["executor"])
