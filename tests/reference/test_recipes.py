"""Other projects' recipes: read as their own launchers read them, and planned for described Sparks."""

import json
import os
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.dgx_spark.vllm.plugins.filter.parse_recipe import parse_recipe
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import harmony
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.facts import ModelFacts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Model
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import models
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse_all
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.recipes import resolve
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import fit
from lab import goal

DATA = Path(os.environ["SPARK_REFERENCE_DATA"])
RECIPES = DATA / "recipes"
EXPECTED = json.loads((RECIPES / "expected.json").read_text())
FOR_VLLM = [name for name, one in EXPECTED.items() if one["is_vllm"]]
UPSTREAM = sorted(str(path.relative_to(RECIPES)) for path in RECIPES.glob("vllm/*/*.yaml"))


def case(name):
    return json.loads((DATA / f"{name}.json").read_text())


def bare(architecture):
    """Where no config is at hand, so that only the flags and the weights are checked."""
    return {"architectures": [architecture], "max_position_embeddings": 2**20}


# By a pattern of the model's id: the config of that model or of its base, and an estimate of its weights in GB.
MODELS = {
    "*DFlash": (bare("DFlashDraftModel"), 2),
    "*DSpark": (bare("DFlashDraftModel"), 2),
    "*assistant": (bare("Gemma4AssistantForCausalLM"), 1),
    "*Qwen3-Coder-Next-FP8": (bare("Qwen3NextForCausalLM"), 80),
    "*Qwen3-Coder-Next-int4*": (bare("Qwen3NextForCausalLM"), 44),
    "*Qwen3-VL-*-8B": (case("cases/config-Qwen3-VL-8B-Instruct"), 17),
    "*Qwen3.5-122B*FP8": (case("sizing/configs/Qwen3.5-122B-A10B"), 127),
    "*Qwen3.5-122B*": (case("sizing/configs/Qwen3.5-122B-A10B"), 78),
    "*Qwen3.5-397B*FP8": (case("cases/config-Qwen3.5-397B-A17B"), 406),
    "*Qwen3.5-397B*": (case("cases/config-Qwen3.5-397B-A17B"), 226),
    "*Qwen3.?-35B*FP8": (case("sizing/configs/Qwen3.5-35B-A3B"), 37.5),
    "*Qwen3.6-35B*NVFP4": (case("cases/config-Qwen3.6-35B-A3B-NVFP4"), 23.5),
    "*Qwen3.6-27B*": (bare("Qwen3_5ForConditionalGeneration"), 31),
    "*MiniMax-M2.5": (case("cases/config-MiniMax-M2.7-NVFP4"), 230),
    "*MiniMax-M2*AWQ*": (case("cases/config-MiniMax-M2.7-NVFP4"), 130),
    "*MiniMax-M2.7-NVFP4": (case("cases/config-MiniMax-M2.7-NVFP4"), 140),
    "*GLM-4.7-Flash*": (bare("Glm4MoeLiteForCausalLM"), 20),
    "*GLM-5.2*": (goal.MODELS["glm-5"]["config"], 465),
    "*diffusiongemma*NVFP4": (bare("DiffusionGemmaForBlockDiffusion"), 19),
    "*diffusiongemma*": (bare("DiffusionGemmaForBlockDiffusion"), 52),
    "*emma-4-26B*-it": (case("cases/config-gemma-4-26B-A4B"), 51.6),
    "*emma-4-26B*": (case("cases/config-Gemma-4-26B-A4B-NVFP4"), 18.8),
    "*DeepSeek-V4-Flash*": (case("cases/config-DeepSeek-V4-Flash"), 159.6),
    "*Nemotron-3-Nano*": (goal.MODELS["nemotron-3-nano"]["config"], 19.4),
    "*Nemotron-3-Super*": (case("cases/config-NVIDIA-Nemotron-3-Super-120B-A12B-NVFP4"), 80.4),
    "*Nemotron-3-Ultra*": (bare("NemotronHForCausalLM"), 352),
    "*Nemotron-3.5-Lightning*": (bare("NemotronHForCausalLM"), 22),
    "*gpt-oss-120b": (case("cases/config-gpt-oss-120b"), 65.3),
    "*Step-3.7-Flash-FP8": (case("cases/config-Step-3.5-Flash"), 212),
    "*Step-3.7-Flash-NVFP4": (case("cases/config-Step-3.5-Flash"), 125),
    "*Inkling-Small*": (bare("InklingForConditionalGeneration"), 171),
}
# Those that need a patched vLLM, each with what its refusal must name.
REFUSED = {
    "eugr/8x-spark-cluster/glm-5.2-nvfp4.yaml": ["B12X_MLA_SPARSE"],
    "eugr/deepseek-v4-flash-0731.yaml": ["B12X_MLA_SPARSE"],
    "eugr/openai-gpt-oss-120b.yaml": ["--mxfp4-backend", "--mxfp4-layers"],
    "eugr/qwen3.5-397b-int4-autoround.yaml": ["--gpu-memory-utilization-gb"],
    "eugr/step-3.7-flash-fp8.yaml": ["--gpu-memory-utilization-gb"],
    "sparkrun/experimental-recipes/eugr-vllm/openai-gpt-oss-120b-vllm.yaml": ["--mxfp4-backend", "--mxfp4-layers"],
}


