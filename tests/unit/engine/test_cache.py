import pytest
from ansible.errors import AnsibleFilterError
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.dgx_spark.vllm.plugins.filter.kv_cache_gib import kv_cache_gib
from ansible_collections.dgx_spark.vllm.plugins.filter.tensor_parallel_sizes import tensor_parallel_sizes
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._sizing import cache, fit, layers
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._sizing.config import context_limits, read

GIB = 2**30
PLAIN = {"num_hidden_layers": 4, "num_attention_heads": 8, "num_key_value_heads": 4, "hidden_size": 512}
WINDOWS = {"sliding_window": 64, "layer_types": ["full_attention", "sliding_attention"] * 2}


@pytest.mark.parametrize(
    ("name", "tokens", "options", "available_gib", "logged_tokens"),
    [
        ("qwen3-vl-32b", 262144, {}, 32.1, 131456),
        ("gemma-4", 8192, {"in_flight_tokens": 2048}, 22.46, 61711),
        ("gemma-4", 8192, {"in_flight_tokens": 2048, "kv_cache_dtype": "fp8_e4m3"}, 22.81, 125362),
        ("gpt-oss-120b", 131072, {}, 25.7, 725243),
        ("gpt-oss-120b", 8192, {}, 25.71, 493523),
        ("qwen3.5-35b", 131072, {}, 5.8, 294912),
        ("qwen3.5-35b", 131072, {"kv_cache_dtype": "fp8"}, 5.98, 567978 * 69 / 66),  # 3 of 69 blocks were for prefixes
        ("nemotron-3-nano", 256000, {"kv_cache_dtype": "fp8"}, 3.72, 1206303),
        ("deepseek-v2-lite", 8192, {}, 5.07, 175120),
        ("glm-5", 202752, {"tensor_parallel_size": 8}, 32.06, 343744),
    ],
)
def test_matches_what_vllm_logged(configs, name, tokens, options, available_gib, logged_tokens):
    logged = available_gib * tokens / logged_tokens
    assert kv_cache_gib(configs[name], tokens, **options) == pytest.approx(logged, rel=0.005)


@pytest.mark.parametrize(
    ("name", "kv_dtype", "logged"),
    [("qwen3.5-35b", "auto", 1056), ("qwen3.5-122b", "fp8", 4176), ("nemotron-3-nano", "fp8", 4176)],
)
def test_a_hybrids_block_size_is_the_logged_one(configs, name, kv_dtype, logged):
    assert cache.block_size(layers.read(read(configs[name])), cache.Options(kv_dtype=kv_dtype)) == logged


def test_a_hybrid_with_prefix_caching_holds_the_logged_number_of_requests(configs):
    qwen_27b = {"num_hidden_layers": 64, "num_key_value_heads": 4, "linear_num_value_heads": 48}
    model = layers.read(read({**configs["qwen3.5-122b"]["text_config"], **qwen_27b}))
    options = cache.Options(kv_dtype="fp8", prefix_caching=True)
    assert cache.block_size(model, options) == 1568
    assert 125.52 * GIB / cache.request_bytes(model, 131072, options) == pytest.approx(29.14, rel=0.005)


def test_nemotron_nano_9b_has_the_reported_block_size():
    mamba = {"mamba_num_heads": 128, "mamba_head_dim": 80, "n_groups": 8, "ssm_state_size": 128, "conv_kernel": 4}
    config = {**mamba, "hybrid_override_pattern": "M*", "num_attention_heads": 40, "num_key_value_heads": 8}
    assert cache.block_size(layers.read(read({**config, "head_dim": 128})), cache.Options()) == 672


def test_deepseek_v4_has_the_groups_that_vllm_was_seen_to_make(configs):
    """vLLM's issue 54703 lists them: 1,002,240 bytes a block, and two groups of windows."""
    pool = cache.pool_of(layers.read(read(configs["deepseek-v4"])), cache.Options(kv_dtype="fp8"))
    assert pool.block_bytes == 1_002_240
    assert sorted((span.block, count) for span, count in pool.groups.items()) == [(4, 1), (8, 1), (64, 2), (256, 1)]
    # The compressed entries. Then the windows and the two compressors, each with 4096 tokens in flight.
    assert pool.request_blocks(2**20) == 4096 + 2 * 67 + 1027 + 529


def test_deepseek_v4_in_either_spelling_and_on_any_number_of_ranks(configs):
    config = dict(configs["deepseek-v4"])
    size = kv_cache_gib(config, "1M")
    names = {0: "sliding_attention", 4: "compressed_sparse_attention", 128: "heavily_compressed_attention"}
    config["layer_types"] = [names[ratio] for ratio in config.pop("compress_ratios")]
    config["compress_rates"] = {name: ratio for ratio, name in names.items() if ratio}
    assert kv_cache_gib(config, "1M", 4, "fp8_ds_mla") == size == pytest.approx(5.4, abs=0.01)


