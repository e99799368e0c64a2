"""The release and the back ends that a driver and a model get."""

import re

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import Finding
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.records import digest
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import recipe_of as release_recipe
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import reporting
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import ClusterPlan, blocking
from lab import facts, goal

NEW = "Lfm3ForCausalLM"  # 0.35.0 and 0.36.0 have it, and 0.33.0 does not
BUILD = ["cx7_netplan", "vllm_build"]
R595 = {"driver": "595.84", "cuda": "13.2"}


def sparks(model="qwen3.5-122b", gpus=({}, {}), **config):
    known = goal.MODELS[model]
    nodes = facts.with_model(facts.cabled(goal.CROSSED), known["id"], {**known["config"], **config}, 10**10)
    for node, gpu in zip(nodes.values(), gpus, strict=True):
        node["system"]["gpu"].update(gpu)
    return nodes


def value(plan, flag):
    return flags.parse(plan["deployments"]["default"]["engine"]["arguments"][1:]).value(flag)


def blocking_the_build(plan):
    return codec.encode(blocking(codec.decode(list[Finding], plan["findings"]), ["vllm_build"]))


def errors(plan):
    return [finding for finding in plan["findings"] if finding["severity"] == "error"]


def test_the_goal_gets_the_newest_release_and_needs_no_kernel_that_driver_580_refuses():
    plan = goal.plan(goal.sparks())
    wheel = catalog.wheels()[plan["release"]["vllm_version"]]
    assert (wheel.version, plan["findings"], plan["release"]["change"]) == ("0.36.0", [], "")
    assert plan["release"]["why"].startswith("it is the newest locked release, and driver 580.178.04 runs the kernels")
    assert (value(plan, "attention-backend"), value(plan, "mm-encoder-attn-backend")) == ("flashinfer", "triton_attn")
    assert not plan["kernels"]["fixes"].keys() & wheel.compiled(121).keys()


@pytest.mark.parametrize(
    ("gpus", "version"), [((R595, R595), "0.36.0"), ((R595, {}), "0.33.0"), (({}, R595), "0.33.0")]
)
def test_the_oldest_driver_decides(gpus, version):
    assert goal.plan(sparks("qwen3-awq", gpus))["release"]["vllm_version"] == version


@pytest.mark.parametrize(
    ("model", "families"),
    [
        ("qwen3-awq", {"marlin"}),
        ("gpt-oss-120b", {"marlin"}),
        ("deepseek-v2-lite", {"flash-attention-2"}),
    ],
)
def test_quantized_and_mla_models_get_kernels_that_load(model, families):
    plan = goal.plan(sparks(model))
    assert (plan["release"]["vllm_version"], errors(plan)) == ("0.33.0", [])
    assert re.search(
        r" needs \w.* kernels for .*, and driver 580.178.04 refuses those of 0.36.0$", plan["release"]["why"]
    )
    assert set(plan["kernels"]["fixes"]) == {"core", *families}
    assert not families & catalog.wheels()["0.33.0"].refused(catalog.SPARK_DRIVER).keys()
    assert ("for minutes" in plan["kernels"]["summary"]) == ("flash-attention-2" in families)


def groups(kind, bits, activations=None, **more):
    scheme = {"weights": {"type": kind, "num_bits": bits, **more}, "input_activations": activations}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": scheme}}


@pytest.mark.parametrize(
    ("quantization", "linear", "experts"),
    [
        ({"quant_method": "awq", "bits": 4}, "triton", "triton"),
        ({"quant_method": "gptq", "bits": 8}, "humming", "humming"),
        ({"quant_method": "mxfp4"}, None, "triton"),
        ({"quant_method": "modelopt", "quant_algo": "W4A16_NVFP4"}, "humming", "humming"),
        ({"quant_method": "fp8"}, None, None),
        (groups("int", 4), "triton", "triton"),
        (groups("float", 4), "humming", "humming"),
        (groups("float", 4, {"num_bits": 4}), None, None),
    ],
)
def test_a_model_that_needs_the_newer_release_gets_it_without_marlin(quantization, linear, experts):
    plan = goal.plan(sparks("qwen3-awq", architectures=[NEW], quantization_config=quantization))
    assert (plan["release"]["vllm_version"], plan["release"]["why"] == f"0.33.0 lacks {NEW}") == (
        "0.36.0",
        bool(experts),
    )
    assert (value(plan, "linear-backend"), value(plan, "moe-backend")) == (linear, experts)
    assert (list(plan["kernels"]["fixes"]), errors(plan)) == (["core"], [])


