import json
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Mtp
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import faults
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Failure, Flaw, with_safer
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import models
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags, speculation
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse, parse_all
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.settings import Imported
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine import command_line
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge.families import all_families
from lab import goal

GOAL, BATCH = "qwen3.5-122b", "max-num-batched-tokens"
CONFIG, FP8 = goal.MODELS[GOAL]["config"], Mtp(**goal.MODELS[GOAL]["mtp"])
PLAIN = Mtp(plain=FP8.modules)
DEFAULT = {"method": "mtp", "num_speculative_tokens": 2, "moe_backend": "triton"}
NGRAM = {"method": "ngram", "num_speculative_tokens": 4}
FAST = {"vllm_version": "0.33.0", "fast_loader": "instanttensor"}
LOADED = ["Starting to load model", "Loading weights took"]


def line(plan):
    return flags.parse(plan.arguments[1:])


def drafts(plan):
    return speculation.of(line(plan))


def drafting(plan):
    return next(row for row in plan.table if row.startswith("Drafting"))


def test_the_goal_gets_mtp_from_its_family_and_keeps_the_fast_loader(planned):
    plan, findings = planned(GOAL, release=FAST)
    assert (drafts(plan), line(plan).value("load-format"), findings) == (DEFAULT, "instanttensor", {})
    assert "--speculative-config" in next(row for row in plan.origins if row.startswith("family"))
    assert plan.published_note.endswith("without speculation")


def test_mtp_is_sized_when_used_and_only_then(planned):
    on, off = (planned(GOAL, spark_speculation=value)[0] for value in ("auto", "off"))
    assert 2 * on.nodes[0].weights == pytest.approx(127.2e9)
    # 256 experts of three matrices, at a byte each.
    assert 2 * (on.nodes[0].weights - off.nodes[0].weights) == 256 * 3 * 3072 * 1024
    assert on.nodes[0].need > 13 / 12 * off.nodes[0].need


def test_the_last_stage_holds_mtp_and_a_second_embedding_table(planned):
    on, off = (planned(GOAL, (121.7,) * 3, spark_speculation=value)[0] for value in (DEFAULT, "off"))
    more = [one.weights - other.weights for one, other in zip(on.nodes, off.nodes, strict=True)]
    assert more == pytest.approx([0, 0, 256 * 3 * 3072 * 1024 + 2 * 3072 * 248320], abs=1)


def test_both_ceilings(planned):
    mtp, ngram, off = (planned(GOAL, spark_speculation=value)[0] for value in ("auto", NGRAM, "off"))
    plain = off.ceiling_tokens_per_second
    assert (mtp.ceiling_tokens_per_second, off.speculative_ceiling_tokens_per_second) == (plain, None)
    assert ngram.speculative_ceiling_tokens_per_second == pytest.approx(5 * plain, abs=0.3)
    # Three tokens for 9.5 GB, and twice a head of 1.5 GB with one of 48 layers.
    assert mtp.speculative_ceiling_tokens_per_second == pytest.approx(2 * 273 * 3 / (9.5 + 2 * 1.7), rel=0.01)
    assert f"{mtp.speculative_ceiling_tokens_per_second:g}" in "".join(mtp.table)


