import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Source
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Policy
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import values
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.inventory import misspelt
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse, parse_all
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.settings import (
    RULES,
    ModelSpec,
    Settings,
    variables_of,
)
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import resources


def value_of(name, typed):
    settings = parse({"spark_model": "a/b", name: typed})
    assert settings.cluster.problems == []
    parts = settings.cluster, settings.host, *settings.cluster.models
    return next(getattr(part, own) for part in parts for own, flat in variables_of(type(part)).items() if flat == name)


def test_each_variable_is_a_field_of_one_type_and_an_entry_takes_those_of_a_model():
    assert set(RULES) == set(resources.options()) - {"spark_models"}
    described = " ".join(resources.options()["spark_models"]["description"])
    assert [name for name in variables_of(ModelSpec) if f"C({name})" not in described] == []


@pytest.mark.parametrize("role", resources.by_role())
def test_defaults_agree_with_the_spec(role):
    path = resources.ROOT / "roles" / role / "defaults/main.yml"
    defaults = (yaml.safe_load(path.read_text()) if path.exists() else None) or {}
    options = resources.by_role()[role].get("options") or {}
    assert defaults == {name: option["default"] for name, option in options.items()}
    assert all(name.startswith("spark_" if role == "preflight" else f"{role}_") for name in options)


@pytest.mark.parametrize("typed", [262144, "262144", "256K", "262.144k", " 256 K ", "262,144", [262, 144], "262_144"])
def test_a_context_length_as_owners_type_it(typed):
    assert values.tokens("n", typed) == 262144


@pytest.mark.parametrize("typed", ["", "long", "-1", 0, "262.144", "256KB", "9999M", True, "1e5"])
def test_a_context_length_that_is_unclear_is_refused(typed):
    with pytest.raises(SparkError, match=r"^n is .* It must be"):
        values.tokens("n", typed)


@pytest.mark.parametrize("typed", [0.8, "0.8", ".8", "80%", " 80 % ", "0.80"])
def test_a_share_as_owners_type_it(typed):
    assert values.fraction("u", typed) == 0.8


@pytest.mark.parametrize("typed", [80, "0,8", 0, "120%", "nan", "-0.8"])
def test_a_share_that_is_unclear_is_refused(typed):
    with pytest.raises(SparkError, match=r"0\.8 or 80%"):
        values.fraction("u", typed)


@pytest.mark.parametrize(
    ("name", "typed", "read"),
    [
        ("spark_ignore_fit", "yes", True),
        ("spark_ignore_fit", "True", True),
        ("spark_ignore_fit", "false", False),
        ("spark_ignore_fit", 0, False),
        ("spark_model", " org/name\r", Source("org/name", "main")),
        ("spark_data_dir", "/data/spark-vllm/", "/data/spark-vllm"),
        ("spark_bench_input_tokens", "64", 64),
        ("spark_bench_concurrency", "[1, 2]", [1, 2]),
        ("spark_download_env", '{"A": "b c"}', {"A": "b c"}),
    ],
)
def test_text_becomes_the_type_of_the_spec(name, typed, read):
    assert value_of(name, typed) == read


def test_every_bad_value_is_reported_at_once():
    bad = {
        "spark_ignore_fit": "maybe",
        "spark_executor": "rey",
        "spark_data_dir": "/var/lib",
        "spark_install_dir": "/opt/my things",
        "spark_config_dir": "~/conf",
        "spark_user": "root",
        "spark_download_env": "proxy",
        "spark_model": "a b",
        "spark_max_model_len": "banana",
        "spark_kv_cache_dtype": "fp9",
        "cx7_netplan_mtu": 100,
        "cx7_netplan_pool": "10.0.0.0",
        "vllm_build_version": "0.3",
        "vllm_build_ref": "a b",
        "vllm_serve_port": 80,
        "vllm_serve_args": "--port 1",
        "vllm_serve_api_key": "two words",
    }
    assert {problem.message.split()[0] for problem in parse(bad).cluster.problems} == set(bad)


def test_a_secret_is_neither_a_value_nor_in_an_error():
    settings, credentials = parse_all({"vllm_serve_api_key": "sesame-sesame"})
    assert (credentials.vllm_serve_api_key, settings) == ("sesame-sesame", parse({}))
    for bad in (["sesame"], "open sesame"):
        assert "sesame" not in parse({"vllm_serve_api_key": bad}).cluster.problems[0].message


def test_every_setting_has_its_declared_type_and_the_nodes_have_the_same_defaults():
    defaults = parse({"spark_model": "a/b", "spark_models": ["c/d"]})
    assert codec.decode(Settings, codec.encode(defaults)) == defaults
    assert Policy() == Policy(**{name: getattr(defaults.cluster, f"vllm_serve_{name}") for name in vars(Policy())})
    assert Layout(runtime_id=defaults.cluster.layout.runtime_id) == defaults.cluster.layout


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("spark_modle", "spark_model"),
        ("sprak_model", "spark_model"),
        ("SPARK_MODEL", "spark_model"),
        ("spark_max_model_length", "spark_max_model_len"),
        ("vllm_build_profil", "vllm_build_profile"),
        ("spark_port", "ray_cluster_port or vllm_serve_port"),
        ("vllm_serve_model", "spark_model"),
    ],
)
def test_a_misspelt_variable_gets_the_right_name(typed, meant):
    (finding,) = misspelt([typed, "spark_model", "ansible_host", "groups", "nginx_port"])
    assert (finding.severity, finding.fix) == ("error", f"Did you mean {meant}?")


def test_an_owners_own_variable_with_our_prefix_only_warns():
    assert [finding.severity for finding in misspelt(["spark_rack_position"])] == ["warning"]


@pytest.mark.parametrize(
    ("name", "typed", "read"),
    [
        ("spark_model", "Qwen/Qwen2.5-7B-Instruct   # it's small", Source("Qwen/Qwen2.5-7B-Instruct", "main")),
        ("spark_max_model_len", "256K ; all of it", 262144),
        ("spark_model", "~/models/try #2", Source("~/models/try #2")),
        ("vllm_serve_env", '{"A": "b # c"}', {"A": "b # c"}),
    ],
)
def test_a_comment_after_a_value(name, typed, read):
    assert value_of(name, typed) == read


@pytest.mark.parametrize("line", ['"{}"', '"{}"  # mine', "'{}' "])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("vllm_serve_args", '{"max-num-seqs": 8, "hf-overrides": {"a": "b"}}'),
        ("vllm_serve_args", """--hf-overrides '{"a": "b"}'"""),
        ("vllm_serve_env", '{"A": "1"}'),
        ("spark_download_env", '{"A": "1"}'),
        ("spark_models", '{"embed": {"model": "acme/embed"}}'),
        ("spark_speculation", '{"method": "ngram"}'),
        ("vllm_serve_tls", '{"cert": "a.pem", "key": "a.key"}'),
        ("vllm_serve_keys", '["laptop", "guest"]'),
    ],
)
def test_a_mapping_in_quotes_reads_as_the_same_without_them(name, value, line):
    model = {"spark_model": "a/b"}
    bare = parse_all({**model, name: value})
    assert bare != parse_all(model)
    assert bare[0].cluster.problems == []
    assert parse_all({**model, name: line.format(value)}) == bare
