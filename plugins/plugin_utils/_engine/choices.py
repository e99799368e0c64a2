"""One command line from the release's flags, the model's preset, the settings and vllm_serve_args, in rising order."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ...module_utils._core.errors import SparkError
from .._build import catalog
from .._build.plan import ReleasePlan
from .._core import values
from .._core.settings import Settings
from .._models.plan import ModelPlan
from .._sizing import config as configs
from .._sizing.cache import KV_DTYPES
from .._sizing.config import Config
from . import backends, flags, presets, speculation
from .flags import SETTING, Flags

UTILIZATION = 0.8


def count(name: str, value: str) -> int:
    """A number as vLLM reads it: 1k is 1000, and 1K is 1024."""
    match = re.fullmatch(r"(\d{1,18})([KMGT]?)|(\d{1,9}(?:\.\d{1,9})?)([kmgt])", value.strip())
    if not match or not float(match[1] or match[3]):
        raise SparkError(f"{name} is {value[:40]!r}. vLLM needs a whole number above 0, such as 4096 or 4K.")
    if match[1]:
        return int(int(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
    return int(float(match[3]) * 1000 ** " kmgt".index(match[4]))


def number(given: Flags, flag: str, default: int = 0) -> int:
    value = given.value(flag)
    return default if value is None else count(f"--{flag} in {SETTING}", value)


def _size(name: str, value: Any) -> int:
    return values.integer(name, value, 1, 1024)


def _kv_dtype(name: str, value: Any) -> str:
    dtype = values.text(name, value).lower()
    if dtype not in KV_DTYPES:
        raise SparkError(
            f"{name} is {dtype[:40]!r}. It must be a type such as fp8: one of {', '.join(KV_DTYPES)}. "
            f"Others can go in {SETTING}, and are then not sized."
        )
    return dtype


# Each setting's flag, how the setting is read, and how vLLM reads the flag.
_SETTINGS: dict[str, tuple[str, Callable[[str, Any], Any], Callable[[str, str], Any]]] = {
    "spark_tensor_parallel_size": ("tensor-parallel-size", _size, _size),
    "spark_pipeline_parallel_size": ("pipeline-parallel-size", _size, _size),
    "spark_max_model_len": ("max-model-len", values.tokens, count),
    "spark_gpu_memory_utilization": ("gpu-memory-utilization", values.fraction, values.number),
    "spark_kv_cache_dtype": ("kv-cache-dtype", _kv_dtype, values.text),
}


def from_owner(settings: Settings) -> Flags:
    """The settings and vllm_serve_args, which must not contradict each other."""
    typed = flags.parse(settings[SETTING])
    for flag, instead in flags.known()["reserved"].items():
        if flag in typed:
            raise SparkError(f"{SETTING} has --{flag}, which this collection must control. {instead}")
    chosen: dict[str, Any] = {"trust-remote-code": True} if settings["spark_trust_remote_code"] else {}
    for name, (flag, read, read_flag) in _SETTINGS.items():
        if str(settings[name]).strip().lower() in ("auto", ""):
            continue
        chosen[flag] = read(name, settings[name])
        other = typed.value(flag)
        if other is not None and read_flag(f"--{flag} in {SETTING}", other) != chosen[flag]:
            raise SparkError(f"{name} is {chosen[flag]}, but {SETTING} has --{flag} {other}. Keep one of them.")
    return typed.over(flags.parse(chosen))


def sees_images(config: Config, given: Flags) -> bool:
    limit = given.mapping("limit-mm-per-prompt").get("image")
    off = given.switch("language-model-only") or (limit.get("count") if isinstance(limit, dict) else limit) == 0
    return bool(config.section("vision_config")) and not off


def config_of(model: ModelPlan, owner: Flags) -> Config:
    config = configs.read(flags.merged(model.config, owner.mapping("hf-overrides")))
    state_dtype = owner.value("mamba-ssm-cache-dtype")
    return config.overlaid({"mamba_ssm_cache_dtype": state_dtype}) if state_dtype not in (None, "auto") else config


def with_defaults(owner: Flags, release: ReleasePlan, model: ModelPlan, config: Config) -> Flags:
    proven = backends.defaults(release.flags, release.vision_flags, config, owner)
    given = owner.over(flags.parse({"gpu-memory-utilization": UTILIZATION, **proven, **presets.flags(model.id)}))
    # Older releases may refuse a draft's attention_backend.
    backend = proven.get("attention-backend", "") if catalog.nearest(release.vllm_version) else ""
    return speculation.completed(given, model.draft_path, backend)
