import json
import re

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags

ONE = (121.7,)
SMALL_CPUS = {"memory": (23, 23), "spark_accelerator": "cpu", "vllm_serve_args": "--dtype float32"}


def value(plan, flag):
    return flags.parse(plan.arguments[1:]).value(flag)


def test_the_122b_model_on_two_sparks(planned):
    plan, findings = planned("qwen3.5-122b", release={"fast_loader": "instanttensor"})
    assert findings == {}
    assert " ".join(plan.arguments) == (
        "/models/m --served-model-name Qwen/Qwen3.5-122B-A10B-FP8 --tensor-parallel-size 2"
        " --distributed-timeout-seconds 3600 --cpu-distributed-timeout-seconds 3600"
        " --load-format instanttensor --enable-prompt-tokens-details --long-prefill-token-threshold 1056"
        " --prefix-cache-retention-interval None --gpu-memory-utilization 0.8"
        " --reasoning-parser qwen3 --enable-auto-tool-choice --tool-call-parser qwen3_coder"
        ' --speculative-config {"method": "mtp", "num_speculative_tokens": 2, "moe_backend": "triton"}'
        " --max-num-batched-tokens 8192 --max-model-len 262144"
    )
    assert (plan.executor, plan.verdict, plan.vision) == ("ray", "fits", True)
    assert plan.env == {"VLLM_HAS_FLASHINFER_CUBIN": "1", "VLLM_USE_DEEP_GEMM": "0"}
    assert plan.needed_bytes == pytest.approx(0.8 * 121.7 * 2**30)
    # The name says 10 billion active parameters, of a byte each.
    assert plan.ceiling_tokens_per_second == pytest.approx(2 * 273 / 10, rel=0.1)
    assert plan.published_tokens_per_second == 31.5


def test_the_122b_model_is_refused_on_one(planned):
    plan, findings = planned("qwen3.5-122b", ONE)
    assert (plan.verdict, plan.executor) == ("cannot", "single")
    assert findings["kv-cache-too-small"].fix.startswith("Add a follower. To try it anyway")


def test_a_refusal_names_settings_that_fit(planned):
    plan, findings = planned("qwen3-vl-32b", ONE)
    refusal = findings["kv-cache-too-small"]
    assert (refusal.severity, refusal.host) == ("error", "spark-01")
    assert "needs 64.0 GiB of KV cache for 262144 tokens" in refusal.evidence
    assert refusal.fix.startswith("Add a follower, or set spark_max_model_len=98304.")
    as_logged, _ = planned("qwen3-vl-32b", ONE, release={"vllm_version": "0.16.0"}, vllm_serve_args="--enforce-eager")
    assert plan.longest_context < as_logged.longest_context == pytest.approx(131456, rel=0.05)
    assert planned("qwen3-vl-32b")[1] == {}


def test_each_named_setting_is_enough(planned):
    asked = {"spark_max_model_len": "144K"}
    remedies = re.findall(
        r"set (\w+)=(\w+(?:\.\d+)?)", planned("qwen3-vl-32b", ONE, **asked)[1]["kv-cache-too-small"].fix
    )
    assert len(remedies) == 4
    for name, setting in remedies:
        plan, findings = planned("qwen3-vl-32b", ONE, **{**asked, name: setting})
        assert [finding.severity for finding in findings.values()] == (["warning"] if "ignore" in name else [])
        assert plan.verdict == ("cannot" if "ignore" in name else "fits")


def test_a_tight_fit_warns_and_keeps_the_frugal_loader(planned):
    plan, findings = planned("qwen3-vl-32b", ONE, release={"fast_loader": "fast"}, spark_max_model_len="128K")
    assert (plan.verdict, findings["kv-cache-tight"].severity, value(plan, "load-format")) == ("tight", "warning", None)


def test_the_smallest_node_decides(planned):
    assert planned("qwen3-vl-32b", (121.7, 64))[1]["kv-cache-too-small"].host == "spark-02"


def test_the_fast_loader_reads_only_safetensors(planned):
    plan, _ = planned("qwen2.5-7b", release={"fast_loader": "fast"}, model={"safetensors": False})
    assert value(plan, "load-format") is None


