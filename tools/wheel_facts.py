"""Reads from a vLLM wheel, without running it, what the planner must know of that version."""

from __future__ import annotations

import ast
import json
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import fatbin
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._build.catalog import GpuCode, Wheel

_REGISTRY = "model_executor/models/registry.py"
_GENERATIVE = ("_TEXT_GENERATION_MODELS", "_MULTIMODAL_MODELS", "_TRANSFORMERS_SUPPORTED_MODELS")
_OTHER = (
    "_EMBEDDING_MODELS",
    "_LATE_INTERACTION_MODELS",
    "_REWARD_MODELS",
    "_SEQUENCE_CLASSIFICATION_MODELS",
    "_TOKEN_CLASSIFICATION_MODELS",
)
_FRONT_END = "entrypoints/common/cli_args.py"


class Source:
    """Each reader fails where vLLM has moved a thing, so that a fact is never silently empty."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def nodes(self, path: str) -> Iterator[ast.AST]:
        if f"vllm/{path}" not in self._archive.namelist():
            raise _moved(path)
        return ast.walk(ast.parse(self._archive.read(f"vllm/{path}")))

    def value(self, path: str, name: str) -> ast.expr:
        for node in self.nodes(path):
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
                return node.value
            if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == name and node.value:
                return node.value
        raise _moved(f"{name} in {path}")

    def names(self, path: str, *tables: str) -> list[str]:
        """The keys of mappings, or the members of Literal types."""
        found: set[str] = set()
        for table in tables:
            node = self.value(path, table)
            items = node.keys if isinstance(node, ast.Dict) else ast.walk(node)
            found |= {str(item.value) for item in items if isinstance(item, ast.Constant)}
        return sorted(found)

    def members(self, path: str, *classes: str) -> list[str]:
        """The fields of dataclasses, or the members of enums."""
        bodies = {node.name: node.body for node in self.nodes(path) if isinstance(node, ast.ClassDef)}
        if absent := set(classes) - set(bodies):
            raise _moved(f"{min(absent)} in {path}")
        lines = [line for name in classes for line in bodies[name]]
        fields = [line.target for line in lines if isinstance(line, ast.AnnAssign)]
        return sorted(map(ast.unparse, fields + [line.targets[0] for line in lines if isinstance(line, ast.Assign)]))

    def options(self, path: str) -> Iterator[str]:
        for node in self.nodes(path):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".add_argument"):
                words = (str(word.value) for word in node.args if isinstance(word, ast.Constant))
                yield from (word.removeprefix("--") for word in words if word.startswith("--"))


def _moved(what: str) -> SparkError:
    return SparkError(f"This vLLM has no {what}. Find where it has gone, and correct tools/wheel_facts.py.")


def _gpu_code(archive: zipfile.ZipFile) -> list[GpuCode]:
    alike = Counter(
        (name.removeprefix("vllm/"), code.family, json.dumps([code.targets.machine_code, code.targets.ptx]))
        for name in archive.namelist()
        if name.endswith(".so")
        for code in fatbin.read(archive.read(name))
    )
    if not alike:
        raise _moved("GPU code")
    return [GpuCode(name, family, count, *json.loads(kind)) for (name, family, kind), count in sorted(alike.items())]


def read(path: Path, version: str, sha256: str) -> Wheel:
    with zipfile.ZipFile(path) as archive:
        source = Source(archive)
        generative = source.names(_REGISTRY, *_GENERATIVE)
        fields = source.members(_FRONT_END, "BaseFrontendArgs", "FrontendArgs")
        flags = {*source.options("engine/arg_utils.py"), *source.options(_FRONT_END), *fields}
        attention = [
            name.lower() for name in source.members("v1/attention/backends/registry.py", "AttentionBackendEnum")
        ]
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
        )