@pytest.mark.parametrize(
    ("case", "why"),
    [
        ({"model": {"mtp": Mtp()}}, "lists no MTP weights"),
        ({"model": {"mtp": PLAIN}}, "could not load"),
        ({"model": {"mtp": Mtp(block_fp8=[f"model.{one}" for one in FP8.block_fp8])}}, "could not load"),
        ({"model": {"mtp": Mtp(plain=FP8.plain, other=FP8.block_fp8)}}, "neither plain nor block FP8"),
        ({"model": {"config": {**CONFIG, "architectures": ["Qwen3_5ForConditionalGeneration"]}}}, "no sure gain"),
        *(({"release": {"vllm_version": one}}, "shown right") for one in ("", "0.32.0", "0.35.0", "0.36.1", "0.99.0")),
        ({"release": {"vllm_version": "0.36.0", "is_from_wheels": False}}, "shown right"),
        ({"memory": (121.7,) * 3}, "pipeline"),
        ({"vllm_serve_args": "--enable-lora"}, "--enable-lora"),
        ({"vllm_serve_args": {"hf-overrides": {"a": 1}}}, "--hf-overrides"),
        ({"vllm_serve_args": "--kv-cache-memory-bytes 20G"}, "fixed size"),
        ({"vllm_serve_args": {"speculative-config": None}}, "as set"),
        ({"spark_speculation": False}, "as set"),
    ],
)
def test_where_mtp_stays_off_the_plan_says_why(planned, case, why):
    plan = planned(GOAL, **case)[0]
    assert (drafts(plan), plan.speculative_ceiling_tokens_per_second) == ({}, None)
    assert why in drafting(plan)
    assert "speculation" not in [choice.name for choice in plan.safer_choices]


@pytest.mark.parametrize("args", [{}, {"max-model-len": "auto"}, {"max-num-seqs": 200}])
def test_no_speedup_costs_fit_context_or_a_finding(planned, args):
    seen = set()
    for percent in range(56, 76):
        given = {"release": FAST, "spark_gpu_memory_utilization": percent / 100}
        fast, found = planned(GOAL, **given, vllm_serve_args=args)
        plain, before = planned(GOAL, **given, vllm_serve_args={**args, BATCH: None}, spark_speculation="off")
        assert (fast.verdict, fast.max_model_len) == (plain.verdict, plain.max_model_len)
        assert found.keys() <= before.keys()
        seen.add((plain.verdict, bool(drafts(fast))))
    assert {("fits", False), ("fits", True)} <= seen


def test_a_share_of_a_node_is_planned_without_speedups(planned):
    fast = planned(GOAL)[0]
    plain = planned(GOAL, spark_speculation="off", vllm_serve_args={BATCH: None})[0]
    assert (fast.fixed_bytes, fast.plain_nodes) == (plain.fixed_bytes, plain.nodes)
    assert planned(GOAL, spark_speculation=DEFAULT)[0].fixed_bytes > plain.fixed_bytes


def test_the_batch_yields_to_the_owner_and_is_for_its_models_alone(planned):
    assert line(planned(GOAL, vllm_serve_args={BATCH: 4096})[0]).value(BATCH) == "4096"
    assert BATCH not in line(planned("qwen3-vl-32b")[0])
    assert BATCH not in line(planned(GOAL, spark_accelerator="cpu")[0])


def test_each_speedup_has_a_source():
    every = [speedup for family in all_families() for speedup in family.speedups]
    assert every
    assert all(one.sources and all("https://" in source for source in one.sources) for one in every)


@pytest.mark.parametrize(
    ("quantization", "loads"),
    [
        (None, True),
        ({"quant_method": "compressed-tensors", "ignore": ["lm_head", "re:^mtp.*"]}, True),
        ({"quant_method": "compressed-tensors", "ignore": ["lm_head", "re:("]}, False),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ["mtp.layers.0*"]}, True),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ["lm_head"]}, False),
        ({"quant_method": "awq", "modules_to_not_convert": ["visual", "mtp"]}, True),
        ({"quant_method": "gptq", "dynamic": {"-:.*mtp.*": {}}}, True),
        ({"quant_method": "gptq"}, False),
        ({"quant_method": "auto-round", "block_name_to_quantize": "model.language_model.layers"}, True),
        ({"quant_method": "auto-round", "block_name_to_quantize": ["model.layers", "mtp.layers"]}, False),
    ],
)
def test_plain_mtp_weights_load_only_if_the_quantization_exempts_them(quantization, loads):
    config = {**CONFIG, "quantization_config": quantization}
    assert models.ModelPlan("m", [], "", config, 1, mtp=PLAIN).has_mtp is loads


