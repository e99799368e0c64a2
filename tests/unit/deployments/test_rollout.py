"""What a change of the inventory touches, and in which order."""

import pytest

SMALL, LARGE = "qwen2.5-7b", "qwen3.5-35b"
CHAT = {"model": SMALL, "replicas": 2}
THREE = {"chat": CHAT, "embed": "minilm"}


def steps(plan, rollout="vllm_serve"):
    return [(step["name"], step["switch"]["drains"]) for step in plan["rollouts"][rollout]["steps"]]


def teardowns(plan):
    return [tuple(one.values()) for one in plan["rollouts"]["vllm_serve"]["teardowns"]]


def test_a_rerun_touches_nothing_also_with_a_little_less_memory(pair):
    pair.serve(THREE)
    pair.nodes["spark-01"]["system"]["memory"]["total"] -= 2**24
    plan = pair.plan(THREE)
    assert (steps(plan), teardowns(plan)) == ([], [])


def test_replicas_change_one_at_a_time_and_one_that_is_down_first(pair):
    pair.serve(THREE)
    changed = {**THREE, "chat": {**CHAT, "max_model_len": 4096}}
    assert steps(pair.plan(changed)) == [("chat", "spark-01"), ("chat-2", "spark-02")]
    del pair.nodes["spark-02"]["serve"]["deployments"]["chat-2"]["vllm"]
    assert steps(pair.plan(changed)) == [("chat-2", ""), ("chat", "spark-01")]


def test_removing_or_adding_one_leaves_the_others_running_where_they_are(pair):
    pair.serve(THREE)
    plan = pair.plan({"chat": CHAT})
    assert (steps(plan), teardowns(plan)) == ([], [("embed", "absent", ["spark-01"], "")])
    fewer = pair.plan({**THREE, "chat": SMALL})
    assert (steps(fewer), teardowns(fewer)) == ([], [("chat-2", "absent", ["spark-02"], "spark-02")])
    more = pair.plan({"first": {"model": "reranker", "hosts": ["spark-01"]}, **THREE})
    assert steps(more) == [("first", "")]


def test_a_model_that_had_its_node_to_itself_shrinks_before_the_newcomer_starts(pair):
    pair.serve({"chat": {"model": SMALL, "hosts": ["spark-01"]}})
    plan = pair.plan(
        {"embed": {"model": "minilm", "hosts": ["spark-01"]}, "chat": {"model": SMALL, "hosts": ["spark-01"]}}
    )
    assert (steps(plan), teardowns(plan)) == ([("chat", ""), ("embed", "")], [])


def test_of_two_that_swap_nodes_one_makes_room_first(pair):
    def models(*where):
        return {name: {"model": LARGE, "hosts": [host]} for name, host in zip("ab", where, strict=True)}

    pair.serve(models("spark-01", "spark-02"))
    plan = pair.plan(models("spark-02", "spark-01"))
    assert teardowns(plan) == [("b", "stopped", ["spark-02"], "")]
    one, other = plan["rollouts"]["vllm_serve"]["steps"]
    assert (one["leaves"], bool(one["switch"]["fallback"]), other["switch"]["fallback"]) == (["spark-01"], True, None)


def test_after_a_move_restart_stays_and_rollback_goes_back_with_the_gateways_routes(pair):
    pair.serve({"a": {"model": SMALL, "hosts": ["spark-01"]}})
    moved = {"a": {"model": SMALL, "hosts": ["spark-02"]}}
    during = pair.serve(moved)["rollouts"]["vllm_serve"]["gateway"]["during"]
    assert [one["address"] for one in during["backends"]] == ["192.168.100.2", "127.0.0.1"]
    for operation, host, address in (("restart", "spark-02", "192.168.100.2"), ("rollback", "spark-01", "127.0.0.1")):
        rollout = pair.plan(moved, selected=[operation])["rollouts"][operation]
        assert rollout["targets"]["a"]["hosts"] == [host]
        assert [one["address"] for one in rollout["gateway"]["final"]["backends"]] == [address]


