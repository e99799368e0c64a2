"""One command line from the release's flags, the model's family and its spec, and the split into ranks and stages."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from typing import Any, get_args

from ...module_utils._core.errors import SparkError
from .._cluster.models import ModelPlan
from .._cluster.release import ReleasePlan
from .._config import flags, speculation, values
from .._config.flags import Flags, Origin
from .._config.settings import ModelSpec
from .._knowledge import catalog
from .._knowledge.families import preset_flags
from .._sizing import config as configs
from .._sizing import fit
from .._sizing.config import Config
from . import backends, families

UTILIZATION = 0.8
_LONGEST_SHOWN = 300


def count(name: str, value: str) -> int:
    """A number as vLLM reads it: 1k is 1000, and 1K is 1024."""
    match = re.fullmatch(r"(\d{1,18})([KMGT]?)|(\d{1,9}(?:\.\d{1,9})?)([kmgt])", value.strip())
    if not match or not float(match[1] or match[3]):
        raise SparkError(f"{name} is {value[:40]!r}. vLLM needs a whole number above 0, such as 4096 or 4K.")
    return values.scaled(match[1] or match[3], match[2] or match[4] or "")


def number(given: Flags, flag: str, default: int = 0) -> int:
    value = given.value(flag)
    return default if value is None else count(f"--{flag} in {given.setting}", value)


# The flag of each of a spec's fields, and how vLLM reads that flag.
_FIELDS: dict[str, tuple[str, Callable[[str, str], Any]]] = {
    "tensor_parallel_size": ("tensor-parallel-size", values.integer),
    "pipeline_parallel_size": ("pipeline-parallel-size", values.integer),
    "max_model_len": ("max-model-len", count),
    "gpu_memory_utilization": ("gpu-memory-utilization", values.number),
    "kv_cache_dtype": ("kv-cache-dtype", values.text),
}


def from_owner(spec: ModelSpec) -> Flags:
    """Return a spec's fields and args as flags, over its recipe's. The two must not contradict each other."""
    typed, trusted = spec.args, spec.trust_remote_code
    # A null takes the flag away from every lower layer.
    chosen: dict[str, Any] = {} if trusted is None else {"trust-remote-code": trusted or None}
    contradictions = list(speculation.contradictions(spec))
    for name, (flag, read_flag) in _FIELDS.items():
        if (value := getattr(spec, name)) is None:
            continue
        chosen[flag], other = value, typed.value(flag)
        if flag in typed and (other is None or read_flag(f"--{flag} in {typed.setting}", other) != value):
            said = f"removes --{flag}" if other is None else f"has --{flag} {other}"
            contradictions.append(f"{spec.variables[name]} is {value}, but {typed.setting} {said}. Keep one of them.")
    if contradictions:
        raise SparkError("\n".join(contradictions))
    return spec.args_with_speculation.over(flags.parse(chosen, "owner")).amending(spec.imported.args)


def by_origin(given: Flags) -> Iterator[str]:
    for origin in get_args(Origin):
        if words := [word for flag in given.flags if flag.origin == origin for word in flag.words]:
            shown = shlex.join(word if len(word) <= _LONGEST_SHOWN else f"{word[:40]}..." for word in words)
            yield f"{'yours' if origin == 'owner' else origin:<8}{shown}"


def gives_logprobs(config: Config, given: Flags) -> bool:
    """Return whether the API has the model's own logprobs, token after token. A diffusion model fills in a canvas."""
    is_other_mode = any(re.search(r"(^|=)(raw_logits|processed_log(its|probs))$", word) for word in given.words())
    return not is_other_mode and not config.whole.get("canvas_length")


def config_of(model: ModelPlan, owner: Flags) -> Config:
    config = configs.read(flags.merged(model.config, owner.mapping("hf-overrides")))
    state_dtype = owner.value("mamba-ssm-cache-dtype")
    return config.overlaid({"mamba_ssm_cache_dtype": state_dtype}) if state_dtype not in (None, "auto") else config


def with_defaults(owner: Flags, release: ReleasePlan, model: ModelPlan, config: Config) -> Flags:
    proven = backends.defaults(release.flags, release.vision_flags, config, owner)
    family = families.of(model, config, owner, release.vllm_version)
    of_model = {**preset_flags(model.id), **(family.flags if family else {})}
    # A flag keeps the place that its lowest layer gave it, since another order would restart a server.
    usual: dict[str, Flags] = {}
    layers: dict[Origin, dict[str, Any]] = {
        "plan": {"gpu-memory-utilization": UTILIZATION},
        "release": proven,
        "family": of_model,
    }
    for origin, layer in layers.items():
        usual.update({name: flags.parse({name: value}, origin) for name, value in layer.items()})
    given = owner.over(Flags(tuple(flag for one in usual.values() for flag in one.flags)))
    # Older releases may refuse a draft's attention_backend.
    backend = proven.get("attention-backend", "") if catalog.nearest(release.vllm_version) else ""
    return speculation.completed(given, model.draft_path, backend)


SPLIT_FLAGS = ("tensor-parallel-size", "pipeline-parallel-size", "data-parallel-size")


def split_variables(given: Flags) -> str:
    return f"{given.variables['tensor_parallel_size']} and {given.variables['pipeline_parallel_size']}"


def for_nodes(given: Flags, nodes: int) -> Flags:
    """Without a recipe's split, if that is for another number of nodes."""
    of_recipe = [flag for flag in SPLIT_FLAGS if given.origin(flag) == "recipe"]
    return given if math.prod(number(given, flag, 1) for flag in SPLIT_FLAGS) == nodes else given.without(of_recipe)


def valid_sizes(config: Config, given: Flags, up_to: int) -> list[int]:
    """Empty for a model that does not say how many heads it has."""
    try:
        return fit.tensor_sizes(config, up_to, given.switch("enable-expert-parallel"))
    except SparkError:
        return []


def automatic_split(nodes: int, valid: Collection[int]) -> tuple[int, int]:
    ranks = max((size for size in valid if nodes % size == 0), default=nodes)
    return ranks, nodes // ranks


def choose_split(given: Flags, nodes: int, valid: Collection[int]) -> tuple[int, int]:
    """The tensor and pipeline sizes. The owner's own are kept, valid for the model or not."""
    ranks, stages = number(given, "tensor-parallel-size"), number(given, "pipeline-parallel-size")
    replicas = number(given, "data-parallel-size", 1)
    each = max(nodes // replicas, 1)
    if not ranks and not stages:
        ranks, stages = automatic_split(each, valid)
    ranks = ranks or max(each // stages, 1)
    stages = stages or max(each // ranks, 1)
    if ranks * stages * replicas != nodes:
        copies = f" x data parallel {replicas}" if replicas > 1 else ""
        raise SparkError(
            f"Tensor parallel {ranks} x pipeline {stages}{copies} makes {ranks * stages * replicas} ranks, but it "
            f"is to run on {nodes} {'node' if nodes == 1 else 'nodes'} with one GPU each. "
            f"Change {given.variables['hosts']}, or leave {split_variables(given)} at auto."
        )
    return ranks, stages
