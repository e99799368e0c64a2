"""Which settings reach which model."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse, parse_all
from lab import goal

KIMI, SMALL = goal.MODELS["kimi-dev"]["id"], goal.MODELS["qwen2.5-7b"]["id"]


def planned(model="qwen2.5-7b", **settings):
    plan = goal.plan(goal.sparks(model=model), **settings)
    errors = [one["evidence"] for one in plan["findings"] if one["severity"] == "error"]
    return {name: one["engine"] for name, one in plan["deployments"].items() if one["engine"]}, errors


@pytest.mark.parametrize(
    ("name", "value", "field"),
    [
        ("spark_max_model_len", "4K", "max_model_len"),
        ("spark_gpu_memory_utilization", 0.5, "gpu_memory_utilization"),
        ("spark_hosts", ["spark-02"], "hosts"),
        ("spark_speculation", "off", "speculation"),
        ("spark_trust_remote_code", True, "trust_remote_code"),
        ("spark_ignore_fit", True, "ignore_fit"),
        ("model_sync_draft_model", "a/b", "draft_model"),
        ("vllm_serve_model_names", "mine", "names"),
        ("vllm_serve_args", "--enforce-eager", "args"),
        ("vllm_serve_args", "--served-model-name mine", "args"),
        ("vllm_serve_args", "A=1 vllm serve", "args"),
    ],
)
def test_a_flat_setting_that_reaches_no_model_is_refused(name, value, field):
    engines, (said,) = planned(spark_model="", spark_models={"chat": SMALL}, **{name: value})
    assert (engines, said.split()[0], f"spark_models.chat.{field}" in said) == ({}, name, True)


@pytest.mark.parametrize(
    "settings",
    [
        {"spark_max_model_len": "Auto", "spark_ignore_fit": "no", "spark_hosts": "", "spark_model_revision": "main"},
        {"spark_trust_remote_code": False, "vllm_serve_env": {"A": 1}, "vllm_serve_args": "--port 9000"},
        {"spark_max_model_len": 64, "spark_recipe": "own.yaml"},
        {"spark_max_model_len": 64, "vllm_serve_args": "vllm serve a/c --enforce-eager"},
        {"spark_max_model_len": 64, "spark_models": {}},
    ],
)
def test_a_setting_that_reaches_something_passes(settings):
    assert parse({"spark_models": ["a/b"], **settings}).cluster.problems == []


def test_nothing_is_said_to_reach_no_model_where_the_default_may_exist():
    given = {"spark_models": ["a/b"], "spark_max_model_len": 64}
    assert [problem.name for problem in parse({**given, "spark_model": "a b"}).cluster.problems] == ["spark_model"]
    assert parse_all(given, is_complete=False)[0].cluster.problems == []


@pytest.mark.parametrize("trust", ["auto", False])
def test_no_preset_turns_remote_code_on(trust):
    for given in ({}, {"spark_model": "", "spark_models": {"kimi": KIMI}}):
        engines, errors = planned("kimi-dev", spark_trust_remote_code=trust, **given)
        assert (["--trust-remote-code" in one["arguments"] for one in engines.values()], errors) == ([False], [])


def test_true_holds_for_the_model_that_it_is_set_for():
    more = {"plain": SMALL, "trusted": {"model": SMALL, "trust_remote_code": True}}
    engines, _ = planned(spark_trust_remote_code=True, spark_hosts="spark-01", spark_models=more)
    assert {name for name, one in engines.items() if "--trust-remote-code" in one["arguments"]} == {
        "default",
        "trusted",
    }


def test_false_is_every_entrys():
    settings = parse({"spark_trust_remote_code": "no", "spark_model": "a/b", "spark_models": ["a/c"]})
    assert [entry.trust_remote_code for entry in settings.cluster.models] == [False, False]


@pytest.mark.parametrize(
    "args",
    [
        {"trust-remote-code": True},
        ["--trust_remote_code"],
        "--trust-rem",
        f"vllm serve {SMALL} --trust-remote-code",
        """--mm-processor-kwargs '{"trust_remote_code": true}'""",
    ],
)
def test_no_flag_overrules_false(args):
    off, entry = {"spark_trust_remote_code": False}, {"model": SMALL, "args": args}
    for given, named in (
        ({**off, "vllm_serve_args": args}, "spark_trust_remote_code is false, but vllm_serve_args has"),
        ({**off, "spark_models": {"a": entry}}, "spark_trust_remote_code is false, but spark_models.a.args has"),
        ({"spark_models": {"a": {**entry, "trust_remote_code": False}}}, "spark_models.a.trust_remote_code is false"),
    ):
        engines, errors = planned(**given)
        assert (engines, [named in said for said in errors]) == ({}, [True])


def test_no_entry_overrules_false():
    settings = parse({"spark_trust_remote_code": False, "spark_models": [{"model": "a/b", "trust_remote_code": True}]})
    assert [entry.trust_remote_code for entry in settings.cluster.models] == [False]
    assert "is false, but spark_models.b.trust_remote_code is true" in settings.cluster.problems[0].message


@pytest.mark.parametrize(
    "args", ["--no-trust-remote-code", {"trust-remote-code": None}, "--trust-request-chat-template"]
)
def test_a_flag_that_agrees_with_false_passes(args):
    assert (
        parse({"spark_model": "a/b", "spark_trust_remote_code": False, "vllm_serve_args": args}).cluster.problems == []
    )


@pytest.mark.parametrize(("typed", "tokens"), [("32k", 32000), ("32K", 32768), ("25.6k", 25600), ("0.01m", 10000)])
def test_a_context_length_means_the_same_in_the_setting_and_in_the_flag(typed, tokens):
    setting, flag = {"spark_max_model_len": typed}, {"vllm_serve_args": f"--max-model-len {typed}"}
    for given in (setting, flag, {**setting, **flag}):
        assert planned(**given)[0]["default"]["max_model_len"] == tokens
