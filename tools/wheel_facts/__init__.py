"""Reads from a vLLM wheel, without running it, what the planner must know of that version."""

from __future__ import annotations

import ast
import json
import zipfile
from collections import Counter
from pathlib import Path

from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import fatbin
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge.catalog import GpuCode, Wheel

from . import guarded, options
from .source import Source, moved

_REGISTRY = "model_executor/models/registry.py"
_GENERATIVE = ("_TEXT_GENERATION_MODELS", "_MULTIMODAL_MODELS", "_TRANSFORMERS_SUPPORTED_MODELS")
_OTHER = (
    "_EMBEDDING_MODELS",
    "_LATE_INTERACTION_MODELS",
    "_REWARD_MODELS",
    "_SEQUENCE_CLASSIFICATION_MODELS",
    "_TOKEN_CLASSIFICATION_MODELS",
)


def _gpu_code(archive: zipfile.ZipFile) -> list[GpuCode]:
    alike = Counter(
        (name.removeprefix("vllm/"), code.family, json.dumps([code.targets.machine_code, code.targets.ptx]))
        for name in archive.namelist()
        if name.endswith(".so")
        for code in fatbin.read(archive.read(name))
    )
    if not alike:
        raise moved("GPU code")
    return [GpuCode(name, family, count, *json.loads(kind)) for (name, family, kind), count in sorted(alike.items())]


def read(path: Path, version: str, sha256: str) -> Wheel:
    with zipfile.ZipFile(path) as archive:
        source = Source(archive)
        generative = source.names(_REGISTRY, *_GENERATIVE)
        fields = source.members(options.FRONT_END, "BaseFrontendArgs", "FrontendArgs")
        flags = {*source.options(options.ENGINE), *source.options(options.FRONT_END), *fields}
        attention = [
            name.lower() for name in source.members("v1/attention/backends/registry.py", "AttentionBackendEnum")
        ]
        known, config_fields = options.read(source)
        return Wheel(
            version=version,
            sha256=sha256,
            gpu_code=_gpu_code(archive),
            block_size=ast.literal_eval(source.value("config/cache.py", "DEFAULT_BLOCK_SIZE")),
            architectures=generative,
            other_architectures=sorted(set(source.names(_REGISTRY, *_OTHER)) - set(generative)),
            flags=sorted({flag.replace("_", "-") for flag in flags}),
            choices={
                "attention-backend": attention,
                "linear-backend": source.names("config/kernel.py", "LinearBackend"),
                "reasoning-parser": source.names("reasoning/__init__.py", "_REASONING_PARSERS_TO_REGISTER"),
                "tool-call-parser": source.names("tool_parsers/__init__.py", "_TOOL_PARSERS_TO_REGISTER"),
            },
            options=known,
            variables=[name for name in source.names("envs.py", "environment_variables") if name.startswith("VLLM_")],
            guarded=guarded.read(source, known, config_fields),
        )
