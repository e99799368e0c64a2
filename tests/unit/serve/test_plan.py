"""The whole planner, from facts to each node's command line."""

import re

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import recipe_of as release_recipe
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import resources, runtime
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog, data
from lab import ROOT, facts, goal


def findings(plan):
    return {finding["id"]: finding for finding in plan["findings"]}


def setup_id(plan):
    return plan["deployments"]["default"]["target"]["id"]


def running(plan, phase="serving", consecutive=0, **more):
    nodes = goal.sparks()
    for node in nodes.values():
        status = {"setup": setup_id(plan), "pid": 1, "detail": "", "since": 0}
        units = {
            service: {"state": "active", "enabled": True, "status": {**status, "phase": own}}
            for service, own in (("ray", "formed"), ("vllm", phase))
        }
        deployment = {**units, "restarts": {"consecutive": consecutive}, **more}
        node["serve"] = {"token": "same", "deployments": {"default": deployment}}
        node["models"]["store"] = {"model": {"whole": True, "arrived": {}}}
    return nodes


def work(plan, role="serve"):
    switch = plan["deployments"]["default"][role]
    return "none" if not switch else "join" if switch["has_begun"] else "switch"


def test_the_defaults_are_for_the_goal_model_on_two_sparks():
    plan = goal.plan(goal.sparks())
    leader, follower = goal.ranks(plan)
    assert plan["findings"] == []
    for part in (
        "--served-model-name Qwen/Qwen3.5-122B-A10B-FP8 Qwen3.5-122B-A10B-FP8 --tensor-parallel-size 2",
        "--gpu-memory-utilization 0.8",
        "--reasoning-parser qwen3 --enable-auto-tool-choice --tool-call-parser qwen3_coder",
        "--max-model-len 262144 --distributed-executor-backend ray --host 127.0.0.1 --port 28000",
    ):
        assert part in " ".join(leader.vllm())
    assert "--enforce-eager" not in leader.vllm()
    assert {"--node-ip-address=192.168.100.2", "--address=192.168.100.1:6379"} <= set(follower.ray)
    assert follower.environment["VLLM_HOST_IP"] == "192.168.100.2"
    assert {"NCCL_IB_HCA", "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"} <= set(leader.setup.own_variables)
    assert "NCCL_IB_GID_INDEX" not in follower.environment


def test_modern_gives_the_goal_model_the_flags_that_owners_have_proven():
    words = goal.plan(goal.sparks(), vllm_build_profile="modern")["deployments"]["default"]["engine"]["arguments"]
    flags = {part.strip() for part in " ".join(words[4:]).split("--") if part}
    assert flags == {
        *("tensor-parallel-size 2", "max-model-len 262144", "gpu-memory-utilization 0.8", "enforce-eager"),
        *("attention-backend triton_attn", "mm-encoder-attn-backend triton_attn", "distributed-timeout-seconds 3600"),
        *("reasoning-parser qwen3", "enable-auto-tool-choice", "tool-call-parser qwen3_coder"),
        "enable-prompt-tokens-details",
    }


def test_native_followers_are_headless_ranks():
    _, follower = goal.ranks(goal.plan(goal.sparks(), spark_executor="native"))
    assert " ".join(follower.vllm()).endswith(
        "mp --nnodes 2 --node-rank 1 --master-addr 192.168.100.1 --master-port 29501 --headless"
    )
    assert "RAY_ADDRESS" not in follower.environment


def test_the_owners_variables_win_and_secrets_are_not_copied_to_workers():
    given = {"MAX_JOBS": 4, "VLLM_SWITCH": True, "NCCL_NET": None, "HF_TOKEN": "x"}
    leader, _ = goal.ranks(goal.plan(goal.sparks(), vllm_serve_env=given))
    assert [leader.environment.get(name) for name in given] == ["4", "1", None, "x"]
    assert "HF_TOKEN" in leader.setup.own_variables


