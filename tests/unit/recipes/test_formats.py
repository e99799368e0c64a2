import json
from contextlib import suppress

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.dgx_spark.vllm.plugins.filter.parse_recipe import parse_recipe
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import recipe_formats

DOUBLED = r"""
recipe_version: "1"
model: acme/Heron-9B
container: vllm-node-heron
mods: [mods/heron-template]
defaults: {port: 8000, tensor_parallel: 2, drafted: 3, unused: 1}
env: {VLLM_SOME_JSON: '{"a":{"b":1}}', VLLM_ON: true, OMP_NUM_THREADS: 4}
command: |
  # It's for two nodes.
  vllm serve acme/Heron-9B --port {port} \
    -tp {tensor_parallel} --distributed-executor-backend ray \
    --speculative-config '{{"method":"mtp","num_speculative_tokens":{drafted}}}'
"""
SINGLE = """
model: acme/Heron-9B
runtime: vllm-ray
container: example.org/arena/dgx-vllm-eugr-nightly:latest
defaults: {length: 4096, outer: '{"a": {"n": {length}}}', mapped: {b: true}}
command: vllm serve {model} --hf-overrides '{outer}' --additional-config '{"c":{"d":{length}}}' -cc '{mapped}'
"""
VARIANTS = """
model: {model_id: acme/Heron-9B, base_args: [--max-num-seqs, 64, --seed, 1], base_env: {VLLM_A: "1"}}
features:
  tool_calling: {args: [--enable-auto-tool-choice, --tool-call-parser, hermes]}
  reasoning:
    default_mode: new
    modes:
      old: {args: [--reasoning-parser, old]}
      new: {variants: [default], args: [--reasoning-parser, new]}
  text_only: {args: [--language-model-only]}
opt_in_features: [text_only]
hardware_overrides:
  amd: {extra_env: {VLLM_ROCM: "1"}}
  blackwell: {extra_args: [--moe-backend, flashinfer_trtllm]}
variants:
  default: {precision: bf16}
  fp8:
    model_id: acme/Heron-9B-FP8
    extra_args: [--kv-cache-dtype, fp8]
    hardware_overrides:
      dgx_spark_gb10: {docker_image: acme/patched:1, extra_args: [--max-num-seqs, "8"], extra_env: {VLLM_A: "2"}}
"""
TOOLS = "--enable-auto-tool-choice --tool-call-parser hermes"


def test_doubled_braces_stand_for_one_and_the_environment_is_taken_as_it_is():
    assert parse_recipe(DOUBLED) == {
        "model": "acme/Heron-9B",
        "args": ["--port", "8000", "-tp", "2", "--speculative-config", '{"method":"mtp","num_speculative_tokens":3}'],
        "env": {"VLLM_SOME_JSON": '{"a":{"b":1}}', "VLLM_ON": "1", "OMP_NUM_THREADS": "4"},
        "needs": ["mods/heron-template", "vllm-node-heron"],
    }


def test_plain_json_keeps_its_braces_around_placeholders():
    found = parse_recipe(SINGLE)
    assert [json.loads(word) for word in found["args"][1::2]] == [{"a": {"n": 4096}}, {"c": {"d": 4096}}, {"b": True}]
    assert found["needs"] == []


def test_without_a_command_the_defaults_are_the_flags():
    found = parse_recipe("model: a/b\ndefaults: {tensor_parallel: 2, enforce_eager: true, max_model_len: 64}")
    assert found["args"] == ["--tensor-parallel-size", "2", "--enforce-eager", "--max-model-len", "64"]


def test_a_variant_is_chosen_by_its_model_and_takes_the_sparks_settings():
    default, small = parse_recipe(VARIANTS), parse_recipe(VARIANTS, "acme/heron-9b-fp8")
    assert " ".join(default["args"]) == f"--max-num-seqs 64 --seed 1 {TOOLS} --reasoning-parser new"
    assert " ".join(small["args"]) == f"--seed 1 --kv-cache-dtype fp8 --max-num-seqs 8 {TOOLS} --reasoning-parser old"
    assert (default["model"], default["env"], default["needs"]) == ("acme/Heron-9B", {"VLLM_A": "1"}, [])
    assert (small["model"], small["env"], small["needs"]) == ("acme/Heron-9B-FP8", {"VLLM_A": "2"}, ["acme/patched:1"])


