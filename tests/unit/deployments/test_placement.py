"""Where deployments go, and how they divide a node's memory."""

import re

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from lab import goal

GIB = 2**30
GOAL, SMALL, LARGE = "qwen3.5-122b", "qwen2.5-7b", "qwen3.5-35b"


def hosts(plan):
    return {name: list(one["setups"]) for name, one in plan["deployments"].items() if one["target"]}


def first(plan, name):
    return next(iter(plan["deployments"][name]["setups"].values()))


def flag(plan, name, which):
    return flags.parse(first(plan, name)["arguments"][1:]).value(which)


def errors(plan):
    return [(one["id"], f"{one['evidence']} {one['fix']}") for one in plan["findings"] if one["severity"] == "error"]


def test_the_goal_model_and_an_embedder_get_fixed_shares_and_take_turns(pair):
    plan = pair.plan({"embed": "qwen3-embedding"}, GOAL)
    assert (plan["findings"], hosts(plan)) == ([], {"default": ["spark-01", "spark-02"], "embed": ["spark-01"]})
    shares = {name: first(plan, name)["needed_bytes"] for name in ("default", "embed")}
    assert sum(shares.values()) <= 0.8 * 121.7 * GIB
    for name, share in shares.items():
        assert int(flag(plan, name, "kv-cache-memory-bytes")) >= plan["deployments"][name]["engine"]["nodes"][0]["need"]
        # vLLM refuses to start unless that much is free.
        assert share - 1.3 * GIB < float(flag(plan, name, "gpu-memory-utilization")) * 121.7 * GIB < share * 1.01
        assert first(plan, name)["takes_turns"]
    assert re.search(r"spark-01  121.7: default [\d.]+ \+ embed [\d.]+, and [\d.]+ left", "\n".join(plan["table"]))


def test_a_model_with_a_node_to_itself_takes_it_whole_and_an_embedder_does_not(pair):
    plan = pair.plan({"chat": SMALL, "embed": "minilm"})
    assert hosts(plan) == {"chat": ["spark-01"], "embed": ["spark-02"]}
    assert (flag(plan, "chat", "gpu-memory-utilization"), flag(plan, "chat", "kv-cache-memory-bytes")) == ("0.8", None)
    assert float(flag(plan, "embed", "gpu-memory-utilization")) < 0.06
    assert "== embed, on spark-02, since nothing else runs there" in plan["table"]
    assert not first(plan, "chat")["takes_turns"]


def test_a_model_that_needs_both_nodes_gets_a_ray_and_ports_of_its_own(pair):
    plan = pair.plan({"big": GOAL}, SMALL)
    assert (errors(plan), hosts(plan)["big"]) == ([], ["spark-01", "spark-02"])
    assert "fewer nodes have no room" in "\n".join(plan["table"])
    one, other = (goal.ranks(plan, name)[0] for name in ("default", "big"))
    assert all(one.environment[name] != other.environment[name] for name in ("RAY_ADDRESS", "RAY_TMPDIR"))
    ports = [
        port + step
        for rank in (one, other)
        for port in (rank.setup.api_port, rank.setup.ray_port, rank.setup.cluster_port)
        for step in (0, 1)
    ]
    assert len(set(ports)) == 12


def test_replicas_part_and_a_node_may_serve_nothing(pair):
    plan = pair.plan({"coder": {"model": SMALL, "replicas": 2}})
    assert hosts(plan) == {"coder": ["spark-01"], "coder-2": ["spark-02"]}
    assert first(plan, "coder")["names"] == first(plan, "coder-2")["names"]
    assert (first(plan, "coder")["api_host"], first(plan, "coder-2")["api_host"]) == ("127.0.0.1", "192.168.100.2")
    alone = pair.plan(default=SMALL, spark_hosts="spark-01")
    assert "spark-02  121.7: serves nothing" in alone["table"]
    assert list(alone["files"]["work"]) == ["spark-01"]


def test_an_overfull_node_is_refused_and_each_offered_change_fits(pair):
    def plan(**changes):
        vision = {"model": "qwen3-vl-32b", "hosts": ["spark-02"], "max_model_len": "128K", **changes}
        return pair.plan({"vision": vision, "chat": {"model": SMALL, "hosts": ["spark-02"]}})

    ((kind, said),) = errors(plan(max_model_len="96K"))
    assert kind == "node-overfull"
    assert re.search(r"vision [\d.]+ GiB, chat [\d.]+ GiB", said)
    assert "spark_models.vision.hosts=spark-01" in said
    shorter = re.search(r"spark_models.vision.max_model_len=(\d+)", said)[1]
    assert errors(plan(max_model_len=shorter)) == errors(plan(max_model_len="96K", hosts=["spark-01"])) == []


