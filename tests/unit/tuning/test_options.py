import itertools
from pathlib import Path

import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags, speculation
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.flag_checks import mistakes
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.tuning_options import (
    applicable,
    conflict,
)
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.tuning_traits import Situation, traits
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import data
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._sizing import config as configs

MODELS = yaml.safe_load((Path(__file__).parents[1] / "engine/models.yml").read_text())
SPEC, DEPTH = "speculative-config", "num_speculative_tokens"
MTP = {SPEC: {"method": "mtp", DEPTH: 2}}
NGRAM = {SPEC: {"method": "ngram", DEPTH: 8}}
PIPELINE = {"tensor-parallel-size": 1, "pipeline-parallel-size": 2}
FP4 = {"type": "float", "num_bits": 4, "group_size": 16}
NVFP4 = {"quantization_config": {"quant_method": "modelopt", "quant_algo": "NVFP4"}}
NVFP4A16 = {"quantization_config": {"quant_method": "compressed-tensors", "config_groups": {"all": {"weights": FP4}}}}
LAB = {"gpu": False, "version": "0.32.0", "owner": {"dtype": "float32", "enforce-eager": True}}
RECIPES = [
    {},
    MTP,
    {SPEC: {"method": "dflash", "model": "/drafts/d", DEPTH: 15}, "max-num-seqs": 4, "enforce-eager": True},
    {"spec-method": "dspark", "spec-tokens": 7, "attention-backend": "FLASHINFER", **PIPELINE},
    {"compilation-config": {"cudagraph_mode": "PIECEWISE", "custom_ops": ["all"]}},
]


def situation(model="smollm2", fields=None, recipe=None, owner=None, **more):
    planned = flags.parse({"attention-backend": "triton_attn"}, "release")
    given = flags.parse(owner or {}, "owner").over(flags.parse(recipe or {}, "recipe")).over(planned)
    usual = {"version": "0.33.0", "gpu": True, "nodes": 1, "tensor_sizes": [1, 2, 4], "chooses_executor": True}
    usual |= {"has_mtp": False, "has_draft": False, "goal": "stream", "concurrency": 16, "lossy": False}
    return Situation(configs.read({**MODELS[model]["config"], **(fields or {})}), given, **{**usual, **more})


def offered(dimension="", **given):
    return {option.name: option for option in applicable(situation(**given)) if dimension in ("", option.dimension)}


def with_flags(one, changes):
    return flags.parse(changes, "tuned").over(one.given)


@pytest.fixture(scope="module")
def everywhere():
    """Many situations, each with its options."""
    models = [*((name, None) for name in MODELS), ("qwen3.5-35b", NVFP4), ("qwen3.5-35b", NVFP4A16)]
    builds = [("0.33.0", True), ("0.35.0", True), ("0.19.0", True), ("", True), ("0.32.0", False)]
    grid = itertools.product(models, builds, RECIPES, ("stream", "throughput"))
    found = [
        situation(*model, recipe, version=version, gpu=gpu, goal=goal, nodes=2, lossy=True, has_mtp="3.5" in model[0])
        for model, (version, gpu), recipe, goal in grid
    ]
    return [(one, applicable(one)) for one in found]


def test_options_fall_in_gain_and_follow_the_one_they_come_after(everywhere):
    for _, options in everywhere:
        gains = [option.gain for option in options]
        assert gains == sorted(gains, reverse=True)
        assert min(gains) > 0
        seen = {}
        for option in options:
            assert option.name not in seen
            assert not option.after or seen[option.after] == option.dimension
            seen[option.name] = option.dimension


def test_each_flag_belongs_to_one_dimension(everywhere):
    dimensions = data.load("tuning")["dimensions"]
    listed = [flag for each in dimensions.values() for flag in each]
    assert len(listed) == len(set(listed))
    assert all(option.flags.keys() <= set(dimensions[option.dimension]) for _, each in everywhere for option in each)