def test_a_flag_or_parser_of_the_newer_release_takes_it_and_is_refused_on_the_older():
    old, new = catalog.wheels()["0.33.0"], catalog.wheels()["0.35.0"]
    parser = min(set(new.choices["tool-call-parser"]) - set(old.choices["tool-call-parser"]))
    for args in (f"--{min(set(new.flags) - set(old.flags))} 1", f"--tool-call-parser {parser}"):
        assert goal.plan(sparks("qwen3-awq"), vllm_serve_args=args)["release"]["vllm_version"] == "0.36.0"
        (refusal,) = errors(goal.plan(sparks(), vllm_serve_args=args, vllm_build_version="0.33.0"))
        assert (refusal["id"], args.split()[0] in refusal["evidence"]) == ("flag-refused", True)


@pytest.mark.parametrize(
    ("nodes", "args"),
    [
        (lambda: sparks("deepseek-v2-lite", architectures=[NEW]), ""),
        (lambda: sparks("qwen3-awq", architectures=[NEW], quantization_config={"transform_config": {"u": 1}}), ""),
        (lambda: sparks("qwen3-awq", architectures=[NEW]), "--moe-backend marlin"),
        (lambda: sparks("qwen3-awq", architectures=[NEW]), "--linear-backend cutlass"),
        (lambda: sparks(architectures=[NEW]), "--attention-backend FLASH_ATTN"),
        (lambda: sparks(architectures=[NEW]), "-ac.backend flash_attn"),
        (lambda: sparks(architectures=[NEW]), {"mm-encoder-attn-backend": None}),
        (
            lambda: sparks(architectures=[NEW]),
            {"speculative-config": {"method": "dflash", "attention_backend": "FLASH_ATTN"}},
        ),
    ],
)
def test_where_nothing_will_do_nothing_is_fetched_unless_the_owner_asks_for_forward_compatibility(nodes, args):
    refusals = blocking_the_build(goal.plan(nodes(), BUILD, vllm_serve_args=args))
    assert [(each["id"], each["host"]) for each in refusals] == [("ptx-toolchain-newer", host) for host in nodes()]
    assert "vllm_build_version" not in refusals[0]["fix"]
    cuda = re.search(r"spark_cuda_compat=(\S+)", refusals[0]["fix"])[1]
    assert errors(goal.plan(nodes(), vllm_serve_args=args, spark_cuda_compat=cuda)) == []


@pytest.mark.parametrize("asked", [True, "yes", 13.2, "13.2"])
def test_forward_compatibility_goes_only_where_the_driver_is_older(asked):
    plan = goal.plan(sparks("qwen3-awq", gpus=({}, R595)), vllm_build_version="0.35.0", spark_cuda_compat=asked)
    assert [node["packages"] for node in plan["kernels"]["nodes"].values()] == [["cuda-compat-13-2"], []]
    paths = [rank.environment["LD_LIBRARY_PATH"].split(":")[0] for rank in goal.ranks(plan)]
    assert (paths, value(plan, "moe-backend")) == (["/usr/local/cuda-13.2/compat", "/usr/local/cuda-13.0/lib64"], None)
    assert "LD_LIBRARY_PATH" in goal.ranks(plan)[0].setup.own_variables


def test_forward_compatibility_that_is_not_needed_or_is_mistyped():
    plan = goal.plan(sparks("qwen3-awq"), spark_cuda_compat=True)
    assert plan["kernels"]["summary"] == "spark_cuda_compat is not needed"
    assert "such as 13.2" in errors(goal.plan(sparks(), spark_cuda_compat="595"))[0]["evidence"]


def test_a_named_version_decides_and_its_refusal_names_the_one_that_works():
    plan = goal.plan(sparks("deepseek-v2-lite"), vllm_build_version="0.35.0")
    assert errors(plan)[0]["fix"].startswith("Remove vllm_build_version (the plan then takes 0.33.0), or set")


def test_the_build_alone_chooses_as_a_whole_run_does_and_needs_no_hub():
    nodes = sparks(architectures=[NEW])
    assert goal.plan(nodes, BUILD)["release"]["id"] == goal.plan(nodes)["release"]["id"]
    for node in nodes.values():
        node["models"]["problems"] = [{"id": "hub-unreachable", "severity": "error", "evidence": "", "fix": ""}]
    assert blocking_the_build(goal.plan(nodes, BUILD, vllm_serve_args="-x")) == []