def test_the_owners_own_share_is_kept(pair):
    plan = pair.plan({name: {"model": SMALL, "hosts": "spark-01", "gpu_memory_utilization": "40%"} for name in "ab"})
    assert flag(plan, "b", "gpu-memory-utilization") == "0.4"
    assert first(plan, "b")["needed_bytes"] == pytest.approx(0.4 * 121.7 * GIB, rel=0.02)


def test_a_hybrids_share_has_a_block_for_each_of_the_owners_sequences(pair):
    hybrid = {"model": LARGE, "hosts": "spark-01", "max_model_len": 4096, "args": "--max-num-seqs 400"}
    plan = pair.plan({"chat": hybrid, "embed": {"model": "qwen3-embedding", "hosts": "spark-01"}})
    assert plan["findings"] == []
    assert int(flag(plan, "chat", "kv-cache-memory-bytes")) >= 400 * 10 * 1056 * 2048


def test_flat_settings_are_the_defaults_alone_and_the_environment_is_everyones(pair):
    entry = {"model": SMALL, "env": {"B": 2}, "names": ["helper"]}
    plan = pair.plan({"chat": entry}, LARGE, vllm_serve_args="--max-num-seqs 7", vllm_serve_env={"A": 1, "B": 1})
    assert (flag(plan, "default", "max-num-seqs"), flag(plan, "chat", "max-num-seqs")) == ("7", None)
    assert [[first(plan, name)["env"][key] for key in "AB"] for name in ("default", "chat")] == [["1", "1"], ["1", "2"]]
    assert first(plan, "chat")["names"] == ["chat", "helper"]


def test_a_hub_id_answers_for_the_first_entry_that_has_it(pair):
    plan = pair.plan({"short": {"model": SMALL, "max_model_len": 2048}, "long": SMALL})
    assert first(plan, "short")["names"] == ["short", "Qwen/Qwen2.5-7B-Instruct", "Qwen2.5-7B-Instruct"]
    assert first(plan, "long")["names"] == ["long"]


@pytest.mark.parametrize(
    ("models", "said"),
    [
        ({"a": {"model": SMALL, "hosts": ["spark-2"]}}, "spark_models.a.hosts has 'spark-2'.*Did you mean spark-02"),
        ({"a": {"model": SMALL, "hosts": "spark-01,spark-02", "replicas": 3}}, "do not divide among 3"),
        ({"a": {"model": SMALL, "max_model_len": "1M"}}, "^a: .*spark_models.a.max_model_len=32768"),
        ({"a": {"model": GOAL, "hosts": ["spark-01"]}}, "^a: .*no room"),
        ({"a": {"model": SMALL, "names": ["b"]}, "b": SMALL}, "Both a and b are to answer to 'b'"),
        ({"a": {"model": SMALL, "tensor_parallel_size": 4}}, "4 ranks.*spark_models.a.hosts"),
    ],
)
def test_a_mistake_is_named_in_the_entrys_own_terms(pair, models, said):
    assert any(re.search(said, text) for _, text in errors(pair.plan(models)))


def test_a_ring_of_four_serves_in_cable_order_without_ray(ring):
    plan = ring.plan(default="qwen3-vl-32b")
    assert (errors(plan), hosts(plan)["default"]) == ([], ["spark-01", "spark-03", "spark-02", "spark-04"])
    assert (first(plan, "default")["executor"], first(plan, "default")["env"]["NCCL_ALGO"]) == ("native", "Ring")


@pytest.mark.parametrize(
    "settings",
    [
        {"spark_executor": "ray"},
        {"spark_pipeline_parallel_size": 2},
        {"vllm_serve_args": "-ep"},
        {"spark_hosts": "spark-01,spark-02"},
        {"spark_hosts": "spark-01,spark-02,spark-03"},
    ],
)
def test_what_has_no_path_on_a_ring_of_four_is_refused(ring, settings):
    assert {kind for kind, _ in errors(ring.plan(default=LARGE, **settings))} == {"ring-no-path"}


def test_on_a_ring_of_four_replicas_go_to_neighbours_and_the_gateway_reaches_the_far_node(ring):
    plan = ring.plan({"big": {"model": GOAL, "replicas": 2}})
    assert (errors(plan), hosts(plan)) == ([], {"big": ["spark-01", "spark-03"], "big-2": ["spark-02", "spark-04"]})
    assert first(plan, "big-2")["api_host"] == "192.0.2.2"
    assert "192.0.2.1" in first(plan, "big-2")["peers"]