@pytest.mark.parametrize(
    ("fields", "dtype", "said"),
    [
        ({}, "bfloat16", "Known: auto, fp8"),
        ({"compress_ratios": [4, 128]}, "auto", "2 of its 43 layers"),
        ({"compress_ratios": [16] * 43}, "auto", "16 among its compress_ratios"),
        ({"model_type": "deepseek_v41"}, "auto", "not modelled"),
    ],
)
def test_other_compressed_caches_are_not_guessed(configs, fields, dtype, said):
    with pytest.raises(AnsibleFilterError, match=said):
        kv_cache_gib({**configs["deepseek-v4"], **fields}, 1024, 1, dtype)


def test_ranks_share_kv_heads_down_to_one_each():
    whole = 4 * 2 * 4 * 64 * 2 * 1024 / GIB
    assert [kv_cache_gib(PLAIN, "1K", ranks) for ranks in (1, "2", 4, 8)] == [whole, whole / 2, whole / 4, whole / 4]


def test_every_rank_holds_all_of_mla(configs):
    sizes = {kv_cache_gib(configs["deepseek-v2-lite"], 163840, ranks) for ranks in (1, 2, 8)}
    assert sizes == {27 * 576 * 2 * 163840 / GIB}


def test_a_checkpoint_calibrated_for_fp8_gets_it_by_default():
    scheme = {"quant_method": "modelopt", "kv_cache_scheme": {"num_bits": 8, "type": "float", "dynamic": False}}
    assert kv_cache_gib({**PLAIN, "quantization_config": scheme}, 1024) == kv_cache_gib(PLAIN, 1024) / 2


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"sliding_window": 64}, "sliding sliding sliding sliding"),
        ({"sliding_window": 64, "use_sliding_window": False}, "full full full full"),
        ({"sliding_window": 64, "use_sliding_window": True, "max_window_layers": 3}, "full full full sliding"),
        ({"sliding_window": 64, "model_type": "gemma2"}, "sliding full sliding full"),
        ({"sliding_window": 64, "sliding_window_pattern": "LLLG"}, "sliding sliding sliding full"),
        ({"attention_chunk_size": 64, "no_rope_layers": []}, "chunked chunked chunked full"),
        ({"num_kv_shared_layers": 1}, "full full full none"),
        ({"layers_block_type": ["mamba", "hybrid", "moe", "attention"]}, "state both none full"),
        ({"hybrid_override_pattern": "M-*E"}, "state none full none"),
        ({"attn_layer_period": 2, "attn_layer_offset": 1}, "state full state full"),
        ({"linear_attn_config": {"full_attn_layers": [4]}}, "state state state full"),
        ({"attn_type_list": [1, 1, 1, 1]}, "full full full full"),
        ({"layer_group_size": 3}, "state state full full"),
        ({"hybrid_override_pattern": "ME*E", "block_configs": [{"block_type": "moe"}]}, "state none full none"),
        ({"full_attn_idxs": [2]}, "state state full state"),
        ({"model_type": "falcon_h1"}, "both both both both"),
    ],
)
def test_layer_kinds(fields, expected):
    assert layers.layer_kinds(read({"text_config": {**PLAIN, **fields}})) == expected.split()


def test_a_model_without_attention_needs_the_same_at_any_length():
    mamba = {"model_type": "mamba2", "num_hidden_layers": 2, "hidden_size": 64, "expand": 2, "num_heads": 4}
    mamba |= {"n_groups": 2, "state_size": 16, "conv_kernel": 4}
    assert kv_cache_gib(mamba, 16) == kv_cache_gib(mamba, "1M") == 2 * 2 * (128 * 16 + 3 * (128 + 64)) / GIB