@pytest.mark.parametrize(
    "args",
    [
        "--max-model-len 64K",
        "--max-model-len -1",
        "--kv-cache-dtype=fp8 --gpu-memory-utilization .9",
        "--hf-overrides.text_config.num_key_value_heads 2",
        "--quantization fp8 --max-model-len 200k",
    ],
)
def test_the_owners_flags_count_in_the_sizing_and_arrive_as_typed(planned, args):
    plan, findings = planned("qwen3-vl-32b", ONE, vllm_serve_args=args)
    assert (plan.verdict, findings) == ("fits", {})
    assert args in " ".join(plan.arguments)
    names = [flag.name for flag in flags.parse(plan.arguments[1:]).flags]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    "args",
    [
        {"max-num-batched-tokens": 16384},
        {"disable-hybrid-kv-cache-manager": True},
        {"speculative-config": {"method": "mtp", "num_speculative_tokens": 2}},
    ],
)
def test_flags_that_enlarge_the_cache(planned, args):
    assert planned("gemma-4", vllm_serve_args=args)[0].nodes[0].need > planned("gemma-4")[0].nodes[0].need


def test_a_fixed_cache_needs_a_block_to_spare(planned):
    need = planned("qwen2.5-7b", ONE)[0].nodes[0].need
    sizes = need, need + 64 * 28 * 2 * 4 * 128 * 2
    plans = [planned("qwen2.5-7b", ONE, vllm_serve_args={"kv-cache-memory-bytes": size})[0] for size in sizes]
    assert [plan.verdict for plan in plans] == ["cannot", "fits"]


def test_a_fixed_cache_is_held_against_the_request(planned):
    fix = planned("qwen2.5-7b", ONE, vllm_serve_args="--kv-cache-memory=1G")[1]["kv-cache-too-small"].fix
    assert "fixed size to 2 GiB" in fix


@pytest.mark.parametrize(
    ("name", "nodes", "settings", "split"),
    [
        ("qwen3.5-122b", 3, {}, (1, 3)),
        ("qwen3.5-122b", 6, {}, (2, 3)),
        ("qwen2.5-7b", 8, {}, (4, 2)),
        ("smollm2", 2, {}, (1, 2)),
        ("qwen2.5-7b", 2, {"spark_tensor_parallel_size": "1"}, (1, 2)),
        ("qwen2.5-7b", 4, {"spark_pipeline_parallel_size": 2}, (2, 2)),
    ],
)
def test_tensor_parallel_where_the_model_allows_it(planned, name, nodes, settings, split):
    plan, findings = planned(name, ONE * nodes, **settings)
    assert (plan.tensor_parallel_size, plan.pipeline_parallel_size, findings) == (*split, {})
    assert value(plan, "pipeline-parallel-size") == str(split[1])


@pytest.mark.parametrize("settings", [{"spark_tensor_parallel_size": 2}, {"vllm_serve_args": "-tp 2"}])
def test_a_size_that_vllm_refuses_is_refused(planned, settings):
    refusal = planned("smollm2", **settings)[1]["tp-not-divisible"]
    assert refusal.severity == "error"
    assert "9 attention heads do not divide by 2" in refusal.evidence


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"spark_tensor_parallel_size": 4}, "4 ranks, but it is to run on 2 nodes"),
        ({"spark_max_model_len": "8K", "vllm_serve_args": "--max-model-len 8k"}, "Keep one of them"),
        ({"spark_gpu_memory_utilization": 80}, "such as 0.8"),
        ({"spark_kv_cache_dtype": "fp3"}, "such as fp8"),
        ({"vllm_serve_args": {"gpu-memory-utilization": None}}, "freeze the host"),
        ({"vllm_serve_args": "--gpu-memory-utilization 80%"}, "must be a number"),
        ({"vllm_serve_args": "--max-model-len"}, "without a value"),
        ({"vllm_serve_args": "--port=9000", "vllm_serve_port": 8000}, "vllm_serve_port is 8000, but"),
    ],
)
def test_contradictions_and_mistakes_are_named(planned, settings, said):
    with pytest.raises(SparkError, match=said):
        planned("qwen2.5-7b", **settings)