@pytest.mark.parametrize(
    ("state", "variables", "expected"),
    [
        ({}, {}, "none"),
        ({}, {"vllm_serve_hang_seconds": 60, "vllm_serve_open_metrics": True}, "none"),
        ({}, {"vllm_serve_port": 8001, "vllm_serve_tls": "auto", "vllm_serve_keys": "a,b"}, "none"),
        ({}, {"vllm_serve_backend_port": 8001}, "switch"),
        ({"phase": "loading"}, {}, "join"),
        ({"is_stale": True}, {}, "switch"),
        ({"phase": "failed"}, {}, "switch"),
        ({"phase": "pausing", "consecutive": 2}, {}, "switch"),
    ],
)
def test_what_a_run_has_to_do(state, variables, expected):
    assert work(goal.plan(running(goal.plan(goal.sparks()), **state), **variables)) == expected


def test_memory_that_differs_after_a_boot_restarts_nothing():
    nodes = running(goal.plan(goal.sparks()))
    nodes["spark-02"]["system"]["memory"]["total"] -= 2**20
    assert work(goal.plan(nodes)) == "none"


def test_ray_changes_under_a_running_server_only_together_with_it():
    nodes = running(goal.plan(goal.sparks()))
    assert work(goal.plan(nodes, ray_cluster_port=7000), "ray") == "none"
    assert work(goal.plan(nodes, ["ray_cluster"], ray_cluster_port=7000), "ray") == "switch"
    assert work(goal.plan(nodes, ["ray_cluster"]), "ray") == "none"


def test_a_model_that_a_node_must_repair_is_restarted():
    nodes = running(goal.plan(goal.sparks()))
    nodes["spark-02"]["models"]["store"]["model"]["whole"] = False
    assert work(goal.plan(nodes)) == "switch"


def test_a_new_runtime_is_a_new_set_up(monkeypatch):
    nodes = running(goal.plan(goal.sparks()))
    monkeypatch.setattr(runtime, "digest", lambda *_: "later")
    plan = goal.plan(nodes)
    assert (work(plan), goal.ranks(plan)[0].runtime) == ("switch", "/opt/spark-vllm/runtimes/later.pyz")


def test_all_bad_settings_come_at_once_and_hold_up_only_their_own_roles():
    bad = {"spark_max_model_len": "banana", "spark_kv_cache_dtype": "fp9", "vllm_serve_port": 80}
    found = goal.plan(goal.sparks(), **bad)["findings"]
    assert {finding["evidence"].split()[0] for finding in found} == set(bad)
    assert all("vllm_serve" in each["blocks"] and not {"stop", "vllm_build"} & set(each["blocks"]) for each in found)


def test_no_flag_of_a_locked_release_is_taken_for_a_reserved_one(whole_catalog):
    names = {name for wheel in catalog.locked() for name in wheel.flags} - {
        *flags.known()["reserved"],
        *flags.known()["variables"],
    }
    assert [name for name in names if parse({"vllm_serve_args": f"--{name} 1"}).cluster.problems] == []


def test_the_tasks_get_a_setting_as_the_planner_has_read_it():
    node = goal.plan(goal.sparks(), spark_cuda_home="/usr/local/cuda-13.0  # mine")["system"]["nodes"]["spark-01"]
    assert node["cuda_home"] == "/usr/local/cuda-13.0"
    tasks = "".join(path.read_text() for path in ROOT.glob("roles/*/tasks/*.yml"))
    assert [name for name in resources.options() if re.search(rf"\b{name}\b", tasks)] == []


