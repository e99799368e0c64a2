"""What status says of the inventory and of incidents."""

from dataclasses import asdict
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Policy
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils import _planner
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.cluster import Cluster
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.recipes import resolve
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.settings import RULES, HostSettings, variables_of
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import resources
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import status, status_text
from lab import facts, goal

SMALL = "qwen2.5-7b"
CHAT, EMBED = goal.MODELS[SMALL]["id"], goal.MODELS["minilm"]["id"]


def differences(pair, key="", **variables):
    settings = resolve(parse({"spark_model": CHAT, **variables}), [Path.cwd()], None)
    cluster = Cluster(list(pair.nodes), dict.fromkeys(pair.nodes, settings), facts.typed(pair.nodes), {"status"})
    return _planner.make(cluster, given_key=key).drift


def own(pair, name="default"):
    return pair.nodes["spark-01"]["serve"]["deployments"][name]


@pytest.mark.parametrize(
    ("variables", "found"),
    [
        ({"spark_max_model_len": "4K", "spark_report_format": "json", "vllm_build_jobs": 3}, []),
        ({}, ["changed: spark_max_model_len"]),
        ({"spark_max_model_len": 4096, "spark_model": EMBED}, ["changed: spark_model"]),
        ({"spark_max_model_len": 4096, "vllm_serve_env": {"A": 1}}, ["changed: vllm_serve_env"]),
        ({"spark_max_model_len": 4096, "vllm_build_version": "0.35.0"}, ["changed: vllm_build_version"]),
        ({"spark_max_model_len": 4096, "vllm_serve_hang_seconds": 9}, ["changed: vllm_serve_hang_seconds"]),
        ({"spark_max_model_len": 4096, "vllm_serve_keys": ["guest"]}, ["changed: vllm_serve_keys"]),
        ({"spark_max_model_len": 4096, "vllm_serve_tls": "auto"}, ["changed: vllm_serve_tls"]),
        ({"spark_max_model_len": 4096, "spark_monitoring": True}, ["changed: spark_monitoring"]),
        ({"spark_max_model_len": 4096, "key": "another"}, ["changed: vllm_serve_api_key"]),
        ({"spark_max_model_len": 4096, "hosts": 1}, ["changed: the nodes"]),
        ({"spark_max_model_len": 4096, "spark_models": {"embed": EMBED}}, ["embed is not set up yet"]),
        ({"spark_max_model_len": "long"}, ["spark_max_model_len cannot be read; --tags plan says why"]),
    ],
)
def test_a_changed_inventory_is_named_by_its_variable(pair, variables, found):
    pair.serve(default=SMALL, spark_max_model_len=4096)
    own(pair)["policy"] = asdict(Policy())
    if "hosts" in variables:
        del pair.nodes["spark-02"]
    assert differences(pair, **variables) == found


OTHER_VALUES = {
    "spark_model": EMBED,
    "spark_models": {"embed": EMBED},
    "spark_recipe": "mine.yaml",
    "spark_hosts": ["spark-02"],
    "spark_only": None,  # a run refuses it
    "spark_model_revision": "main",
    "spark_max_model_len": 512,
    "spark_gpu_memory_utilization": 0.5,
    "spark_tensor_parallel_size": 1,
    "spark_pipeline_parallel_size": 2,
    "spark_kv_cache_dtype": "fp8",
    "spark_speculation": {"method": "ngram", "num_speculative_tokens": 2},
    "spark_trust_remote_code": True,
    "spark_cuda_compat": "13.2",
    "spark_gpu_clock_mhz": 2000,
    "spark_user": "another",
    "spark_logs_since": "2h",
    "spark_bench_concurrency": [3],
    "spark_fit_nodes": [3],
    "spark_monitoring_allow": ["10.0.0.0/8"],
    "spark_monitoring_alertmanagers": ["10.0.0.1:9093"],
    "cx7_netplan_pool": "10.77.0.0/16",
    "cx7_netplan_addresses": None,  # it cannot be the same on two nodes
    "vllm_build_profile": "modern",
    "vllm_build_patches": None,  # it names files
    "vllm_build_resolve_before": "2026-03-15",
    "vllm_build_repo": "/src/vllm",
    "vllm_build_ref": "main",
    "vllm_build_torch_index": "default",
    "model_sync_draft_model": None,  # the leader's facts would need it
    "model_sync_extra_models": None,
    "model_sync_prune": True,
    "vllm_serve_host": "127.0.0.1",
    "vllm_serve_args": "--seed 1",
    "vllm_serve_tls": "auto",
    "vllm_serve_keys": ["guest"],
    "vllm_serve_allowed_origins": ["http://localhost:3000"],
    **{f"vllm_build_{name}": "0.35.0" for name in ("version", "torch", "torchvision", "torchaudio", "triton")},
    **{f"vllm_build_{name}": "2.99.0" for name in ("nccl", "ray")},
}


