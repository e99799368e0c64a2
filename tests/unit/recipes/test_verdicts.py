"""What each locked release might do harm with has a verdict in recipe_rules.yml."""

from dataclasses import replace

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import recipe_screening


def test_all_that_a_release_guards_has_a_verdict(locked_wheel):
    assert recipe_screening.unreviewed(locked_wheel) == []
    assert recipe_screening.unreviewed(replace(locked_wheel, guarded=["--heron", "--heron-path"])) == ["--heron"]


def test_the_wheel_alone_shows_each_kind_of_harm(locked_wheel):
    code = {"--compilation-config.inductor_passes", "--ec-transfer-config.ec_connector_module_path", "--worker-cls"}
    paths = {"--hf-config-path", "--profiler-config.torch_profiler_dir", "VLLM_TUNED_CONFIG_FOLDER"}
    server = {
        "--enable-prompt-embeds",
        "VLLM_MEDIA_URL_ALLOW_REDIRECTS",
        "VLLM_MAX_N_SEQUENCES",
        "VLLM_SERVER_DEV_MODE",
    }
    content = {"--enable-log-requests", "VLLM_DEBUG_LOG_API_SERVER_RESPONSE"}
    assert code | paths | server | content <= set(locked_wheel.guarded)
    assert {"--max-num-seqs", "--enforce-eager", "VLLM_USE_DEEP_GEMM"}.isdisjoint(locked_wheel.guarded)