def test_each_locked_release_knows_every_option(everywhere, locked_wheel):
    distinct = {repr(option.flags): option.flags for _, options in everywhere for option in options}
    assert [each for each in distinct.values() if mistakes(flags.parse(each), locked_wheel)] == []


def test_each_entry_has_a_source_and_is_reached(everywhere):
    having = [traits(one) for one, _ in everywhere]
    for entry in data.load("tuning")["options"]:
        wanted = {**dict.fromkeys(entry.get("when", ()), True), **dict.fromkeys(entry.get("unless", ()), False)}
        assert entry["source"]
        assert any(wanted.items() <= has.items() for has in having), entry


def test_only_the_foot_of_a_ladder_is_the_untuned_command_line(everywhere):
    for one, options in everywhere:
        for option in options:
            if sorted(with_flags(one, option.flags).words()) == sorted(one.given.words()) and not option.executor:
                assert option.name in {other.after for other in options}


@pytest.mark.parametrize("value", ["1", None])
@pytest.mark.parametrize(
    ("dimension", "flag"), [(name, f) for name, each in data.load("tuning")["dimensions"].items() for f in each]
)
def test_a_flag_of_the_owner_s_closes_its_dimension(dimension, flag, value):
    recipe = {"max-num-seqs": 4}
    given = {"model": "qwen3.5-35b", "recipe": recipe, "goal": "throughput", "nodes": 2, "lossy": True}
    given.update({"goal": "agents"} if dimension == "prefixes" else {})
    assert offered(dimension, **given)
    assert not offered(dimension, owner={flag: value}, **given)


def test_a_small_dense_model_climbs_the_n_gram_ladder_first():
    options = offered()
    assert [(name, option.after) for name, option in options.items()] == [
        ("ngram-8", ""),
        ("ngram-16", "ngram-8"),
        ("ngram-32", "ngram-16"),
        ("flashinfer-attention", ""),
        ("ngram-4", "ngram-8"),
        ("ngram-2", "ngram-4"),
    ]
    lookup = {"method": "ngram", "prompt_lookup_min": 2, "prompt_lookup_max": 8}
    assert options["ngram-16"].flags == {SPEC: {**lookup, DEPTH: 16}}


@pytest.mark.parametrize(("planned", "up", "down"), [(2, 3, 1), (3, 4, 2), (5, 6, 4)])
def test_the_mtp_ladder_starts_at_the_planned_depth_and_keeps_its_other_keys(planned, up, down):
    draft = {"method": "qwen3_5_mtp", DEPTH: planned, "moe_backend": "triton"}
    options = offered(model="qwen3.5-122b", recipe={SPEC: draft}, has_mtp=True)
    assert options[f"mtp-{planned}"].flags == {}
    assert [name for name, one in options.items() if one.after == f"mtp-{planned}"] == [f"mtp-{up}", f"mtp-{down}"]
    assert options[f"mtp-{up}"].flags == {SPEC: {**draft, DEPTH: up}}
    assert options["no-speculation"].flags == {SPEC: None}


def test_mtp_comes_first_where_the_checkpoint_has_it_and_the_plan_has_not():
    assert next(iter(offered(model="qwen3.5-122b", has_mtp=True))) == "mtp-3"
    assert not [name for name in offered(model="qwen3.5-122b") if "mtp" in name or name == "no-speculation"]


def test_depths_past_several_mtp_layers_are_multiples_of_them():
    options = offered(fields={"num_nextn_predict_layers": 3}, has_mtp=True)
    assert {name for name in options if "mtp" in name} == {"mtp-1", "mtp-2", "mtp-3", "mtp-6"}