@pytest.mark.parametrize(
    "saved",
    [
        DOUBLED.replace("\n", "\r\n").encode("utf-8-sig"),
        DOUBLED.replace("\\\n", "\\  \n").encode(),
        DOUBLED.replace(" ", "\u00a0").encode(),
        f"```yaml{DOUBLED}```\n".encode(),
        (DOUBLED.rstrip() + " \\\n").encode(),
        (DOUBLED.rstrip() + " > log 2>&1 &").encode(),
    ],
)
def test_a_recipe_as_editors_save_it_is_the_same(saved):
    assert recipe_formats.parse(saved, "it") == recipe_formats.parse(DOUBLED.encode(), "it")


def test_what_a_shell_would_run_stays_text():
    found = parse_recipe("""{model: a/b, pre_exec: [id], command: 'vllm serve a/b --x "$(id)" --y `id` --z $HOME'}""")
    assert (found["args"][1::2], found["needs"]) == (["$(id)", "`id`", "$HOME"], ["pre_exec"])


LAUGHS = "model: a/b\nk0: &k0 x\n" + "".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9}]\n" for n in range(1, 12))
GROWING = yaml.safe_dump(
    {
        "command": "vllm serve a/b --x {k20}",
        "defaults": {"k0": "x", **{f"k{n + 1}": f"{{k{n}}}" * 9 for n in range(20)}},
    }
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{model: a/b, runtime: sglang}", "for SGLang"),
        ("{model: a/b, command: python3 -m sglang.launch_server --tp 2}", "for SGLang"),
        ("{model: a/b, runtime: llama-cpp}", "for llama.cpp"),
        ("{model: a/b, runtime: novel}", "for novel"),
        ("{model: a/b, command: 'pip install x && vllm serve a/b'}", "plain `vllm serve`"),
        ("{model: a/b, command: 'vllm serve a/b --seed 1 && touch x'}", "No shell runs it"),
        ("{model: a/b, command: 'vllm serve a/b --seed {seed}'}", "defaults have no seed"),
        ("{defaults: {a: 'x{a}'}, command: 'vllm serve a/b --x {a}'}", "contains itself"),
        ("{include: other}", "Merge the two"),
        ("{model: a/b, env: [A=1]}", "env must be a mapping"),
        ("model: [", "not valid YAML"),
        ("model: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("<!DOCTYPE html><html>", "web page"),
        ("", "empty"),
        ("model: a/b\ndefaults:\n\tport: 1", "line 3.*not tabs"),
        ("- hosts: all", "no recipe"),
        pytest.param("#" * 300_000, "256 KiB", id="large"),
        pytest.param(LAUGHS, "values, which is the limit", id="aliases"),
        pytest.param(GROWING, "256 KiB", id="growing"),
        pytest.param("model: " + "[" * 5000, "too deeply", id="deep"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(text, said):
    with pytest.raises(AnsibleFilterError, match=said):
        parse_recipe(text)


KEYS = "model command defaults env mods container runtime max_nodes variants features default args modes base_args"
ANYTHING = st.recursive(
    st.none() | st.integers() | st.dates() | st.text(max_size=5) | st.sampled_from(["vllm serve {model} -", "--model"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*KEYS.split(), 1]), inner, max_size=5),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from([DOUBLED, SINGLE, VARIANTS]), st.sampled_from(KEYS.split()), ANYTHING)
def test_no_document_makes_it_crash(text, key, value):
    with suppress(AnsibleFilterError):
        found = parse_recipe(yaml.safe_dump({**yaml.safe_load(text), key: value}, sort_keys=False))
        assert all(isinstance(word, str) for word in (found["model"], *found["args"], *found["env"].values()))