@pytest.mark.parametrize(("setting", "trusted"), [("auto", False), (False, False), (True, True)])
def test_only_true_turns_remote_code_on(setting, trusted):
    known = goal.MODELS["qwen3-awq"]
    nodes = facts.with_model(facts.cabled(goal.CROSSED), "moonshotai/Kimi-Dev-72B", known["config"], 10**10)
    assert (
        "--trust-remote-code"
        in goal.plan(nodes, spark_trust_remote_code=setting)["deployments"]["default"]["engine"]["arguments"]
    ) == trusted


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ({}, [entry["name"] for entry in data.load("safer") if entry["name"] not in ("attention", "flex-attention")]),
        (
            "--load-format instanttensor --no-enforce-eager --moe-backend auto --linear-backend auto"
            " --gdn-prefill-backend flashinfer --enable-prefix-caching --enable-extensible-kv-cache",
            ["batch", "sampler", "triton-attention", "checkpoints", "speculation", "encoder-attention"],
        ),
    ],
)
def test_only_the_planners_own_choices_have_a_safer_one(args, names):
    setup = goal.ranks(goal.plan(goal.sparks(), vllm_serve_args=args))[0].setup
    assert [choice.name for choice in setup.safer_choices] == names


def test_a_leader_without_the_wheels_says_that_it_compiles():
    settings = {"vllm_build_profile": "modern"}
    nodes = goal.sparks()
    release = goal.plan(nodes, **settings)["release"]["id"]
    record = {"key": release_recipe(parse(settings)).key(), "platform": "aarch64-cp312", "intact": True}
    for has_wheels, said in ((False, "to compile and install on spark-02"), (True, "to install on spark-02")):
        nodes["spark-01"]["build"]["releases"] = {release: {**record, "has_wheels": has_wheels}}
        assert goal.plan(nodes, **settings)["release"]["summary"].endswith(said)


def test_a_port_in_use_is_named_and_blocks_only_the_start():
    nodes = goal.sparks()
    listener = {
        "port": 8000,
        "address": "*",
        "pid": 7,
        "name": "docker-proxy",
        "ours": False,
        "stop": "sudo docker stop x",
    }
    nodes["spark-01"]["system"]["listeners"] = [listener]
    finding = findings(goal.plan(nodes))["port-in-use"]
    assert (finding["blocks"], "sudo docker stop x" in finding["fix"]) == (["start"], True)
    listener["ours"] = True
    assert findings(goal.plan(nodes)) == {}


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"vllm_serve_port": 80}, "from 1024 to 65535"),
        ({"vllm_serve_port": 6380}, "both come to port 6380"),
        ({"vllm_serve_host": "localhost"}, "must be an address"),
        ({"vllm_serve_env": {"A B": 1}}, "no variable"),
        ({"vllm_serve_env": {"VLLM_API_KEY": "x"}}, "vllm_serve_api_key"),
        ({"vllm_serve_env": {"VLLM_USE_RUST_FRONTEND": 1}}, "key check"),
        ({"vllm_serve_args": "--disable-log-stats"}, "watchdog"),
        ({"vllm_serve_args": "--disable-log-stat"}, "takes for --disable-log-stats"),
        ({"vllm_serve_args": "--no-enable-log-stats"}, "watchdog"),
        ({"vllm_serve_args": "--api-ke x"}, "vllm_serve_api_key"),
        ({"vllm_serve_args": {"ssl_cert": "x"}}, "vllm_serve_tls"),
        ({"vllm_serve_args": "--config mine.yaml"}, "where the plan can read them"),
        ({"spark_max_model_len": 4096, "vllm_serve_args": {"max-model-len": None}}, "removes --max-model-len"),
        ({"vllm_serve_api_key": "k", "vllm_serve_rotate_key": True}, "both set"),
        ({"vllm_serve_model_names": ["--port"]}, "takes for a flag"),
        ({"vllm_build_profile": "modern", "vllm_build_torch": "2.14.0"}, "C++20"),
        ({"vllm_build_profile": "modern", "vllm_build_torch": "nightly"}, "C++20"),
        ({"vllm_build_profile": "legacy"}, "too old for Qwen3_5"),
        ({"vllm_build_version": "0.19.0"}, "no aarch64 wheel"),
        ({"vllm_build_packages": ["torch==2.1.0"]}, "vllm_build_torch alone"),
    ],
)
def test_what_cannot_work_is_refused_in_the_plan(variables, said):
    (error,) = [each for each in goal.plan(goal.sparks(), **variables)["findings"] if each["severity"] == "error"]
    assert said in error["evidence"] + error["fix"]
