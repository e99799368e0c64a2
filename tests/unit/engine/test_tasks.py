import json

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import contents
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Model, TokenLimits
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import packages
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.recipe import AUDIO
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.manifest import FileEntry
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog

ONE = (121.7,)
GPU = {
    "vllm_version": "0.33.0",
    "flags": {"attention-backend": "triton_attn"},
    "vision_flags": {"mm-encoder-attn-backend": "triton_attn"},
    "fast_loader": "instanttensor",
}


def value(plan, flag):
    return flags.parse(plan.arguments[1:]).value(flag)


def as_architecture(name, **fields):
    return {"hf-overrides": {"architectures": [name], **fields}}


@pytest.mark.parametrize("version", ["0.32.0", "0.33.0", "0.35.0"])
@pytest.mark.parametrize(
    ("name", "task", "context"),
    [
        ("minilm", "embed", 256),
        ("reranker", "rerank", 512),
        ("xlm-reranker", "rerank", 512),
        ("qwen3-embedding", "embed", 32768),
        ("whisper", "transcribe", 448),
    ],
)
def test_a_model_is_known_from_its_files(planned, name, task, context, version):
    plan, findings = planned(name, ONE, {**GPU, "vllm_version": version}, vllm_build_packages=["av", "soundfile"])
    assert (plan.task, plan.verdict, value(plan, "max-model-len"), findings) == (task, "fits", str(context), {})
    assert (plan.ceiling_tokens_per_second, value(plan, "load-format")) == (None, None)


@pytest.mark.parametrize(
    ("name", "args", "task"),
    [
        ("qwen3-vl-32b", "--runner pooling --max-model-len 8K", "embed"),
        ("smollm2", "--convert embed", "embed"),
        ("smollm2", as_architecture("LlamaModel"), "generate"),
        ("smollm2", as_architecture("Qwen3Model"), "embed"),
        ("smollm2", as_architecture("Qwen3ForSequenceClassification", is_original_qwen3_reranker=True), "rerank"),
        ("qwen3-embedding", "--runner generate", "generate"),
        ("minilm", as_architecture("HF_ColBERT"), "rerank"),
    ],
)
def test_the_owners_flags_decide_the_task(planned, name, args, task):
    plan, findings = planned(name, ONE, vllm_serve_args=args)
    assert (plan.task, plan.vision, findings) == (task, False, {})


@pytest.mark.parametrize(
    ("args", "what"),
    [
        (as_architecture("BertForSequenceClassification", num_labels=3), "a classifier with 3 labels"),
        (as_architecture("BertForTokenClassification"), "a token classifier"),
        (as_architecture("Qwen2ForRewardModel"), "a reward model"),
        ("--convert classify", "a classifier with 2 labels"),
    ],
)
def test_what_cannot_be_proved_is_refused(planned, args, what):
    refusal = planned("minilm", ONE, vllm_serve_args=args)[1]["model-task-unsupported"]
    assert (refusal.severity, what in refusal.evidence) == ("error", True)
    overruled = planned("minilm", ONE, vllm_serve_args=args, spark_ignore_fit=True)[1]
    assert overruled["model-task-unsupported"].severity == "warning"


def test_a_context_that_vllm_would_refuse(planned):
    assert "=256 " in planned("minilm", ONE, spark_max_model_len=512)[1]["context-too-long"].fix


def test_an_old_record_leaves_the_context_to_vllm(planned):
    plan, findings = planned("minilm", ONE, model={"limits": None})
    assert (plan.task, value(plan, "max-model-len"), findings) == ("embed", None, {})


def test_only_decoders_have_a_cache(planned):
    assert planned("minilm", ONE)[0].nodes[0].need == 0
    assert planned("qwen3-embedding", ONE)[0].nodes[0].need == 32768 * 28 * 8 * 128 * 2 * 2
    whisper = planned("whisper", ONE)[0]
    assert value(whisper, "max-num-batched-tokens") == "2048"
    assert whisper.nodes[0].need == (448 + 2048) * 4 * 384 * 2 * 2
    assert "flag-refused" in planned("minilm", ONE, spark_kv_cache_dtype="fp8")[1]


def test_attention_that_suits_encoders(planned):
    def instead(plan):
        return [choice.arguments[1] for choice in plan.safer_choices if choice.flag == "--attention-backend"]

    whisper, minilm, qwen = (planned(name, ONE, GPU)[0] for name in ("whisper", "minilm", "qwen3-embedding"))
    assert value(whisper, "mm-encoder-attn-backend") == value(minilm, "attention-backend") == "triton_attn"
    assert [instead(whisper), instead(minilm), instead(qwen)] == [[], ["flex_attention"], ["flashinfer"]]
    narrow = planned("minilm", ONE, GPU, vllm_serve_args={"hf-overrides": {"hidden_size": 312}})[0]
    assert value(narrow, "attention-backend") == "flex_attention"


@pytest.mark.parametrize(
    ("name", "nodes", "refused"), [("whisper", 2, False), ("whisper", 3, True), ("minilm", 5, True)]
)
def test_an_encoder_has_no_pipeline_stages(planned, name, nodes, refused):
    assert list(planned(name, ONE * nodes)[1]) == ["pipeline-too-long"] * refused


def test_speech_needs_audio_libraries(planned, whole_catalog):
    assert all(set(AUDIO) <= set(packages.parse_lock(catalog.lock(wheel.version))) for wheel in catalog.locked())
    assert planned("whisper", ONE)[1] == {}
    assert "vllm_build_packages" in planned("whisper", ONE, vllm_build_ref="v0.35.0")[1]["audio-libraries-missing"].fix


def test_what_the_side_files_say():
    files = {
        "config.json": {},
        "model.safetensors": {},
        "modules.json": [],
        "1_Pooling/config.json": {},
        "sentence_bert_config.json": {"max_seq_length": 256},
        "tokenizer_config.json": {"model_max_length": 10**30},
    }
    listing = {name: FileEntry(name, 1) for name in files}
    model = Model("m", "m", "m", **contents.describe("m", listing, lambda name: json.dumps(files[name]).encode()))
    assert (model.has_pooling, model.limits) == (True, TokenLimits(256, 0))