def test_rollback_does_not_bring_back_remote_code_that_the_inventory_forbids(pair):
    pair.serve({"a": {"model": SMALL, "trust_remote_code": True}})
    pair.serve({"a": SMALL})
    assert steps(pair.plan({"a": SMALL}, selected=["rollback"]), "rollback") == [("a", "")]
    forbidden = pair.plan({"a": SMALL}, selected=["rollback"], spark_trust_remote_code=False)
    assert "the inventory forbids" in forbidden["rollouts"]["rollback"]["refusal"]


def test_rollback_to_an_earlier_leader_keeps_https_and_the_keys(pair):
    pair.serve(default=SMALL, vllm_serve_require_key=False)
    first = pair.nodes["spark-01"]["serve"]["gateway"]
    pair.nodes = dict(reversed(pair.nodes.items()))
    pair.serve(default=SMALL, vllm_serve_tls="auto")
    pair.nodes["spark-01"]["serve"]["gateway"] = first
    gateway = pair.plan(default=SMALL, selected=["rollback"])["rollouts"]["rollback"]["gateway"]
    assert (gateway["host"], gateway["final"]["has_tls"], gateway["final"]["require_key"]) == ("spark-01", True, True)


def test_spark_only_narrows_an_operation_and_the_gateway_keeps_all_routes(pair):
    pair.serve(THREE)
    plan = pair.plan(THREE, selected=["restart"], spark_only="chat")
    assert steps(plan, "restart") == [("chat", "spark-01"), ("chat-2", "spark-02")]
    assert len(plan["rollouts"]["restart"]["gateway"]["final"]["backends"]) == 3
    assert pair.plan(THREE, selected=["stop"], spark_only="chat-2")["chosen"] == ["chat-2"]


def test_rollback_passes_over_what_has_no_earlier_set_up(pair):
    pair.serve(THREE)
    assert "No earlier set-up" in pair.plan(THREE, selected=["rollback"])["rollouts"]["rollback"]["refusal"]
    pair.serve({**THREE, "embed": {"model": "minilm", "max_model_len": 128}})
    assert steps(pair.plan(THREE, selected=["rollback"]), "rollback") == [("embed", "")]


@pytest.mark.parametrize(
    ("selected", "only", "said"), [("stop", "embd", "Did you mean embed?"), ("vllm_serve", "embed", "narrows only")]
)
def test_a_spark_only_that_would_not_narrow_stops_the_run(pair, selected, only, said):
    pair.serve(THREE)
    findings = pair.plan(THREE, selected=[selected], spark_only=only)["findings"]
    (finding,) = [one for one in findings if one["id"] == "setting-invalid"]
    assert (said in finding["evidence"], selected in finding["blocks"]) == (True, True)


def test_an_unreadable_spark_models_removes_nothing(pair):
    pair.serve(THREE)
    plan = pair.plan(default=SMALL, spark_models={"chat": {"modle": "x"}})
    assert "vllm_serve" not in plan["rollouts"]
    assert "vllm_serve" in plan["findings"][0]["blocks"]


@pytest.mark.parametrize("course", [["1,2", "1", "1,2"], ["1,2", "2", "1,2"], ["2", "1", "2"]])
def test_rollback_goes_to_the_last_set_up_whichever_nodes_it_had(pair, course):
    served = []
    for length, numbers in enumerate(course, 1):
        hosts = [f"spark-0{number}" for number in numbers.split(",")]
        plan = pair.serve({"chat": {"model": "qwen2.5-7b", "hosts": hosts, "max_model_len": 1024 * length}})
        served.append(plan["deployments"]["chat"]["target"]["id"])
    rollback = pair.plan({"chat": "qwen2.5-7b"})["deployments"]["chat"]["rollback"]
    assert rollback["target"]["id"] == served[1]
