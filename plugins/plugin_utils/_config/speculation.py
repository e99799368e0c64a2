"""Speculative decoding, which vLLM takes as one mapping or as a flag for each of three keys."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._core.errors import SparkError
from .._sizing.config import Config
from . import flags, values
from .flags import Flags
from .settings import ModelSpec

_MAPPING = "speculative-config"
_TOKENS = "num_speculative_tokens"
_KEYS = {"spec-method": "method", "spec-model": "model", "spec-tokens": _TOKENS}
_WITHOUT_WEIGHTS = ("ngram", "ngram_gpu", "suffix")
_RECOGNISED = ("eagle3", "eagle", "dflash", "dspark")
_DRAFTED_TOKENS = 3


def of(given: Flags) -> dict[str, Any]:
    """Empty without speculation."""
    found = {key.replace("-", "_"): value for key, value in given.mapping(_MAPPING).items()}
    for flag, key in _KEYS.items():
        if (value := given.value(flag)) is not None:
            if key in found:
                raise SparkError(
                    f"{given.setting} has --{flag}, and {key} in --{_MAPPING}. vLLM refuses both. Keep one."
                )
            found[key] = values.integer(f"--{flag} in {given.setting}", value, 1) if key == _TOKENS else value
    return found


def contradictions(spec: ModelSpec) -> Iterator[str]:
    """Yield those between a spec's speculation and its other fields that speak of it."""
    if not spec.speculation.flags:
        return
    asked, typed = of(spec.speculation), spec.args
    said = f"{spec.variables['speculation']} is {json.dumps(asked) if asked else 'off'}"
    if (named := [flag for flag in flags.SPECULATIVE if flag in typed]) and of(typed) != asked:
        yield f"{said}, but {typed.setting} {'has another' if of(typed) else 'removes'} --{named[0]}. Keep one of them."
    if spec.draft_model and not loads_weights(asked):
        yield f"{said}, which loads no draft, but {spec.variables['draft_model']} names one. Keep one of them."


def is_mtp(draft: Mapping[str, Any]) -> bool:
    return "mtp" in str(draft.get("method"))


def loads_weights(draft: Mapping[str, Any]) -> bool:
    return bool(draft) and draft.get("method") not in _WITHOUT_WEIGHTS


def has_layers(draft: Mapping[str, Any]) -> bool:
    return loads_weights(draft) and draft.get("method") != "medusa"


def method(draft: Mapping[str, Any], config: Config) -> str:
    """As vLLM takes it, from the draft's own config or name if none is given."""
    if draft.get("method") not in (None, "draft_model"):
        return str(draft["method"])
    whole = Config(config.whole, config.whole)
    signs = f"{whole.word('speculators_model_type')} {config.architecture} {draft.get('model')}".lower()
    return next((name for name in _RECOGNISED if name in signs), "draft_model")


def picks_own_attention(draft: Mapping[str, Any]) -> bool:
    """MTP takes the served model's back end. Other drafts would take FlashAttention 2."""
    return has_layers(draft) and not is_mtp(draft)


def completed(given: Flags, staged: str, backend: str) -> Flags:
    """With the folder of a staged draft, since vLLM runs offline, and with `backend` for a draft that names none."""
    draft = asked = of(given)
    if staged:
        draft = {**(draft or {_TOKENS: _DRAFTED_TOKENS}), "model": staged}
    if backend and picks_own_attention(draft):
        draft = {"attention_backend": backend, **draft}
    whole = flags.parse({_MAPPING: draft, **dict.fromkeys(_KEYS)}, given.origin(_MAPPING))
    return given if draft == asked else whole.over(given)
