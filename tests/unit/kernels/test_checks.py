"""What a release is checked for before a model is fetched, and how hard its compile may push the leader."""

import sys
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import model_check, store
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.recipe import (
    ModelHints,
    ReleaseJobResult,
    ReleaseOrder,
)
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import recipe_of as release_recipe
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine import backends, kernels, release_choice
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._sizing import config as configs
from lab import facts, goal

GOAL = "Qwen3_5MoeForConditionalGeneration"
BUILD = ["cx7_netplan", "vllm_build"]


def sparks(**config):
    known = goal.MODELS["qwen2.5-7b"]
    return facts.with_model(facts.cabled(goal.CROSSED), known["id"], {**known["config"], **config}, 10**10)


def test_each_node_imports_an_architecture_once_for_each_release():
    nodes = goal.sparks()
    record = {
        "key": release_recipe(parse({})).key(),
        "platform": "aarch64-cp312",
        "contents": "c",
        "intact": True,
    }
    nodes["spark-01"]["build"]["releases"] = {"r": {**record, "imported": ["Other", GOAL]}}
    nodes["spark-02"]["build"]["releases"] = {"r": {**record, "imported": ["Other"]}}
    ((host, (model,)),) = goal.plan(nodes, BUILD)["unimported"].items()
    assert (host, model["architecture"]) == ("spark-02", GOAL)
    assert model["hints"] == {"model_type": "qwen3_5_moe", "may_be_unknown": False}
    assert list(goal.plan(nodes, BUILD, vllm_build_profile="modern")["unimported"]) == list(nodes)


@pytest.mark.parametrize(
    ("config", "args", "wanted"),
    [
        ({"auto_map": {}}, "", [("Qwen2ForCausalLM", True)]),
        ({}, {"hf-overrides": {"architectures": ["Qwen2Model"]}}, [("Qwen2Model", False)]),
        ({"architectures": ["$(reboot)\x1b[2J"]}, "", []),
        ({"architectures": None}, "", []),
    ],
)
def test_what_is_imported_follows_the_config_and_the_flags(config, args, wanted):
    models = goal.plan(sparks(**config), BUILD, vllm_serve_args=args)["unimported"].get("spark-01", [])
    assert [(each["architecture"], each["hints"]["may_be_unknown"]) for each in models] == wanted


def test_each_model_is_imported_with_its_own_variables():
    nodes = goal.sparks(goal.CROSSED, "qwen3.5-122b", "qwen2.5-7b", "deepseek-v2-lite")
    models = {
        "own": {"model": goal.MODELS["qwen2.5-7b"]["id"], "env": {"PYTHONPATH": "/srv/own", "LANG": None}},
        "plain": {"model": goal.MODELS["deepseek-v2-lite"]["id"]},
    }
    planned = goal.plan(nodes, BUILD, spark_models=models, vllm_serve_env={"LANG": "C"})["unimported"]["spark-01"]
    groups = release_choice.by_env(codec.decode(list[release_choice.ModelCode], planned))
    assert [([model.architecture for model in group], group[0].env) for group in groups] == [
        ([GOAL, "DeepseekV2ForCausalLM"], {"LANG": "C"}),
        (["Qwen2ForCausalLM"], {"PYTHONPATH": "/srv/own"}),
    ]


@pytest.mark.parametrize(("overruled", "severity"), [(False, "error"), (True, "warning")])
@pytest.mark.parametrize(("error", "kind"), [("unknown", "model-arch-unknown"), ("No timm", "model-code-broken")])
def test_a_failed_import_stops_the_run_unless_it_is_overruled(overruled, severity, error, kind):
    planned = goal.plan(goal.sparks(), BUILD, spark_ignore_fit=overruled)["unimported"]["spark-01"]
    (finding,) = release_choice.import_findings(
        codec.decode(list[release_choice.ModelCode], planned), {GOAL: error, "Other": "?"}
    )
    assert (finding.id, finding.severity, "Qwen3.5-122B-A10B-FP8" in finding.evidence) == (kind, severity, True)


