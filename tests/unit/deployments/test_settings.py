"""spark_models and the gateway's settings, as owners type them."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse


@pytest.mark.parametrize(
    "given",
    [
        {"embed": {"model": "a/b", "hosts": ["x"], "replicas": 2, "max_model_len": 8192, "args": None}},
        {"embed": {"model": "https://huggingface.co/a/b ", "hosts": "x", "replicas": "2", "max_model_len": "8K"}},
        '{"embed": {"model": "a/b", "hosts": ["x"], "replicas": 2, "max_model_len": "8,192"}}  # mine',
        "{embed: {model: a/b, hosts: [x], replicas: 2, max_model_len: 8K}}",
    ],
)
def test_each_way_to_write_an_entry(given):
    (entry,) = parse({"spark_models": given}).cluster.models
    assert (entry.deployments, entry.model.name) == (["embed", "embed-2"], "a/b")
    assert (entry.hosts, entry.max_model_len) == (["x"], 8192)


@pytest.mark.parametrize(
    "given",
    [
        ["Qwen/Qwen3-Embedding-0.6B", "Qwen/Qwen3-Embedding-4B"],
        "Qwen/Qwen3-Embedding-0.6B, Qwen/Qwen3-Embedding-4B",
        {"Qwen 3.5 (chat)": {"model": "a/b", "replicas": 20}, "模型": "a/c", 7: "a/d"},
    ],
)
def test_any_name_gives_deployments_that_can_be_units(given):
    settings = parse({"spark_models": given})
    names = [Deployment(Layout(), name).name for entry in settings.cluster.models for name in entry.deployments]
    assert (settings.cluster.problems, len(set(names))) == ([], len(names))
    assert len(settings.cluster.models) == (3 if isinstance(given, dict) else 2)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("spark_models", {"a": {"model": "a/b", "host": "x"}}, "Did you mean hosts?"),
        ("spark_models", {"a": {"model": "a/b", "spark_max_model_len": 5}}, "Did you mean max_model_len?"),
        ("spark_models", {"a": {"hosts": ["x"]}, "b": "a b"}, "Qwen3-8B.\nspark_models.b.model is 'a b'"),
        ("spark_models", {"a": {"model": "a/b", "args": "--port 1"}}, "spark_models.a.args has --port"),
        ("spark_models", {"a": {"model": "a/b", "replicas": 0}}, "spark_models.a.replicas is '0'"),
        ("spark_models", {"a": {"model": "a/b", "env": {"VLLM_API_KEY": "x"}}}, "spark_models.a.env sets"),
        ("spark_models", {"default": "a/b"}, "both be the deployment default"),
        ("spark_models", {"a": {"model": "a/b", "replicas": 2}, "a-2": "a/c"}, "both be the deployment a-2"),
        ("spark_models", ["a/b", "a/b"], "set replicas"),
        ("spark_models", [f"a/b{number}" for number in range(5000)], "the limit is 64"),
        ("vllm_serve_keys", ["../x"], "no name for a key"),
        ("vllm_serve_keys", ["Guest", "guest"], "twice"),
        ("vllm_serve_keys", ["default"], "another name"),
        ("vllm_serve_allowed_origins", "localhost:3000", "a scheme and a host"),
        ("vllm_serve_allowed_origins", ["http://a\nb c"], "a scheme and a host"),
        ("vllm_serve_tls", {"cert": "a"}, "must be off, auto"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named(name, value, said):
    (problem,) = parse({name: value}).cluster.problems
    assert said in problem.message


def test_an_origin_is_taken_as_a_browser_sends_it():
    given = "http://LocalHost:3000/, https://chat.example:443/c/1, http://bücher.example, *"
    expected = ["http://localhost:3000", "https://chat.example", "http://xn--bcher-kva.example", "*"]
    assert parse({"vllm_serve_allowed_origins": given}).cluster.vllm_serve_allowed_origins == expected


@pytest.mark.parametrize(
    ("value", "mode"),
    [(False, "off"), ("off", "off"), ("Auto", "auto"), (True, "auto"), ("{cert: a, key: private}", "given")],
)
def test_tls_as_yaml_and_ini_give_it_and_no_private_key_among_the_settings(value, mode):
    settings = parse({"vllm_serve_tls": value})
    assert (settings.cluster.vllm_serve_tls, "private" in repr(settings)) == (mode, False)