def test_a_key_among_the_flags_is_refused_and_not_repeated(planned):
    with pytest.raises(SparkError, match="vllm_serve_api_key") as refusal:
        planned("qwen2.5-7b", vllm_serve_args="--api_key hunter2")
    assert "hunter2" not in refusal.value.message


def test_a_context_beyond_the_models_is_refused_unless_vllm_is_told_to_allow_it(planned):
    assert "=32768" in planned("qwen2.5-7b", spark_max_model_len="64K")[1]["context-too-long"].fix
    assert (
        planned("qwen2.5-7b", spark_max_model_len="64K", vllm_serve_env={"VLLM_ALLOW_LONG_MAX_MODEL_LEN": 1})[1] == {}
    )


@pytest.mark.parametrize(("utilization", "severity"), [("90%", None), (0.95, "warning"), (1, "error")])
def test_the_host_keeps_some_memory(planned, utilization, severity):
    finding = planned("qwen2.5-7b", spark_gpu_memory_utilization=utilization)[1].get("uma-host-wedge")
    assert (finding and finding.severity) == severity


@pytest.mark.parametrize(
    ("name", "version", "refused"),
    [
        ("qwen3.5-122b", "0.16.0", True),
        ("qwen3.5-122b", "0.17.0", False),
        ("qwen3.5-122b", "", False),
        ("gemma-4", "0.18.1", True),
        ("gemma-4", "0.19.0", False),
        ("qwen3-vl-32b", "0.16.0", False),
    ],
)
def test_a_model_too_new_for_the_release(planned, name, version, refused):
    assert ("model-arch-unknown" in planned(name, release={"vllm_version": version})[1]) == refused


def test_a_model_that_the_release_has_dropped(planned, configs):
    config = {**configs["smollm2"], "architectures": ["BaichuanForCausalLM"]}
    assert "0.23.0 or earlier" in planned("smollm2", model={"config": config})[1]["model-arch-unknown"].fix


@pytest.mark.parametrize("fields", [{"architectures": ["NovelForCausalLM"]}, {"compress_ratios": [4]}])
def test_an_unknown_architecture_is_served_without_figures(planned, configs, fields):
    plan, findings = planned("qwen2.5-7b", model={"config": {**configs["qwen2.5-7b"], **fields}})
    assert [(finding.id, finding.severity) for finding in findings.values()] == [("fit-unknown", "warning")]
    assert (plan.verdict, plan.longest_context, plan.ceiling_tokens_per_second) == ("unknown", None, None)
    assert (plan.tensor_parallel_size, plan.max_model_len) == (2, 32768)
    too_big = planned("kimi-dev", ONE, model={"config": {**configs["kimi-dev"], **fields}})
    assert too_big[1]["kv-cache-too-small"].severity == "error"


def test_presets_follow_the_name(planned):
    plan, findings = planned("kimi-dev", (119.6, 119.6))
    assert (plan.utilization, plan.max_model_len, value(plan, "kv-cache-dtype"), findings) == (0.9, 32768, "fp8", {})
    copy, _ = planned("kimi-dev", model={"id": "example/kimi-dev-72b"})
    assert copy.utilization == 0.9


def test_release_flags_follow_the_model(planned):
    release = {"flags": {"attention-backend": "triton_attn"}, "vision_flags": {"mm-encoder-attn-backend": "torch_sdpa"}}
    found = {
        name: [
            value(planned(name, release=release)[0], flag) for flag in ("attention-backend", "mm-encoder-attn-backend")
        ]
        for name in ("qwen3-vl-32b", "qwen2.5-7b", "deepseek-v2-lite")
    }
    assert list(found.values()) == [["flashinfer", "torch_sdpa"], ["flashinfer", None], [None, None]]


def test_an_old_release_gets_a_batch_that_holds_a_hybrids_block(planned):
    plan, _ = planned("qwen3.5-122b", release={"vllm_version": "0.19.0"}, vllm_serve_args="--enable-prefix-caching")
    assert value(plan, "max-num-batched-tokens") == "4096"


