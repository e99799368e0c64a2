"""Whether vLLM is sure to refuse a model unless it may run the model's own code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache

from ...module_utils._core import versions
from ...module_utils._core.errors import Finding
from .._cluster import release_inputs
from .._cluster.models import ModelPlan
from .._config.flags import Flags
from .._config.settings import ReleaseSpec
from .._core.resources import load_yaml
from .._knowledge import data
from .._sizing.config import Config

PATH = data.FOLDER / "remote_code.yml"
# With one of these, vLLM reads other files than those that the plan has seen, or reads them in another way.
_OTHER_CONFIG = ("config-format", "hf-config-path")
_OTHER_TOKENIZER = ("skip-tokenizer-init", "tokenizer", "tokenizer-mode")


@cache
def known() -> dict[str, dict[str, set[str]]]:
    """Return, by locked release, what it loads with no code from the model."""
    releases = load_yaml(PATH).items()
    return {version: {kind: set(names.split()) for kind, names in facts.items()} for version, facts in releases}


def findings(model: ModelPlan, config: Config, given: Flags, release: ReleaseSpec, version: str) -> Iterator[Finding]:
    """Yield an error if the whole command line, `given`, lacks trust that is needed.

    Only a release as it is locked is judged.
    """
    if given.switch("trust-remote-code") or version not in known() or not _is_as_locked(release):
        return
    if part := _remote_part(model, config, given, known()[version]):
        evidence = (
            f"{model.id} brings its own code for {part}, which neither vLLM {version} nor its transformers knows. "
            "vLLM refuses to start unless it may run that code."
        )
        fix = f"If you trust the model's publisher, set {given.variables['trust_remote_code']}=true."
        yield Finding("remote-code-needed", "error", evidence, fix)


def _is_as_locked(release: ReleaseSpec) -> bool:
    """Return whether it has neither another transformers nor an owner's plugin, which may know more models."""
    overridden = map(versions.package_name, release.overrides)
    added = release.packages or release.requirements
    return not release_inputs.compiles(release) and not added and "transformers" not in overridden


def _remote_part(model: ModelPlan, config: Config, given: Flags, local: Mapping[str, set[str]]) -> str:
    kind, code = config.whole.get("model_type"), model.config.get("auto_map")
    if not isinstance(kind, str) or any(flag in given for flag in _OTHER_CONFIG):
        return ""
    if isinstance(code, Mapping) and "AutoConfig" in code and kind not in local["model_types"]:
        return f"the model type {kind[:60]}"
    name = model.tokenizer.remote_class if model.tokenizer else ""
    is_local = kind in local["types_with_tokenizer"] or name.removesuffix("Fast") in local["tokenizer_classes"]
    return "" if not name or is_local or any(flag in given for flag in _OTHER_TOKENIZER) else f"the tokenizer {name}"