def test_a_staged_draft_varies_only_in_depth():
    given = speculation.completed(flags.parse({}), "/models/Qwen3.5-DFlash", "triton_attn")
    options = offered("speculation", recipe={SPEC: speculation.of(given)}, has_draft=True, has_mtp=True)
    assert list(options) == ["draft-3", "draft-7", "draft-11", "draft-15"]
    tuned = speculation.completed(flags.parse(options["draft-7"].flags), "/models/Qwen3.5-DFlash", "triton_attn")
    assert speculation.of(tuned) == {**speculation.of(given), DEPTH: 7}
    assert "model" not in options["draft-7"].flags[SPEC]


def test_speculation_in_separate_flags_is_replaced_whole():
    one = situation(recipe={"spec-method": "mtp", "spec-tokens": 2})
    options = {option.name: speculation.of(with_flags(one, option.flags)) for option in applicable(one)}
    assert options["mtp-3"] == {"method": "mtp", DEPTH: 3}
    assert options["no-speculation"] == {}


@pytest.mark.parametrize(("given", "tried"), [({}, True), ({"version": "0.19.0"}, False), (LAB, False)])
def test_state_layers_get_n_grams_only_from_the_runner_that_always_drafts(given, tried):
    assert bool(offered("speculation", model="qwen3.8-27b", **given)) is tried


@pytest.mark.parametrize(("model", "fields"), [("whisper", {}), ("minilm", {}), ("gemma-4", {"canvas_length": 256})])
def test_only_a_decoder_speculates(model, fields):
    assert not offered("speculation", model=model, fields=fields)


def test_a_cpu_gets_no_option_that_needs_a_gpu():
    options = offered(nodes=2, lossy=True, has_mtp=True, goal="throughput", **LAB)
    assert {option.dimension for option in options.values()} == {"speculation", "batch", "executor", "split"}
    assert not [name for name in options if "mtp" in name]


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ({"model": "qwen3.5-122b"}, ["flashinfer-attention"]),
        ({"recipe": {"attention-backend": "FLASHINFER"}}, ["triton-attention"]),
        ({"model": "deepseek-v2-lite"}, []),
        ({"model": "deepseek-v4"}, []),
        ({"model": "gemma-4"}, []),
        ({"model": "gemma-4", "owner": {"language-model-only": True}}, ["flashinfer-attention"]),
        ({"fields": {"head_dim": 96}}, []),
        ({"owner": {"dtype": "float32"}}, []),
        ({"owner": {"kv-cache-dtype": "int8_per_token_head"}}, []),
        ({"recipe": {"attention-config": {"backend": "FLEX_ATTENTION"}}}, []),
    ],
)
def test_attention_back_ends_suit_the_model(given, names):
    assert list(offered("attention", **given)) == names


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ({}, ["triton-experts"]),
        ({"recipe": {"moe-backend": "triton"}}, []),
        ({"owner": {"enable-lora": True}}, []),
        ({"model": "qwen3.5-122b"}, ["marlin-experts"]),
        ({"model": "qwen3.5-122b", "version": "0.35.0"}, []),
        ({"fields": NVFP4}, ["marlin-experts", "b12x-experts"]),
        ({"fields": NVFP4, "version": "0.35.0"}, ["b12x-experts"]),
        ({"fields": NVFP4, "owner": {"enable-expert-parallel": True}}, ["marlin-experts"]),
        ({"fields": NVFP4A16}, []),
        ({"fields": NVFP4A16, "lossy": True}, ["b12x-experts"]),
        ({"model": "gpt-oss-120b"}, []),
        ({"model": "smollm2"}, []),
    ],
)
def test_expert_back_ends_suit_the_weights_and_the_wheel(given, names):
    assert list(offered("experts", **{"model": "qwen3.5-35b", **given})) == names


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ({}, ["fine-graphs", "full-graphs"]),
        ({"goal": "stream"}, []),
        ({"concurrency": 64}, ["full-graphs"]),
        ({"model": "qwen3.8-27b"}, ["fine-graphs"]),
        ({"recipe": {"enforce-eager": True}}, ["graphs"]),
        ({"recipe": {"compilation-config": {"mode": 0}}}, []),
        ({"owner": ["-O1"]}, []),
    ],
)
def test_graph_modes(given, names):
    assert list(offered("graphs", **{"goal": "throughput", **given})) == names