@pytest.mark.parametrize(
    "fields",
    [
        {"linear_attn_config": {"full_attn_layers": [4], "num_heads": 32, "head_dim": 128}},
        {"layer_group_size": 4, "num_attention_heads": 32, "head_dim": 128, "short_conv_kernel_size": 4},
    ],
    ids=["kimi-linear", "ling-3"],
)
def test_delta_attention_beside_mla_rounds_its_blocks_to_128(fields):
    config = {**PLAIN, **fields, "kv_lora_rank": 512, "qk_rope_head_dim": 64}
    assert cache.block_size(layers.read(read(config)), cache.Options()) == 1920


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({}, "no num_hidden_layers"),
        ("{}", "from_json"),
        ({**PLAIN, "layer_types": ["full_attention", "quantum"] * 2}, "kind quantum"),
        ({**PLAIN, "layer_types": ["full_attention"]}, "1 of its 4 layers"),
        ({**PLAIN, "layer_types": ["linear_attention"] * 4}, "state it does not describe"),
        ({**PLAIN, "mamba_d_state": 16}, "which layers are recurrent"),
        ({**PLAIN, "compress_ratios": [4, 128]}, "compress_ratios"),
        ({**PLAIN, "block_configs": [{"attention": {"no_op": True}}]}, "block_configs"),
        ({**PLAIN, "layer_group_size": 2}, "state it does not describe"),
        ({**PLAIN, "model_type": "rwkv7"}, "rwkv7 is unknown"),
        ({**PLAIN, "num_key_value_heads": [4, 2]}, "num_key_value_heads is"),
        ({**PLAIN, "num_hidden_layers": 10**9}, "the limit is"),
    ],
)
def test_the_unknown_is_not_guessed(config, said):
    with pytest.raises(AnsibleFilterError, match=said):
        kv_cache_gib(config, 1024)


@pytest.mark.parametrize("arguments", [(0,), ("long",), (1024, 0), (1024, 1, "fp3"), (1024, 1, "auto", -1)])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(AnsibleFilterError):
        kv_cache_gib(PLAIN, *arguments)


@given(
    st.sampled_from(["gemma-4", "qwen3.5-122b", "nemotron-3-nano", "glm-5", "deepseek-v4"]),
    st.integers(GIB // 2, 8 * GIB),
)
def test_the_longest_request_fits_and_one_token_more_does_not(configs, name, room):
    model, options = layers.read(read(configs[name])), cache.Options(kv_dtype="fp8")
    longest = cache.pool_of(model, options).longest_request(room, 2**24)
    assert cache.request_bytes(model, longest, options) <= room < cache.request_bytes(model, longest + 1, options)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("qwen2.5-7b", [1, 2, 4]),
        ("qwen3.5-122b", [1, 2, 4, 8]),
        ("deepseek-v2-lite", [1, 2, 4, 8]),
        ("deepseek-v4", [1, 2, 4, 8]),
        ("gpt2", [1, 2, 3, 4, 6]),
        ("smollm2", [1, 3]),
    ],
)
def test_tensor_parallel_sizes(configs, name, sizes):
    assert tensor_parallel_sizes(configs[name]) == sizes


@pytest.mark.parametrize(
    ("fields", "sizes"),
    [
        ({"quantization_config": {"weight_block_size": [128, 128]}}, [1, 2]),
        ({"quantization_config": {"config_groups": {"a": {"weights": {"block_structure": [128, 128]}}}}}, [1, 2]),
        ({"quantization_config": {"quant_method": "awq", "group_size": 128}}, [1, 2]),
        ({"quantization_config": {"quant_method": "gptq", "group_size": 128}, "num_experts": 8}, [1, 2, 4, 8]),
        ({"num_attention_heads": 6, "num_key_value_heads": 6, "vocab_size": 32000}, [1, 2]),
        ({"compress_ratios": [4]}, [1, 2, 4, 8]),
        ({"o_groups": 4}, [1, 2, 4]),
        (
            {**WINDOWS, "attention_other_setting": {"attention_type": "sliding_attention", "num_attention_heads": 12}},
            [1, 2, 4],
        ),
    ],
)
def test_what_else_must_divide(fields, sizes):
    assert tensor_parallel_sizes({**PLAIN, "intermediate_size": 768, **fields}) == sizes


def test_sizes_stop_at_up_to_and_need_heads():
    assert tensor_parallel_sizes(PLAIN, up_to="3") == [1, 2]
    with pytest.raises(AnsibleFilterError, match="no num_attention_heads"):
        tensor_parallel_sizes({"num_hidden_layers": 2})


@pytest.mark.parametrize(("count", "sizes"), [(1, [10]), (3, [3, 4, 3]), (4, [2, 3, 3, 2])])
def test_stages_are_cut_as_in_vllm(count, sizes):
    assert [len(stage) for stage in fit.stage_layers([layers.Layer()] * 10, count)] == sizes


@pytest.mark.parametrize(
    ("rope", "limits"),
    [
        (None, (40960, 40960)),
        ({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}, (40960, 131072)),
        ({"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 8192}, (40960, 40960)),
    ],
)
def test_context_limits(rope, limits):
    assert context_limits(read({"max_position_embeddings": 40960, "rope_scaling": rope})) == limits