@pytest.mark.parametrize(
    ("name", "settings", "sequences"),
    [
        ("qwen3.5-35b", {}, None),
        ("qwen3.5-35b", {"spark_gpu_memory_utilization": 0.68, "spark_max_model_len": "32K"}, "128"),
        ("qwen3.5-35b", {"spark_gpu_memory_utilization": 0.59, "spark_max_model_len": "32K"}, "32"),
        ("qwen3.5-35b", {"spark_gpu_memory_utilization": 0.59, "vllm_serve_args": "--enforce-eager"}, None),
        ("qwen3.5-35b", {"spark_gpu_memory_utilization": 0.59, "vllm_serve_args": "--max-num-seqs 7"}, "7"),
        ("qwen3-vl-32b", {"spark_gpu_memory_utilization": 0.56, "spark_max_model_len": "1K"}, None),
    ],
)
def test_a_hybrid_with_cuda_graphs_gets_no_more_sequences_than_blocks(planned, name, settings, sequences):
    assert value(planned(name, ONE, **settings)[0], "max-num-seqs") == sequences


@pytest.mark.parametrize("args", ["--language-model-only", {"limit-mm-per-prompt": {"image": 0}}])
def test_vision_can_be_turned_off(planned, args):
    assert not planned("qwen3-vl-32b", vllm_serve_args=args)[0].vision


def test_a_draft_is_served_from_its_staged_folder(planned):
    args = "--speculative-config.model example/draft --speculative-config.num_speculative_tokens 5"
    plan, _ = planned("qwen2.5-7b", model={"draft_path": "/models/d", "draft_bytes": 2**31}, vllm_serve_args=args)
    assert json.loads(value(plan, "speculative-config")) == {"model": "/models/d", "num_speculative_tokens": 5}
    assert plan.nodes[0].weights - planned("qwen2.5-7b")[0].nodes[0].weights == 2**30


@pytest.mark.parametrize(
    ("nodes", "asked", "executor"), [(1, "native", "single"), (2, "native", "native"), (4, "auto", "ray")]
)
def test_executor(planned, nodes, asked, executor):
    assert planned("qwen2.5-7b", ONE * nodes, spark_executor=asked)[0].executor == executor


@pytest.mark.parametrize("env", [{}, {"VLLM_CPU_KVCACHE_SPACE": "1"}])
def test_a_small_model_on_cpus_claims_little_memory(planned, env):
    plan, findings = planned("gpt2", vllm_serve_env=env, **SMALL_CPUS)
    assert (plan.tensor_parallel_size, plan.max_model_len, plan.verdict, findings) == (2, 1024, "fits", {})
    assert plan.nodes[0].need == 12 * 2 * 6 * 64 * 4 * 1024
    assert value(plan, "kv-cache-memory-bytes") == str(2**30)
    assert plan.needed_bytes < 4 * 2**30
    assert plan.ceiling_tokens_per_second is None


def test_weights_follow_the_precision(planned):
    plan, findings = planned("smollm2", **{**SMALL_CPUS, "memory": (23,)})
    assert (plan.nodes[0].weights, plan.max_model_len, findings) == (538_000_000, 8192, {})


def test_the_table_has_a_bar_for_each_node(planned):
    table = planned("qwen3.5-122b")[0].table
    assert [line.split()[-1] for line in table if line.startswith("spark-")] == [
        "[################++=-------......]"
    ] * 2
    assert max(map(len, table)) <= 110
    assert "[################++=======!!!!!!!]" in "".join(planned("qwen3-vl-32b", ONE)[0].table)


@pytest.mark.parametrize(
    ("architecture", "version", "said"),
    [
        ("Lfm3ForCausalLM", "0.19.0", "too old"),
        ("Lfm3ForCausalLM", "0.33.0", "too old"),
        ("Lfm3ForCausalLM", "0.34.1", None),
        ("Nemotron4ForConditionalGeneration", "0.34.1", "too old"),
        ("Lfm3ForCausalLM", "0.35.0", None),
        ("Lfm3ForCausalLM", "0.36.0", None),
        ("JambaForCausalLM", "0.33.0", None),
        ("JambaForCausalLM", "0.35.0", "dropped JambaForCausalLM after 0.34.0"),
    ],
)
def test_architectures_are_known_to_the_release(planned, configs, architecture, version, said):
    model = {"config": {**configs["qwen2.5-7b"], "architectures": [architecture]}}
    refusal = planned("qwen2.5-7b", release={"vllm_version": version}, model=model)[1].get("model-arch-unknown")
    assert said in refusal.evidence if said else refusal is None


