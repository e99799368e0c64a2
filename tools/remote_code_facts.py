"""Write down the model types and tokenizers that each locked release loads with no code from the model."""

from __future__ import annotations

import ast
import re
import tempfile
import textwrap
import zipfile
from pathlib import Path

import lock_release

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import wheelhouse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine import remote_code
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog

_PACKAGES = ("vllm", "transformers")
_AUTO = "transformers/models/auto"


def _table(archive: zipfile.ZipFile, path: str, name: str) -> dict[str, str]:
    """Return the keys that a file's statements put into a mapping or a set, each with the first text of its value."""
    found: dict[str, ast.AST] = {}
    for statement in ast.parse(archive.read(path)).body:
        if not re.match(rf"{name}\b", ast.unparse(statement)):
            continue
        for node in ast.walk(statement):
            pairs: list[tuple[ast.expr | None, ast.expr]] = []
            if isinstance(node, ast.keyword) and node.arg:
                found[node.arg] = node.value
            elif isinstance(node, ast.Dict):
                pairs = list(zip(node.keys, node.values, strict=True))
            elif isinstance(node, ast.Set):
                pairs = [(item, item) for item in node.elts]
            elif isinstance(node, ast.List):
                pairs = [(item.elts[0], item.elts[1]) for item in node.elts if isinstance(item, ast.Tuple)]
            found |= {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
    if not found:
        raise SparkError(f"{path} has no {name}. Find where it has gone, and correct tools/remote_code_facts.py.")
    return {
        key: next((str(node.value) for node in ast.walk(value) if isinstance(node, ast.Constant)), "")
        for key, value in found.items()
    }


def read(vllm: Path, transformers: Path) -> dict[str, set[str]]:
    with zipfile.ZipFile(transformers) as archive:
        configs = _table(archive, f"{_AUTO}/auto_mappings.py", "CONFIG_MAPPING_NAMES")
        configs |= _table(archive, f"{_AUTO}/configuration_auto.py", "CONFIG_MAPPING_NAMES")
        tokenized = {
            *_table(archive, f"{_AUTO}/tokenization_auto.py", "TOKENIZER_MAPPING_NAMES"),
            *_table(archive, f"{_AUTO}/tokenization_auto.py", "MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS"),
        }
        sources = (archive.read(name).decode() for name in archive.namelist() if "/tokenization_" in name)
        pattern = r"(?:^class |^|\")([A-Z]\w*(?:Tokenizer|Backend))(?:Fast)?(?:[(:\"]| = )"
        classes = {name for source in sources for name in re.findall(pattern, source, re.MULTILINE)}
    with zipfile.ZipFile(vllm) as archive:
        own = _table(archive, "vllm/transformers_utils/config.py", "_CONFIG_REGISTRY")
        registry = "vllm/tokenizers/registry.py"
        bypassed = {
            *_table(archive, registry, "_MODEL_TYPES_WITH_INCORRECT_TOKENIZER_CLASS"),
            *(mode for mode, module in _table(archive, registry, "_VLLM_TOKENIZERS").items() if module != "hf"),
        }
    # transformers finds a tokenizer by the name of the config's class, which several model types may share.
    served = {configs[kind] for kind in tokenized if kind in configs}
    shared = {kind for kind, name in (*configs.items(), *own.items()) if name in served}
    return {
        "model_types": {*configs, *own},
        "types_with_tokenizer": tokenized | shared | bypassed,
        "tokenizer_classes": classes,
    }


def write(releases: dict[str, dict[str, set[str]]]) -> None:
    lines = ["---", "# Written by tools/remote_code_facts.py."]
    for version, facts in releases.items():
        lines.append(f'"{version}":')
        for kind, names in facts.items():
            wrapped = textwrap.wrap(" ".join(sorted(names)), 116, break_on_hyphens=False)
            lines += [f"  {kind}: >-", *(f"    {line}" for line in wrapped)]
    remote_code.PATH.write_text("\n".join(lines) + "\n", encoding="utf-8")


def of_release(version: str) -> dict[str, set[str]]:
    with tempfile.TemporaryDirectory() as work:
        packages = lock_release.resolve(version, Path(work))
        fetched = (wheelhouse.fetch_all(packages[name].wheels[:1], Path(work, name), print) for name in _PACKAGES)
        return read(*(path for (path,) in fetched))


if __name__ == "__main__":
    write({wheel.version: of_release(wheel.version) for wheel in catalog.locked()})
