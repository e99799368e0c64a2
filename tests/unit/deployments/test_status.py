"""What status says of the inventory and of incidents."""

from dataclasses import asdict, replace
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Policy
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.recipes import resolve
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.settings import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import drift, status, status_text
from lab import facts, goal

SMALL = "qwen2.5-7b"
CHAT, EMBED = goal.MODELS[SMALL]["id"], goal.MODELS["minilm"]["id"]


def differences(pair, hosts=("spark-01", "spark-02"), key="", **variables):
    given = parse({"spark_model": CHAT, **variables})
    settings = replace(given, fingerprints=resolve(given, [Path.cwd()], None).fingerprints)
    return drift.differences(settings, key, hosts, facts.typed(pair.nodes))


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
        ({"spark_max_model_len": 4096, "hosts": ["spark-01"]}, ["changed: the nodes"]),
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