@pytest.mark.parametrize(
    ("passed", "checked"),
    [
        (None, False),
        ({"driver": "580.178.04", "families": ["core", "marlin"], "toolkit": "/usr/local/cuda-13.0"}, True),
        ({"driver": "580.178.04", "families": ["core", "marlin"], "toolkit": "/opt/cuda"}, False),
        ({"driver": "580.178.04", "families": ["core", "marlin"]}, False),
        ({"driver": "580.178.04", "families": ["core"], "toolkit": "/usr/local/cuda-13.0"}, False),
        ({"driver": "580.95", "families": ["core", "marlin"], "toolkit": "/usr/local/cuda-13.0"}, False),
    ],
)
def test_an_unlocked_release_is_checked_until_this_driver_has_loaded_what_this_model_needs(passed, checked):
    nodes, settings = sparks("qwen3-awq"), {"vllm_build_version": "0.32.0"}
    record = {"key": release_recipe(parse(settings)).key(), "platform": "aarch64-cp312", "commit": ""}
    record.update(contents="c", intact=True, activated=1, kernels=passed)
    for node in nodes.values():
        node["build"]["releases"] = {"r": record}
    kernels = goal.plan(nodes, **settings)["kernels"]
    assert [node["is_checked"] for node in kernels["nodes"].values()] == [checked] * 2
    assert kernels["fixes"]["marlin"].startswith("Set --linear-backend to triton in vllm_serve_args and set --moe")


@pytest.mark.parametrize(
    ("quantization", "settings", "version"),
    [
        (None, {}, "0.36.0"),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, {}, "0.36.0"),
        (groups("float", 4, {"num_bits": 4}, group_size=16), {}, "0.36.0"),
        (groups("int", 8, {"num_bits": 8}), {}, "0.36.0"),
        (None, {"vllm_serve_env": {"VLLM_TEST_FORCE_FP8_MARLIN": 0}}, "0.36.0"),
        (groups("float", 4, {"num_bits": 4}, group_size=32), {}, "0.33.0"),
        (groups("int", 4, {"num_bits": 8}), {}, "0.33.0"),
        ({"quant_method": "modelopt", "quant_algo": "MXFP8"}, {}, "0.33.0"),
        ({"quant_method": "brand-new"}, {}, "0.33.0"),
        (None, {"vllm_serve_args": "--quantization mxfp8"}, "0.33.0"),
        (None, {"vllm_serve_env": {"VLLM_TEST_FORCE_FP8_MARLIN": 1}}, "0.33.0"),
        (None, {"spark_speculation": {"method": "mtp", "moe_backend": "marlin"}}, "0.33.0"),
        (None, {"vllm_serve_args": "--mamba-cache-mode align"}, "0.33.0"),
    ],
)
def test_in_doubt_a_model_keeps_the_release_that_has_all_it_may_need(quantization, settings, version):
    plan = goal.plan(sparks("qwen3-awq", quantization_config=quantization), BUILD, **settings)
    assert plan["release"]["vllm_version"] == version


def test_one_model_that_needs_marlin_decides_for_all():
    nodes = goal.sparks(goal.CROSSED, "qwen2.5-7b", "qwen3-awq")
    release = goal.plan(nodes, spark_models={"small": {"model": goal.MODELS["qwen3-awq"]["id"]}})["release"]
    assert (release["vllm_version"], "AWQ needs Marlin kernels" in release["why"]) == ("0.33.0", True)


@pytest.mark.parametrize(("old", "said"), [("0.33.0", "vLLM changes from 0.33.0 to 0.36.0"), ("0.36.0+cu130", "")])
def test_a_change_of_version_is_announced(old, said, capsys):
    nodes = goal.sparks()
    for node in nodes.values():
        node["build"].update(current="r", releases={"r": {"versions": {"vllm": old}}})
    reporting.show(codec.decode(ClusterPlan, goal.plan(nodes)), ["plan"])
    after_the_reason = capsys.readouterr().out.partition("  because it is the newest locked release")[2]
    assert after_the_reason.splitlines()[1].startswith(f"  so {said}" if said else "Model files")


def test_a_version_without_facts_is_planned_like_the_newest_with_a_warning():
    known, later = (goal.plan(sparks("qwen3-awq"), vllm_build_version=one) for one in ("0.36.0", "0.99.0"))
    assert value(later, "moe-backend") == "triton"
    assert later["deployments"]["default"]["engine"] == known["deployments"]["default"]["engine"]
    (warning,) = later["findings"]
    assert (warning["id"], "planned like 0.36.0" in warning["evidence"]) == ("release-unknown", True)
    # Its own kernels may load, which the nodes find out.
    doubtful = goal.plan(sparks("deepseek-v2-lite"), vllm_build_version="0.99.0", vllm_serve_args="--brand-new 1")
    assert {(one["id"], one["severity"]) for one in doubtful["findings"]} == {
        (name, "warning") for name in ("release-unknown", "ptx-toolchain-newer", "flag-refused")
    }


def test_a_release_that_nodes_already_have_keeps_its_name():
    key = release_recipe(parse({"vllm_build_version": "0.35.0"})).key()
    assert digest(key, "aarch64-cp312")[:8] == "21e2c906"
