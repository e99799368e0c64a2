"""The tuner's options and conflicts against each locked release's parser and engine config."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.tuning_options import (
    applicable,
    conflict,
)
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.tuning_traits import Situation
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog, data
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._sizing import config as configs
from lab.host import TOOLS, run

SPEC, DEPTH = "speculative-config", "num_speculative_tokens"
SHAPE = {"hidden_size": 512, "num_attention_heads": 8, "num_key_value_heads": 2, "num_hidden_layers": 4}
DENSE = {**SHAPE, "architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "bfloat16", "head_dim": 64}
HYBRID = {
    **DENSE,
    "architectures": ["Qwen3NextForCausalLM"],
    "model_type": "qwen3_next",
    "layer_types": ["linear_attention"] * 3 + ["full_attention"],
    "linear_conv_kernel_dim": 4,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_num_key_heads": 4,
    "linear_num_value_heads": 8,
    "num_experts": 8,
    "num_experts_per_tok": 2,
    "num_nextn_predict_layers": 2,
}
NVFP4 = {"quant_method": "modelopt", "quant_algo": "NVFP4", "group_size": 16}
MODELS = {
    "dense": DENSE,
    "odd-heads": {**DENSE, "head_dim": 96},
    "hybrid": HYBRID,
    "nvfp4": {**HYBRID, "quantization_config": NVFP4},
}
PLANNED = {"attention-backend": "triton_attn", "tensor-parallel-size": 2, "max-model-len": 2048}
OLD_RECIPE = {
    "attention-backend": "flashinfer",
    "tensor-parallel-size": 1,
    "pipeline-parallel-size": 2,
    "max-num-seqs": 4,
    "compilation-config": {"cudagraph_mode": "PIECEWISE"},
    SPEC: {"method": "ngram_gpu", DEPTH: 3},
}
UNTUNED = [*((model, {}) for model in MODELS), ("dense", OLD_RECIPE)]
# Each has a model, a recipe, a change and a part of vLLM's refusal.
CONFLICTS = [
    ("hybrid", {}, {SPEC: {"method": "mtp", DEPTH: 3}}, "divisible"),
    ("dense", {"enable-lora": True}, {SPEC: {"method": "ngram", DEPTH: 8}}, "max_num_batched_tokens"),
]
NOT_OFFERED = ("odd-heads", {}, {"attention-backend": "flashinfer"}, "head_size")


def situation(version, model, recipe, goal="stream"):
    given = flags.parse(recipe, "recipe").over(flags.parse(PLANNED))
    config, has_mtp = configs.read(MODELS[model]), "num_nextn_predict_layers" in MODELS[model]
    return Situation(config, given, version, True, 2, [1, 2], True, has_mtp, False, goal, 16, True)


def line(model, one, changes):
    return ("--model", model, "--skip-tokenizer-init", *flags.parse(changes).over(one.given).words())


def tried(version):
    """Each option's command line, with its name."""
    found = {}
    for (model, recipe), goal in itertools.product(UNTUNED, ("stream", "throughput", "agents")):
        one = situation(version, model, recipe, goal)
        found.update({line(model, one, option.flags): option.name for option in applicable(one)})
    return found


def refused(version):
    cases = [*CONFLICTS, NOT_OFFERED]
    return {line(model, situation(version, model, recipe), changes): why for model, recipe, changes, why in cases}


def ask(python, version, folder):
    lines = [*tried(version), *refused(version)]
    for name, config in MODELS.items():
        (folder / name).mkdir()
        (folder / name / "config.json").write_text(json.dumps(config))
    script, answer = Path(__file__).with_name("real_config.py"), folder / "answer.json"
    run(
        "env",
        "HF_HUB_OFFLINE=1",
        f"VLLM_CACHE_ROOT={folder}",
        python,
        script,
        answer,
        stdin=json.dumps(lines),
        cwd=folder,
    )
    return dict(zip(lines, json.loads(answer.read_text()), strict=True))


@pytest.fixture(scope="module", params=[wheel.version for wheel in catalog.locked()])
def asked(request, tmp_path_factory):
    """A version, and its verdict on each command line."""
    version, folder = request.param, tmp_path_factory.mktemp("config")
    try:
        run(TOOLS / "uv", "venv", folder / "venv")
        run(TOOLS / "uv", "pip", "install", "--python", folder / "venv/bin/python", f"vllm=={version}")
        return version, ask(folder / "venv/bin/python", version, folder)
    finally:
        shutil.rmtree(folder)


def test_it_takes_every_option(asked):
    version, verdicts = asked
    options = tried(version)
    assert {words: verdicts[words]["refusal"] for words in options if verdicts[words]["refusal"]} == {}
    missed = {entry["name"] for entry in data.load("tuning")["options"]}
    missed -= {entry for entry in missed for name in options.values() if name.startswith(entry)}
    assert missed <= {"draft", "marlin-experts"}  # one needs a draft's files, and one suits only some wheels


def test_speculation_keeps_the_newer_runner_and_asynchronous_scheduling(asked):
    version, verdicts = asked
    speculating = [verdicts[words] for words in tried(version) if f"--{SPEC}" in words]
    assert {(verdict["runner_v2"], verdict["asynchronous"]) for verdict in speculating} == {(True, True)}


def test_with_mtp_a_blocks_hash_covers_the_tokens_that_the_draft_reads_ahead(asked):
    """So no hit is cut back, which is where a hybrid's state and its attention parted in earlier releases."""
    version, verdicts = asked
    drafting = [verdicts[words] for words, name in tried(version).items() if name.startswith("mtp")]
    assert min(verdict["hash_lookahead"] for verdict in drafting) >= 1


def test_it_refuses_what_the_tuner_leaves_out(asked):
    version, verdicts = asked
    for words, why in refused(version).items():
        assert why in verdicts[words]["refusal"]
    for model, recipe, changes, _ in CONFLICTS:
        one = situation(version, model, recipe)
        assert conflict(flags.parse(changes).over(one.given), one)
    assert not tried(version).keys() & refused(version).keys()
