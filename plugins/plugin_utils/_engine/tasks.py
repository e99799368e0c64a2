"""What a model is for, as vLLM resolves --runner and --convert in config/model.py, and what follows from that."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...module_utils._core import versions
from ...module_utils._core.errors import Finding
from ...module_utils._models.model import TokenLimits
from ...module_utils._releases.recipe import AUDIO
from ...module_utils._schema.deployment import Task
from .._cluster import release_inputs
from .._cluster.models import ModelPlan
from .._config.flags import Flags
from .._config.settings import ReleaseSpec
from .._config.values import VariableNames
from .._knowledge import catalog, data, releases
from .._sizing import fit
from .._sizing.config import Config, is_bert, is_encoder, is_whisper

_POOLER_TASKS = {"embed": Task.EMBED, "token_embed": Task.RERANK}
_LENGTHS = ("max_position_embeddings", "max_target_positions", "max_seq_length", "seq_len", "max_trained_positions")
_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
# What vLLM assumes where no file names a length.
_ASSUMED_TOKENS = 2048


@dataclass(frozen=True)
class Purpose:
    """What a model is for. If no probe suits it, `unproved` says what it is. It is then only tried as `task`."""

    task: Task
    unproved: str = ""

    @property
    def pools(self) -> bool:
        return self.task in (Task.EMBED, Task.RERANK)


def _is(config: Config, patterns: list[str]) -> bool:
    return any(re.fullmatch(pattern, config.architecture) for pattern in patterns)


def transcribes(config: Config) -> bool:
    return _is(config, data.load("tasks")["transcribe"])


def detect(model: ModelPlan, config: Config, owner: Flags) -> Purpose:
    """Return what a model is for. `config` has the owner's --hf-overrides."""
    runner, convert = owner.value("runner") or "auto", owner.value("convert") or "auto"
    own = _of_architecture(config)
    is_pooled = convert not in ("auto", "none") or model.has_pooling or own
    if runner != "pooling" and (runner != "auto" or not is_pooled):
        return Purpose(Task.TRANSCRIBE if transcribes(config) else Task.GENERATE)
    asked = owner.mapping("pooler-config").get("task") or convert
    if asked == "classify":
        return _classifier(config)
    if asked in ("auto", "none"):
        return own or Purpose(Task.EMBED)
    if task := _POOLER_TASKS.get(str(asked)):
        return Purpose(task)
    return Purpose(Task.EMBED, f"set up for the task {asked}")


def _of_architecture(config: Config) -> Purpose | None:
    """Return what an architecture is for, or None for one that generates unless it is converted."""
    table, name = data.load("tasks"), config.architecture
    if releases.is_generative(name) or _is(config, table["generate"]):
        return None
    for task in (Task.RERANK, Task.EMBED):
        if _is(config, table[task.value]):
            return Purpose(task)
    for what, patterns in table["unproved"].items():
        if _is(config, patterns):
            return Purpose(Task.EMBED, what)
    if name.endswith("ForSequenceClassification"):
        return _classifier(config)
    return Purpose(Task.EMBED) if name.endswith(("Model", "ForTextEncoding")) and "ChatModel" not in name else None


def _classifier(config: Config) -> Purpose:
    """Return a classifier's purpose.

    vLLM reranks with one of one label. Two tokens, for no and yes, are made into one.
    """
    whole = Config(config.whole, {**config.text, **config.whole})
    tokens = whole.items("classifier_from_token")
    is_two_way = whole.get("is_original_qwen3_reranker") or whole.get("method") == "from_2_way_softmax"
    labels = 1 if is_two_way else len(tokens) or whole.hint("num_labels") or len(whole.section("id2label")) or 2
    return Purpose(Task.RERANK, "" if labels == 1 else f"a classifier with {labels} labels")


def with_context(config: Config, purpose: Purpose, model: ModelPlan, owner: Flags) -> Config:
    """Return the config with the context that vLLM derives for a model that does not generate, and that it can hold."""
    if purpose.task is Task.GENERATE:
        return config
    limits, kind = model.limits or TokenLimits(), config.word("model_type")
    declared = min(filter(None, map(config.hint, _LENGTHS)), default=0)
    positions = config.word("position_embedding_type") or ("absolute" if kind in ("bert", *_ROBERTAS) else "")
    bounds = [limits.sentence or declared, config.hint("max_trained_positions")]
    if purpose.pools and positions == "absolute":
        # RoBERTa's positions start after its padding index. vLLM overlooks that, and a longer text would end it.
        offset = (config.hint("pad_token_id") or 1) + 1 if kind in _ROBERTAS and declared > 2 else 0
        bounds += [declared - offset, 0 if limits.sentence else limits.tokenizer]
    tokens = min((bound for bound in bounds if bound > 0), default=0 if "max-model-len" in owner else _ASSUMED_TOKENS)
    unscaled: dict[str, Any] = {"rope_parameters": {}} if limits.sentence else {}
    return config.overlaid({"max_position_embeddings": tokens, **unscaled})


def knows_context(config: Config, purpose: Purpose, model: ModelPlan) -> bool:
    """Return whether the plan knows it. An old record lacks the limits, and a speech model's may be nested anywhere."""
    if purpose.task is Task.TRANSCRIBE:
        return is_whisper(config)
    return not purpose.pools or model.limits is not None


def has_no_cache(config: Config, purpose: Purpose) -> bool:
    return purpose.pools and is_encoder(config)


def findings(
    name: str, config: Config, purpose: Purpose, work: fit.Workload, variables: VariableNames
) -> Iterator[Finding]:
    if purpose.unproved:
        evidence = (
            f"{name} is {purpose.unproved}. Only models that generate, embed, rerank or transcribe can be proved and "
            "watched, so its first start would fail."
        )
        fix = "Choose another model. If this one is of those kinds, say so with --runner or --convert in "
        fix += f"{variables['args']}."
        yield Finding("model-task-unsupported", "error", evidence, fix)
    is_encoder = has_no_cache(config, purpose)
    if work.stages > 1 and (is_whisper(config) or (is_encoder and is_bert(config))):
        evidence = f"vLLM cannot split {name} into the {work.stages} pipeline stages that these nodes would take."
        fix = f"Set {variables['hosts']} to one node, or to a number of nodes that is a valid tensor-parallel size."
        yield Finding("pipeline-too-long", "error", evidence, fix)
    if is_encoder and work.options.kv_dtype.startswith(("fp8", "nvfp4")):
        evidence = f"{name} is an encoder and has no KV cache. vLLM fails on it with one of {work.options.kv_dtype}."
        yield Finding("flag-refused", "error", evidence, "Leave the KV cache's type at auto.")


def of_release(name: str, purpose: Purpose, release: ReleaseSpec, version: str) -> Iterator[Finding]:
    """Yield a warning if a release cannot read sound. torchcodec still can, with an FFmpeg that suits it."""
    is_locked = bool(catalog.lock(version)) and not release_inputs.compiles(release)
    held = {*(AUDIO if is_locked else ()), *map(versions.package_name, release.packages)}
    if purpose.task is Task.TRANSCRIBE and not {"av", "soundfile"} <= held - set(release.exclude):
        evidence = f"This release lacks the libraries that read sound, so {name} will probably refuse every recording."
        fix = "Add av and soundfile to vllm_build_packages, and keep them out of vllm_build_exclude."
        yield Finding("audio-libraries-missing", "warning", evidence, fix)