def another_value(name):
    option = resources.options()[name]
    usual = option["default"]
    if name in OTHER_VALUES:
        return OTHER_VALUES[name]
    if "choices" in option:
        return next(choice for choice in option["choices"] if choice != usual)
    if isinstance(usual, (int, float)):
        return not usual if isinstance(usual, bool) else usual + 4
    return {"A": "1"} if isinstance(usual, dict) else ["other"] if isinstance(usual, list) else f"{usual}2"


@pytest.mark.parametrize(
    ("name", "host"),
    [(name, None) for name in resources.options() if another_value(name) is not None]
    + [(name, "spark-02") for name in variables_of(HostSettings) if another_value(name) is not None],
)
def test_status_names_every_variable_for_which_a_run_would_restart(pair, name, host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text(f"model: {CHAT}\ncommand: vllm serve {CHAT} --seed 1")
    served = pair.serve(default=SMALL)["deployments"]["default"]["setups"]["spark-01"]
    own(pair)["policy"] = asdict(Policy())
    given = {one: {name: another_value(name)} if host in (one, None) else {} for one in pair.nodes}
    settings = {one: resolve(parse({"spark_model": CHAT, **given[one]}), [tmp_path], None) for one in given}
    assert [problem for one in settings.values() for problem in one.cluster.problems] == []
    plan = _planner.make(Cluster(list(given), settings, facts.typed(pair.nodes), {*ROLES, "status"}))
    setup = next(iter(plan.deployments["default"].setups.values()), None)
    if not setup or setup.id != served["id"]:
        said = "embed is not set up" if name == "spark_models" else f"{name} of {host}" if host else name
        assert said in " ".join(plan.drift)
    elif setup.fingerprints == served["fingerprints"]:
        assert plan.drift in ([], [f"changed: {name}"])
        assert not plan.drift or RULES[name].effect == "record"


def test_each_of_several_deployments_answers_for_itself(pair):
    pair.serve({"chat": SMALL, "embed": "minilm"})
    assert differences(pair, spark_model="", spark_models={"chat": CHAT, "embed": EMBED}) == []
    changed = {"chat": {"model": CHAT, "max_model_len": 512}}
    assert differences(pair, spark_model="", spark_models=changed) == [
        "embed is not in the inventory",
        "chat: changed: spark_models.chat.max_model_len",
    ]


def test_an_edited_template_or_recipe_counts(pair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {"own.jinja": "{{ messages }}", "mine.yaml": f"model: {CHAT}\ncommand: vllm serve {CHAT} --seed 1"}
    variables = {"spark_recipe": "mine.yaml", "vllm_serve_args": "--chat-template own.jinja"}
    for name, text in texts.items():
        Path(name).write_text(text)
    pair.serve(default=SMALL, **variables)
    for name, text in texts.items():
        assert differences(pair, **variables) == []
        Path(name).write_text(f"{text}2")
        assert differences(pair, **variables) == ["changed: the content of a recipe or template"]
        Path(name).write_text(text)


def test_a_recipe_at_an_address_is_not_fetched(pair):
    pair.serve(default=SMALL)
    assert differences(pair, spark_recipe="https://127.0.0.1:1/mine.yaml") == ["changed: spark_recipe"]


def test_a_rollback_between_setups_of_the_same_settings_and_an_upgrade_count(pair):
    pair.serve(default=SMALL)
    (active,) = own(pair)["setups"].values()
    own(pair)["setups"]["tuned"] = {**active, "id": "tuned"}
    assert differences(pair) == []
    own(pair)["slots"]["rolled_back_from"] = "tuned"
    assert differences(pair) == ["rolled back to an earlier set-up"]
    own(pair)["slots"]["rolled_back_from"], active["runtime"] = "", "older"
    assert differences(pair) == ["set up by another version of the collection"]


def test_the_last_hour_and_a_weeks_incidents_are_shown(pair):
    pair.serve(default=SMALL)
    pair.nodes["spark-01"]["serve"]["now"] = now = 10 * 86400
    ages = {8 * 86400: "stall", 3 * 86400: "other", 7200: "peer_lost", 600: "crash", 30: "crash"}
    own(pair)["incidents"] = [
        {"time": now - age, "cause": cause, "is_start": age == 600, "reason": f"Why {age}.", "path": f"/{age}.txt"}
        for age, cause in ages.items()
    ]
    own(pair)["last_hour"] = {
        "requests": 3,
        "prompt_tokens": 40,
        "completion_tokens": 500,
        "tokens_per_second": 41.26,
        "first_token_seconds": 0.3,
        "draft_acceptance": 0.714,
    }
    lines = list(status_text.lines(status.gather(list(pair.nodes), facts.typed(pair.nodes), ["default"])))
    figures = "41.3 tokens/s a request; first token in 0.30 s; 71% of drafts accepted"
    assert f"Last hour 3 requests, 40 tokens in, 500 out; {figures}" in lines
    assert lines[(at := lines.index("Restarts  0")) + 1 : at + 5] == [
        "Incidents in 7 days: 1 failed start, 3 while serving. --tags logs shows more.",
        "  30 s ago, crash: Why 30. (/30.txt on spark-01)",
        "  10 min ago, failed start: Why 600.",
        "  2 h ago, peer lost: Why 7200.",
    ]