MTP = """--speculative-config '{"method": "mtp", "num_speculative_tokens": 3}'"""


@pytest.mark.parametrize(
    ("version", "nodes", "args", "loader"),
    [
        ("0.33.0", 3, MTP, None),
        ("0.34.0", 3, "--spec-method mtp --spec-tokens 3", None),
        ("0.35.0", 3, MTP, "instanttensor"),
        ("0.33.0", 2, MTP, "instanttensor"),
        ("0.33.0", 3, "--spec-method ngram --spec-tokens 3", "instanttensor"),
    ],
)
def test_the_fast_loader_is_left_out_where_a_pipelines_draft_would_hang(planned, version, nodes, args, loader):
    options = {"release": {"vllm_version": version, "fast_loader": "instanttensor"}}
    assert value(planned("qwen3.5-122b", ONE * nodes, vllm_serve_args=args, **options)[0], "load-format") == loader
    forced = planned("qwen3.5-122b", ONE * nodes, vllm_serve_args=f"{args} --load-format instanttensor", **options)
    assert list(forced[1]) == ([] if loader else ["engine-stall"])


def test_speculation_is_sized_in_either_spelling(planned):
    needs = [
        planned("qwen3.5-122b", vllm_serve_args=args)[0].nodes[0].need
        for args in ("", MTP, "--spec-method mtp --spec-tokens 3")
    ]
    assert needs[0] < needs[1] == needs[2]
    with pytest.raises(SparkError, match="Keep one"):
        planned("qwen3.5-122b", vllm_serve_args=f"{MTP} --spec-tokens 2")


def test_a_staged_draft_is_named_once_and_keeps_clear_of_flash_attention(planned):
    options = {"model": {"draft_path": "/models/d"}, "release": {"flags": {"attention-backend": "triton_attn"}}}
    plan, _ = planned("qwen2.5-7b", vllm_serve_args="--spec-model example/draft --spec-tokens 5", **options)
    draft = {"model": "/models/d", "num_speculative_tokens": 5, "attention_backend": "triton_attn"}
    assert json.loads(value(plan, "speculative-config")) == draft
    assert not {"--spec-model", "--spec-tokens"} & set(plan.arguments)


@pytest.mark.parametrize(("version", "block"), [("0.19.0", 16), ("0.33.0", 16), ("0.34.0", 64), ("0.36.0", 64)])
def test_the_block_is_the_releases(planned, version, block):
    plan, _ = planned("qwen2.5-7b", ONE, release={"vllm_version": version}, spark_max_model_len=1025)
    assert plan.nodes[0].need == (1024 + block) * 28 * 2 * 4 * 128 * 2


DEFAULT = {"vllm_version": "0.33.0", "fast_loader": "instanttensor"}


@pytest.mark.parametrize(
    ("args", "way"),
    [("--max-num-batched-tokens 65536", "--max-num-batched-tokens"), ("--load-format instanttensor", "--load-format")],
)
def test_a_flag_that_takes_the_caches_room_is_named(planned, args, way):
    asked = {"release": DEFAULT, "spark_max_model_len": "96K"}
    assert planned("qwen3-vl-32b", ONE, **asked)[1] == {}
    (finding,) = planned("qwen3-vl-32b", ONE, vllm_serve_args=args, **asked)[1].values()
    remedy = re.search(rf"set ({way}) to (\w+)", finding.fix)
    assert planned("qwen3-vl-32b", ONE, vllm_serve_args=" ".join(remedy.groups()), **asked)[1] == {}


def test_the_plans_own_loader_counts_in_the_table_and_not_in_a_fixed_share(planned):
    fast, slow = (planned("qwen3.5-122b", release={"fast_loader": name})[0] for name in ("instanttensor", ""))
    assert slow.nodes[0].room - fast.nodes[0].room == pytest.approx(4.4 * 2**30)
    assert "loader 4.4" in "".join(fast.table)
    assert fast.fixed_bytes == slow.fixed_bytes


