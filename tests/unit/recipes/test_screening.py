"""A recipe's flags and variables pass unless they load code, name a path, open the server or log content."""

import json
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import goal

HARMFUL_FLAGS = [
    """--compilation-config '{"inductor_passes": {"a": "os.system"}}'""",
    """--compilation-config ' {"inductor_passes": {"a": "system"}}'""",
    """--compilation-config='{"backend": "acme.compile"}'""",
    """-cc '{"inductor_compile_config": {"cpp.cxx": "acme"}}'""",
    "-cc.inductor_passes.a os.system",
    "--compilation_config.inductor-passes.a=os.system",
    "--compilation.cache_dir cache",
    "--seed '--compilation-config.inductor_passes.a b=os.system'",
    """--ec-transfer-config '{"ec_connector": "A", "ec_role": "ec_both", "ec_connector_module_path": "acme"}'""",
    """--profiler-config '{"profiler": "torch", "torch_profiler_dir": "/tmp"}'""",
    "--profiler-config.profiler torch",
    "--structured-outputs-config.reasoning_parser_plugin acme",
    """--model-class-overrides '{"A": "acme:Model"}'""",
    """--hf-overrides '{"auto_map": {"AutoModel": "acme"}}'""",
    """--hf-overrides '{"text_config": {"_attn_implementation": "acme/kernel"}}'""",
    """--additional-config '{"tables": [{"at": "/etc"}]}'""",
    """--default-chat-template-kwargs '{"chat_template": "other"}'""",
    "--hf-config-path /etc",
    "--hf-config-p etc",
    "--generation-config folder",
    "--chat-templ other",
    "--tokenizer acme/other",
    "--lora-modules a=/srv/a",
    "--allowed-media-domains example.org",
    "--allowed-local-media-path /",
    "--enable-prompt-embeds",
    "--trust-request-mm-kwargs",
    "--max-logprobs -1",
    "--log-error-stack",
    "--forks-own-table /srv/table",
]
HARMFUL_VARIABLES = {
    "VLLM_DEBUG_LOG_API_SERVER_RESPONSE": "true",
    "VLLM_LOGGING_LEVEL": "DEBUG",
    "VLLM_REQUEST_BODY_LOG_LEVEL": "INFO",
    "VLLM_MEDIA_URL_ALLOW_REDIRECTS": "1",
    "VLLM_MAX_N_SEQUENCES": "99999",
    "VLLM_MAX_COMPLETION_PROMPTS": "99999",
    "VLLM_SERVER_DEV_MODE": "1",
    "VLLM_TUNED_CONFIG_FOLDER": "tables",
    "VLLM_HUMMING_ONLINE_QUANT_CONFIG": "tables.json",
    "TRITON_CACHE_MANAGER": "acme:Manager",
    "OMP_TOOL_LIBRARIES": "acme",
    "PYTHONINSPECT": "1",
    "OPENSSL_CONF": "acme",
}


@pytest.mark.parametrize("flags", HARMFUL_FLAGS)
def test_a_harmful_flag_changes_nothing_and_is_named(recipe, planned, flags):
    plan = planned(**recipe(flags), spark_trust_remote_code=True)
    assert plan.setup.arguments == planned(spark_trust_remote_code=True).setup.arguments
    assert "Left out: --" in plan.said("recipe-taken")


@pytest.mark.parametrize(("name", "value"), HARMFUL_VARIABLES.items())
def test_a_harmful_variable_changes_nothing_and_is_named(recipe, planned, name, value):
    plan = planned(**recipe(env={name: value}))
    assert plan.setup.env == planned().setup.env
    assert f"Left out: {name}, since" in plan.said("recipe-taken")


def test_the_other_keys_of_a_flag_stay(recipe, planned):
    harmless = {"cudagraph_mode": "PIECEWISE", "custom_ops": ["+rms_norm"], "pass_config": {"fuse_norm_quant": True}}
    given = {**harmless, "inductor_passes": {"a": "os.system"}, "cache_dir": "/tmp"}
    plan = planned(**recipe(f"--compilation-config '{json.dumps(given)}'"))
    assert json.loads(plan.value("--compilation-config")) == harmless
    assert "--compilation-config.inductor_passes, since that can load code" in plan.said("recipe-taken")


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--reasoning-config", '{"reasoning_start_str":"<think>","reasoning_end_str":"</think>"}'),
        ("--default-chat-template-kwargs", '{"system":"/no_think, see example.org"}'),
        ("--hf-overrides", '{"text_config":{"rope_parameters":{"rope_type":"yarn","factor":2.0}}}'),
        ("--compilation-config", '{"backend":"eager","splitting_ops":["vllm::unified_attention"]}'),
        ("--compilation-config.inductor_compile_config.combo_kernels", "true"),
        ("--limit-mm-per-prompt.image", "2"),
        ("--generation-config", "vllm"),
        ("--uvicorn-log-level", "warning"),
    ],
)
def test_a_harmless_flag_passes_as_it_was_typed(recipe, planned, flag, value):
    assert planned(**recipe(f"{flag} '{value}'")).value(flag) == value


def test_harmless_variables_pass_whichever_program_reads_them(recipe, planned):
    env = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True", "CUTE_DSL_ARCH": "sm_121a", "HERON_FUSE": "1"}
    assert env.items() <= planned(**recipe(env=env)).setup.env.items()


@pytest.mark.parametrize("draft", ["/models/draft", "acme.Proposer"])
def test_speculation_goes_whole_with_a_draft_that_is_a_path_or_a_class(recipe, planned, draft):
    plan = planned(**recipe(f"--speculative-config.model {draft} --speculative-config.num_speculative_tokens 7"))
    assert plan.setup.arguments == planned().setup.arguments
    assert "model_sync_draft_model" in plan.said("recipe-taken")


@pytest.mark.parametrize("plugin", ["--reasoning-parser-plugin own.py", "--reasoning-parser-plug own.py"])
@pytest.mark.parametrize("trust", [None, False])
def test_a_plugin_beside_the_recipe_runs_only_if_trusted(recipe, planned, write, plugin, trust):
    write("recipes/own.py", "import vllm\n")
    settings = recipe(f"{plugin} --reasoning-parser own")
    plan = planned(**settings, spark_trust_remote_code=trust)
    assert (plan.setup.files, plan.setup.arguments) == ({}, planned().setup.arguments)
    assert "spark_trust_remote_code=true" in plan.said("recipe-incomplete")
    plan = planned(**settings, spark_trust_remote_code=True)
    assert (plan.value("--reasoning-parser"), list(plan.setup.files.values())) == ("own", ["import vllm\n"])


def test_a_plugin_that_is_a_module_needs_the_same_trust(recipe, planned):
    name = recipe("--tool-parser-plugin acme --tool-call-parser own")["spark_recipe"]
    for trust in (None, True):
        plan = planned(spark_model=None, spark_models={"own": {"recipe": name, "trust_remote_code": trust}})
        assert ("acme" in goal.ranks(plan.plan, "own")[0].setup.arguments) == bool(trust)


def test_what_a_later_release_adds_is_left_out_until_it_has_a_verdict(recipe, planned, monkeypatch):
    new = ["--compilation-config.heron", "VLLM_HERON"]
    later = {version: replace(wheel, guarded=[*wheel.guarded, *new]) for version, wheel in catalog.wheels().items()}
    monkeypatch.setattr(catalog, "wheels", lambda: later)
    plan = planned(**recipe("-cc.heron a", env={"VLLM_HERON": 1}))
    assert f"Left out: {', '.join(new)}, since it may load code" in plan.said("recipe-taken")
    assert "VLLM_HERON" not in plan.setup.env