@pytest.fixture
def release(tmp_path):
    """One whose Python is a script."""
    layout = Layout(install_dir=str(tmp_path))
    stored = store.Release(layout.releases / "r")
    (stored.venv / "bin").mkdir(parents=True)

    def check(script, *architectures):
        (stored.venv / "bin/python").write_text(f"#!{sys.executable}\nimport os, sys\n{script}")
        (stored.venv / "bin/python").chmod(0o755)
        return model_check.check(layout, ReleaseOrder("r", models=dict.fromkeys(architectures, ModelHints(""))))

    return SimpleNamespace(check=check, imported=stored.imported)


def test_only_what_has_imported_is_remembered(release):
    answer = "open(sys.argv[2], 'w').write('{}')".format
    assert release.check(answer('{"B": "No timm"}'), "A", "B") == ReleaseJobResult(refused={"B": "No timm"})
    crash = "print('Warning: out of memory', file=sys.stderr, flush=True); os.kill(os.getpid(), 11)"
    assert release.check(crash, "C") == ReleaseJobResult(refused={"C": "Segmentation fault"})
    for short_of_memory in ("os.kill(os.getpid(), 9)", answer('{"C": "CUDA error: out of memory"}')):
        assert release.check(short_of_memory, "C") == ReleaseJobResult(skipped_because="no memory is free")
    assert release.check(answer("{}"), "D") == ReleaseJobResult()
    assert release.imported() == ["A", "D"]


@pytest.mark.parametrize(
    ("quantization", "args", "gemms"),
    [
        (None, "", set()),
        ({"quant_method": "awq", "bits": 4}, "", set()),
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, "", {"block-gemm"}),
        ({"quant_method": "fp8"}, "", {"other-gemm"}),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, "", {"other-gemm"}),
        (None, "--quantization fp8", {"block-gemm", "other-gemm"}),
    ],
)
def test_a_source_build_is_searched_for_the_traps_that_the_model_would_run_into(quantization, args, gemms):
    planned = goal.plan(sparks(quantization_config=quantization), BUILD, vllm_build_ref="main", vllm_serve_args=args)
    fixes = planned["kernels"]["fixes"]
    assert {family for family in fixes if "gemm" in family} == gemms
    for family in gemms:
        with pytest.raises(SparkError, match=r"^\[sm121-kernel-gap\] .* traps.*\nRemove TORCH_CUDA_ARCH_LIST"):
            kernels.of_check(ReleaseJobResult(traps=[family]), "580", fixes)


def test_a_quantized_draft_does_not_hide_what_vllm_quantizes_as_it_loads():
    draft = configs.read({"quantization_config": {"quant_method": "fp8"}})
    assert backends.gemms(configs.read({}), draft, flags.parse("")) == {"other-gemm"}
    assert backends.gemms(configs.read({}), draft, flags.parse("--quantization fp8")) == {"block-gemm", "other-gemm"}


@pytest.mark.parametrize(("own", "home"), [({}, "/opt/cuda"), ({"CUDA_HOME": "/other"}, "/other")])
def test_vllm_and_torch_compile_with_one_toolkit(own, home):
    settings = parse({"vllm_build_profile": "modern", "spark_cuda_home": "/opt/cuda", "vllm_build_env": own})
    env = release_recipe(settings).build_env
    assert (env["CUDA_HOME"], env["CUDA_PATH"]) == (home, home)


@pytest.mark.parametrize(("asked", "installed"), [("auto", ""), ("3.6.0", "3.6.0"), ("latest", "latest")])
def test_legacy_keeps_its_torchs_triton_unless_another_is_asked_for(asked, installed):
    assert release_recipe(parse({"vllm_build_profile": "legacy", "vllm_build_triton": asked})).triton == installed


@pytest.mark.parametrize(
    ("free_gib", "asked", "jobs", "warned"),
    [
        (115, 0, 20, []),
        (60, 0, 6, []),
        (25, 0, 2, ["build-slow"]),
        (18, 0, 1, ["build-slow"]),
        (15, 0, 1, ["build-memory-low"]),
        (18, 4, 4, ["build-memory-low"]),
    ],
)
def test_the_compiles_jobs_leave_room_for_the_hungriest_file(free_gib, asked, jobs, warned):
    nodes = sparks()
    nodes["spark-01"]["system"]["memory"]["available"] = free_gib << 30
    planned = goal.plan(nodes, BUILD, vllm_build_profile="modern", vllm_build_jobs=asked)
    assert (planned["release"]["jobs"], [finding["id"] for finding in planned["findings"]]) == (jobs, warned)