@pytest.mark.parametrize(
    ("error", "logged", "name"),
    [
        ("1 validation error for SpeculativeConfig", [], "speculation"),
        ('File "vllm/model_executor/models/qwen3_5_mtp.py"', LOADED[:1], "speculation"),
        ("operation not permitted when stream is capturing", LOADED, "speculation"),
        ("", LOADED, "triton-attention"),
        ("in vllm/v1/worker/gpu/spec_decode/speculator.py", LOADED, "speculation"),
        ("", LOADED[:1], "fast-loader"),
        ("CUDA out of memory", LOADED, "batch"),
        ("NCCL error: unhandled system error", [], None),
        # Each from inside a compiled graph.
        (
            '"torch/_inductor/utils.py"\n"flashinfer/gdn_kernels/delta_rule_dsl/delta_rule_sm120.py"',
            LOADED,
            "gdn-prefill",
        ),
        ("RuntimeError: it names nothing", [*LOADED, "First inference may OOM due to autotuner"], "gdn-prefill"),
        ('"torch/_inductor/utils.py"\nRuntimeError: cutlass_gemm_caller, Error Internal', LOADED, "linear"),
        ("torch.ops._C.cutlass_scaled_mm(out, a, b)", LOADED, "linear"),
        ("flashinfer/data/csrc/sampling.cu(20): error", LOADED, "sampler"),
        ("in flashinfer_sample", LOADED, "sampler"),
        (
            '"cudagraph_utils.py"\n"v1/attention/backends/flashinfer.py"\nNinja build failed.',
            LOADED,
            "triton-attention",
        ),
        ("ValueError: prefix_cache_retention_interval (4096) must be non-negative", LOADED, "checkpoints"),
        ('File "vllm/utils/vmm_driver.py", line 90, in map', LOADED, "extensible-cache"),
    ],
)
def test_what_a_failed_first_start_gives_up(error, logged, name):
    setup = goal.ranks(goal.plan(goal.sparks()))[0].setup
    chosen = faults.safer_choices(setup, [], Failure("failed", lines=error), logged)
    assert [choice.name for choice in chosen] == ([name] if name else [])


def test_wrong_answers_give_up_the_drafts_first_and_the_cache_last():
    setup, taken, turns = goal.ranks(goal.plan(goal.sparks()))[0].setup, [], []
    while chosen := faults.safer_choices(setup, taken, Failure("wrong", flaw=Flaw.INCONSISTENT.value), LOADED):
        turns.append([choice.name for choice in chosen])
        taken += turns[-1]
    assert turns == [
        ["speculation"],
        ["gdn-prefill", "linear", "triton-attention", "experts"],
        ["cuda-graphs"],
        ["prefix-cache"],
    ]
    assert with_safer(setup.arguments, setup.safer_choices, taken)[-1] == "--no-enable-prefix-caching"
    assert {flaw for choice in setup.safer_choices for flaw in choice.cures} == {flaw.value for flaw in Flaw}


@pytest.mark.parametrize(
    ("model", "settings", "offered"),
    [
        (GOAL, {}, {"gdn-prefill", "linear", "sampler"}),
        (GOAL, {"vllm_serve_env": {"VLLM_USE_FLASHINFER_SAMPLER": 1}}, {"gdn-prefill", "linear"}),
        (GOAL, {"vllm_serve_args": "--gdn-prefill-backend flashinfer --linear-backend cutlass"}, {"sampler"}),
        (GOAL, {"release": {"vllm_version": "0.19.0"}}, set()),
        ("qwen2.5-7b", {}, {"sampler"}),
        ("minilm", {}, set()),
    ],
)
def test_the_gb10s_own_kernels_have_a_way_round_unless_the_owner_has_chosen(planned, model, settings, offered):
    names = {choice.name for choice in planned(model, **settings)[0].safer_choices}
    assert names & {"gdn-prefill", "linear", "sampler"} == offered