@pytest.mark.parametrize(
    "args",
    [
        "",
        f"{MTP} --kv-cache-dtype fp8 --block-size 256 --max-model-len 500000 --max-num-batched-tokens 8192 "
        "--max-num-seqs 4 --load-format instanttensor",
    ],
)
def test_deepseek_v4_runs_on_two_sparks(planned, args):
    plan, findings = planned("deepseek-v4", release=DEFAULT, vllm_serve_args=args)
    assert set(findings) <= {"kv-cache-tight"}
    assert (plan.tensor_parallel_size, value(plan, "kv-cache-dtype"), value(plan, "block-size")) == (2, "fp8", "256")
    assert plan.full_length_requests > 1


@pytest.mark.parametrize(
    ("name", "version", "args", "kind", "fix"),
    [
        ("deepseek-v4", "0.33.0", "--kv-cache-dtype bfloat16", "flag-refused", "to fp8"),
        ("deepseek-v4", "0.33.0", "--block-size 64", "flag-refused", "to 256"),
        ("gemma-4-26b", "0.35.0", "--max-num-batched-tokens 2048", "multimodal-batch-small", "to 2496 or more"),
        ("qwen2.5-7b", "0.33.0", "--max-num-batched-tokens 64 --max-num-seqs 128", "flag-refused", "to 128 or"),
        ("qwen2.5-7b", "0.33.0", "--max-num-batched-tokens 8K --no-enable-chunked-prefill", "flag-refused", "32768"),
        ("qwen3.5-122b", "0.19.0", "--max-num-batched-tokens 2K --enable-prefix-caching", "flag-refused", "to 2096"),
    ],
)
def test_an_owners_value_that_vllm_would_refuse(planned, name, version, args, kind, fix):
    refusal = planned(name, release={"vllm_version": version}, vllm_serve_args=args)[1][kind]
    assert refusal.severity == "error"
    assert fix in refusal.fix


@pytest.mark.parametrize(
    ("version", "args", "batch"),
    [
        ("0.19.0", "", "4096"),
        ("0.19.0", "--language-model-only", None),
        ("0.19.0", "--limit-mm-per-prompt.video 0", None),
        ("0.19.0", "--limit-mm-per-prompt.video.num_frames 8", None),
        ("0.19.0", "--max-num-batched-tokens 2496", "2496"),
        ("0.33.0", "", None),
        ("0.33.0", "--max-num-seqs 1 --max-model-len 2048", "4096"),
    ],
)
def test_a_batch_holds_a_whole_video_whatever_the_models_name(planned, version, args, batch):
    plan, findings = planned("gemma-4-26b", ONE, release={"vllm_version": version}, vllm_serve_args=args)
    assert (value(plan, "max-num-batched-tokens"), findings) == (batch, {})


@pytest.mark.parametrize(
    ("args", "severity"),
    [
        ("--max-num-seqs 128", None),
        ("--max-num-seqs 400", "warning"),
        ("--max-num-seqs 1024", "error"),
        ("--max-num-seqs 1024 --enforce-eager", None),
        ("--max-num-seqs 1024 -cc.cudagraph_mode PIECEWISE", None),
    ],
)
def test_the_owners_sequences_are_held_against_a_hybrids_blocks(planned, args, severity):
    asked = {"spark_gpu_memory_utilization": 0.69, "spark_max_model_len": "32K", "vllm_serve_args": args}
    finding = planned("qwen3.5-35b", ONE, **asked)[1].get("mamba-cache-blocks")
    assert (finding and finding.severity) == severity


def test_sparse_mla_is_kept_in_fp8_on_a_spark(planned):
    assert planned("glm-5", ONE * 8)[0].nodes[0].need == 202752 * 78 * (656 + 132)


DFLASH = {
    "architectures": ["DFlashDraftModel"],
    "num_hidden_layers": 8,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
}


def need(planned, name, draft, config=None, memory=ONE, version="0.33.0", **settings):
    """The GiB that each node needs for a request."""
    options = {"release": {"vllm_version": version}, "model": {"draft_config": config or {}}}
    args = {"speculative-config": draft, **settings} if draft else settings
    return [node.need / 2**30 for node in planned(name, memory, vllm_serve_args=args, **options)[0].nodes]