def test_a_recipe_s_compilation_keeps_its_other_keys():
    wanted = {"cudagraph_mode": "FULL_AND_PIECEWISE", "custom_ops": ["all"]}
    assert offered(recipe=RECIPES[-1])["graphs"].flags == {"compilation-config": wanted}


def test_sizes_only_rise():
    small = offered(goal="throughput", recipe={"max-num-seqs": 4, "max-num-batched-tokens": "4K"})
    assert small["more-sequences"].flags == {"max-num-seqs": 16}
    assert small["batch-8192"].flags == {"max-num-batched-tokens": 8192}
    large = offered(goal="throughput", recipe={"max-num-seqs": 32, "max-num-batched-tokens": 16384})
    assert not large.keys() & {"more-sequences", "batch-8192"}


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        ({"nodes": 2}, []),
        ({"nodes": 2, "recipe": PIPELINE}, [(2, None)]),
        ({"nodes": 4, "goal": "throughput"}, [(2, 2)]),
        ({"nodes": 3, "goal": "throughput"}, []),
        ({"nodes": 2, "goal": "throughput", "owner": {"data-parallel-size": 2}}, []),
    ],
)
def test_splits(given, sizes):
    assert [tuple(option.flags.values()) for option in offered("split", **given).values()] == sizes


def test_the_executor_is_tried_on_several_nodes_unless_the_owner_chose_it():
    assert offered(nodes=2)["native-executor"].executor == "native"
    assert not offered("executor")
    assert not offered("executor", nodes=2, chooses_executor=False)


def test_the_cache_is_narrowed_only_on_request():
    assert offered(lossy=True)["fp8-cache"].flags == {"kv-cache-dtype": "fp8"}
    assert not offered("cache")
    assert not offered("cache", model="deepseek-v4", lossy=True)


@pytest.mark.parametrize(
    ("given", "changes", "reason"),
    [
        (LAB, {**NGRAM, **PIPELINE}, "last stage"),
        ({}, {**NGRAM, **PIPELINE}, ""),
        ({"version": "0.19.0", "recipe": {"async-scheduling": True}}, NGRAM, "--async-scheduling"),
        ({"recipe": {"async-scheduling": True}}, NGRAM, ""),
        ({**LAB, "recipe": {"async-scheduling": True}}, PIPELINE, "--async-scheduling"),
        ({"owner": {"enable-lora": True}}, NGRAM, "2304 tokens"),
        ({"owner": {"enable-lora": True, "max-num-seqs": 16}}, NGRAM, ""),
        ({"fields": {"num_nextn_predict_layers": 2}}, {SPEC: {"method": "mtp", DEPTH: 3}}, "no multiple"),
        ({"recipe": MTP}, {"moe-backend": "flashinfer_b12x"}, "unquantized"),
        ({"recipe": MTP}, {"moe-backend": "marlin"}, ""),
        ({"recipe": RECIPES[2]}, PIPELINE, "inner layers"),
        ({"recipe": {**RECIPES[2], **PIPELINE}}, {"attention-backend": "flashinfer"}, ""),
        ({"fields": {"ple_layer_ids": [1]}}, PIPELINE, "embeddings"),
        ({}, {"attention-backend": "flashinfer", "compilation-config": {"cudagraph_mode": "FULL"}}, "usual mode"),
    ],
)
def test_conflicts(given, changes, reason):
    one = situation(**given)
    found = conflict(with_flags(one, changes), one)
    assert reason in found
    assert bool(found) == bool(reason)


def test_mtp_can_join_any_back_end_of_nvfp4_experts():
    one = situation("qwen3.5-35b", NVFP4, {"moe-backend": "cutlass"}, has_mtp=True)
    first = applicable(one)[0]
    assert (first.name, conflict(with_flags(one, first.flags), one)) == ("mtp-3", "")