@pytest.mark.parametrize(("owners", "added"), [({}, {"TORCHDYNAMO_DISABLE": "1"}), ({"TORCHDYNAMO_DISABLE": 0}, {})])
def test_eager_mode_compiles_nothing_unless_the_owner_says_so(planned, owners, added):
    (eager,) = (one for one in planned(GOAL, vllm_serve_env=owners)[0].safer_choices if one.name == "cuda-graphs")
    assert (eager.arguments, eager.env) == (["--enforce-eager"], added)


def test_without_speculation_the_line_is_that_of_off_and_eager_mode_comes_next():
    setup, off = (goal.ranks(goal.plan(goal.sparks(), spark_speculation=one))[0].setup for one in ("auto", "off"))
    assert with_safer(setup.arguments, setup.safer_choices, ["speculation"]) == off.arguments
    taken = ["triton-attention", "speculation"]
    assert faults.safer_choices(setup, taken, Failure("stalled"), LOADED)[0].name == "cuda-graphs"


@pytest.mark.parametrize("value", [NGRAM, json.dumps(NGRAM), "{method: ngram, num_speculative_tokens: 4}"])
def test_a_mapping_is_the_owners_flag_and_never_given_up(planned, value):
    plan = planned(GOAL, spark_speculation=value)[0]
    assert drafts(plan) == NGRAM
    assert "--speculative-config" in next(row for row in plan.origins if row.startswith("yours"))
    assert "speculation" not in [choice.name for choice in plan.safer_choices]


@pytest.mark.parametrize("recipe", ["--spec-method mtp --spec-tokens 3", {"speculative-config": DEFAULT}])
@pytest.mark.parametrize(("value", "expected"), [("off", {}), ("False", {}), (False, {}), (NGRAM, NGRAM)])
def test_the_setting_replaces_a_recipes(recipe, value, expected):
    (spec,) = parse({"spark_model": "a/b", "spark_speculation": value}).cluster.models
    spec = replace(spec, imported=Imported(args=flags.parse(recipe, "recipe")))
    assert speculation.of(command_line.from_owner(spec)) == expected


@pytest.mark.parametrize("value", [True, "on", "mtp", 2, {}, ["mtp"]])
def test_any_other_value_is_told_what_to_write(value):
    (problem,) = parse({"spark_speculation": value}).cluster.problems
    assert 'To insist on MTP, give {"method": "mtp"' in problem.message


@pytest.mark.parametrize(
    ("value", "others", "said"),
    [
        ("off", {"vllm_serve_args": "--spec-method mtp"}, "is off, but vllm_serve_args has another --spec-method"),
        (NGRAM, {"vllm_serve_args": {"speculative-config": None}}, "vllm_serve_args removes --speculative-config"),
        (NGRAM, {"vllm_serve_args": {"speculative-config": DEFAULT}}, "has another --speculative-config"),
        ("off", {"model_sync_draft_model": "acme/Draft"}, "loads no draft, but model_sync_draft_model"),
        (NGRAM, {"model_sync_draft_model": "acme/Draft"}, "loads no draft, but model_sync_draft_model"),
    ],
)
def test_contradictions(planned, value, others, said):
    with pytest.raises(SparkError, match=said):
        planned(GOAL, spark_speculation=value, **others)


def test_the_same_in_another_spelling_is_no_contradiction(planned):
    assert (
        drafts(planned(GOAL, spark_speculation=NGRAM, vllm_serve_args="--spec-method ngram --spec-tokens 4")[0])
        == NGRAM
    )


def test_a_depth_alone_is_refused(planned):
    findings = planned(GOAL, vllm_serve_args={"speculative-config.num_speculative_tokens": 3})[1]
    assert "whole mapping" in findings["flag-refused"].fix


def test_an_entrys_draft_is_fetched_and_the_flat_setting_does_not_reach_it():
    entry = {"model": "acme/Other", "speculation": {"method": "eagle3", "model": "acme/Draft"}}
    given = {"spark_model": "acme/Main", "spark_speculation": "off", "spark_models": {"other": entry}}
    sources = models.facts_request(*parse_all(given), leader=True).sources
    assert [source.name for source in sources] == ["acme/Main", "acme/Other", "acme/Draft"]