@pytest.mark.parametrize(
    ("draft", "config", "settings", "logged"),
    [
        ({"method": "dflash", "num_speculative_tokens": 15}, DFLASH, {}, 62.31 / 4.71),
        ({"method": "dflash", "num_speculative_tokens": 15}, None, {}, 62.31 / 4.71),
        ({"model": "example/35B-DFlash", "num_speculative_tokens": 15}, None, {}, 62.31 / 4.71),
        ({"method": "mtp", "num_speculative_tokens": 2}, None, {"kv-cache-dtype": "fp8"}, 74.76 / 24.62),
    ],
)
def test_a_drafts_cache_is_the_logged_one(planned, draft, config, settings, logged):
    assert need(planned, "qwen3.5-35b", draft, config, **settings) == [pytest.approx(logged, rel=0.01)]


def test_a_draft_whose_config_is_missing_is_called_an_estimate(planned):
    args = {"speculative-config": {"method": "dflash", "num_speculative_tokens": 15}}
    plans = [planned("qwen3.5-35b", model={"draft_config": own}, vllm_serve_args=args)[0] for own in ({}, DFLASH)]
    assert ["is an estimate" in "".join(plan.table) for plan in plans] == [True, False]


def test_from_0_35_a_draft_with_other_heads_joins_the_models_group(planned):
    draft, page = {"method": "dflash", "num_speculative_tokens": 15}, 1216 * 2048 / 2**30
    assert need(planned, "qwen3.5-35b", draft, DFLASH, version="0.35.0") == [18 * page * (216 + 2 * 17)]


def test_a_whole_draft_model_adds_its_cache_to_the_last_stage(planned, configs):
    draft, own = {"model": "example/draft", "num_speculative_tokens": 3}, 30 * 2 * 3 * 64 * 2 * 32768 / 2**30
    alone = need(planned, "qwen2.5-7b", None, memory=ONE * 3)
    assert need(planned, "qwen2.5-7b", draft, configs["smollm2"], ONE * 3) == [*alone[:2], alone[2] + own]


@pytest.mark.parametrize(
    ("name", "own", "dtype"), [("smollm2", "deepseek-v4", "auto"), ("glm-5", "smollm2", "nvfp4_ds_mla")]
)
def test_a_draft_that_cannot_take_its_models_cache_type_still_counts(planned, configs, name, own, dtype):
    draft, asked = {"model": "example/draft", "num_speculative_tokens": 3}, {"kv-cache-dtype": dtype}
    assert need(planned, name, draft, configs[own], **asked) > need(planned, name, None, **asked)


def test_gemmas_assistant_reads_its_models_cache(planned):
    draft, own = {"method": "mtp", "num_speculative_tokens": 4}, {**DFLASH, "model_type": "gemma4_assistant"}
    alone = need(planned, "gemma-4-26b", None)
    assert need(planned, "gemma-4-26b", draft, own) == alone
    whole = {"model_type": "gemma4", "text_config": {**DFLASH, "model_type": "gemma4_text"}}
    assert need(planned, "gemma-4-26b", {**draft, "method": "draft_model"}, whole) > alone


def test_mtp_layers_are_as_many_and_of_the_kind_that_the_config_says(planned, configs):
    kinds = ["full_attention"] * 3 + ["sliding_attention"] * 6
    fields = {"num_hidden_layers": 6, "num_nextn_predict_layers": 3, "layer_types": kinds, "sliding_window": 513}
    plan, _ = planned("smollm2", ONE, model={"config": {**configs["smollm2"], **fields}}, vllm_serve_args=MTP)
    assert plan.nodes[0].need == 3 * 64 * 768 * (8192 // 64 + 2 * ((512 + 4096) // 64 + 1))


@pytest.mark.parametrize(("memory", "advised"), [(121.7, 0.9), (59, 0.8)])
def test_the_advised_utilization_leaves_the_host_enough(planned, memory, advised):
    _, findings = planned("qwen2.5-7b", (memory,), spark_gpu_memory_utilization=0.95)
    assert f"={advised} or less" in findings["uma-host-wedge"].fix
    assert "uma-host-wedge" not in planned("qwen2.5-7b", (memory,), spark_gpu_memory_utilization=advised)[1]