def planned(name, **more):
    settings, credentials = parse_all({"spark_recipe": name, "spark_fit_nodes": EXPECTED[name]["ranks"], **more})
    settings, found = resolve(settings, [RECIPES], RECIPES), {}
    for source in models.facts_request(settings, credentials, leader=True).sources:
        config, gigabytes = next(known for pattern, known in MODELS.items() if fnmatchcase(source.name, pattern))
        if any(mark in source.name for mark in ("FP8", "int4", "AWQ", "NVFP4")):
            config = {"quantization_config": {"quant_method": "fp8" if "FP8" in source.name else "awq"}, **config}
        size = {"weight_bytes": int(gigabytes * 1e9), "safetensors": True, "has_chat_template": True}
        found[source.key] = Model(source.key, source.name, f"model{len(found)}", [], config=config, **size)
    if any(map(harmony.is_needed, found.values())):
        found[harmony.KEY] = harmony.vocabulary(settings.cluster.model_sync_harmony_url)
    return fit.ask(settings, ModelFacts(found), [], []).rows[0]


@pytest.mark.parametrize("name", FOR_VLLM)
def test_a_recipe_reads_as_its_own_launcher_reads_it(name):
    found, wanted = parse_recipe((RECIPES / name).read_text()), EXPECTED[name]
    needs = wanted["mods"] + [wanted["container"]] * wanted["special_image"]
    assert found == {"model": wanted["model"], "args": wanted["args"], "env": wanted["env"], "needs": needs}


@pytest.mark.parametrize("name", sorted(set(EXPECTED) - set(FOR_VLLM)))
def test_a_recipe_for_sglang_is_refused_by_name(name):
    with pytest.raises(AnsibleFilterError, match="SGLang"):
        parse_recipe((RECIPES / name).read_text())


@pytest.mark.parametrize("name", FOR_VLLM)
def test_a_recipe_plans_on_its_own_number_of_nodes(name):
    row = planned(name)
    templates = [file for file in EXPECTED[name]["local_files"] if file.endswith(".jinja")]  # none is in the data
    stops = [one.evidence for one in row.findings if (one.id, one.severity) == ("chat-template-missing", "error")]
    assert [file in stop for file, stop in zip(templates, stops, strict=True)] == [True] * len(templates)
    if templates:
        row = planned(name, vllm_serve_args={"chat-template": None})
    errors = [str(one) for one in row.findings if one.severity == "error"]
    if name in REFUSED:
        assert [words for words in REFUSED[name] if words not in " ".join(errors)] == []
    else:
        assert errors == []
        assert "--trust-remote-code" not in row.deployments["default"].engine.arguments


@pytest.mark.parametrize("name", UPSTREAM)
def test_an_upstream_recipe_gives_its_model_and_flags_that_the_release_knows(name):
    settings = resolve(parse_all({"spark_recipe": name, "spark_fit_nodes": 1})[0], [RECIPES], RECIPES)
    assert (settings.cluster.problems, "/" in settings.cluster.models[0].model.name) == ([], True)
    (row,) = fit.ask(settings, ModelFacts(), [], []).rows
    refused = " ".join(one.evidence for one in row.findings if one.id == "flag-refused")
    assert "B12X_MLA_SPARSE" in refused if "DeepSeek-V4" in name else not refused
