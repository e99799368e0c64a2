"""Which models' code the nodes must import from a release, and what it means if they cannot."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._core.findings import Finding
from ...module_utils._releases.probe_models import UNKNOWN
from ...module_utils._releases.recipe import ModelHints
from .._build.plan import ReleasePlan
from .._core.context import Context
from .._engine.verdicts import overrulable
from .._settings.settings import Settings
from .._sizing.config import Config


@dataclass(frozen=True)
class ModelCode:
    """`env` has the owner's variables for this model. Any may be what lets it import, such as PYTHONPATH."""

    name: str
    architecture: str
    hints: ModelHints
    env: dict[str, str]
    is_overruled: bool


def of(name: str, model: Config, draft: Config, settings: Settings) -> Iterator[ModelCode]:
    """Yield that of a model and of its draft, as far as they name an architecture."""
    env = {variable: value for variable, value in settings.vllm_serve_env.items() if value is not None}
    for config in (model, draft):
        if re.fullmatch(r"\w{1,200}", config.architecture, re.ASCII):
            model_type = Config(config.whole, config.whole).word("model_type")[:200]
            may_be_unknown = config is draft or "auto_map" in config.whole
            hints = ModelHints(model_type, may_be_unknown)
            yield ModelCode(name, config.architecture, hints, env, settings.spark_ignore_fit)


def unimported(ctx: Context, release: ReleasePlan, models: Sequence[ModelCode]) -> dict[str, list[ModelCode]]:
    """Return the models that are new to this release, for each node that has any."""
    found = {}
    for host, facts in ctx.facts.items():
        passed = facts.build.releases[release.id].imported if release.nodes[host] else []
        found[host] = [model for model in models if model.architecture not in passed]
    return {host: new for host, new in found.items() if new}


def by_env(models: Sequence[ModelCode]) -> list[list[ModelCode]]:
    """Return the models in groups that one process can import."""
    groups: dict[frozenset[tuple[str, str]], list[ModelCode]] = {}
    for model in models:
        groups.setdefault(frozenset(model.env.items()), []).append(model)
    return list(groups.values())


def findings(models: Sequence[ModelCode], errors: Mapping[str, str]) -> Iterator[Finding]:
    """Yield a finding for each model whose architecture has an error."""
    for model in models:
        if error := errors.get(model.architecture):
            yield overrulable(_finding(model, error), model.is_overruled)


def _finding(model: ModelCode, error: str) -> Finding:
    if error == UNKNOWN:
        evidence = f"{model.name} is a {model.architecture}, which neither this vLLM nor its transformers knows."
        return Finding(
            "model-arch-unknown", "error", evidence, "Take a newer vLLM, with vllm_build_ref=main if need be."
        )
    return Finding(
        "model-code-broken",
        "error",
        f"The release cannot import {model.architecture}, or its processor, for {model.name}: {error}",
        "Add a missing package to vllm_build_packages, and check vllm_build_exclude and vllm_build_overrides.",
    )
