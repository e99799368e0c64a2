"""The models to serve: each entry of spark_models, and the flat settings as the entry `default`."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from ...module_utils._core.digest import digest
from ...module_utils._core.errors import SparkError
from ...module_utils._models.model import Source
from ...module_utils._schema.deployment import DEFAULT
from .._core import resources
from . import pasted, readers, values
from .flags import SPECULATIVE, Flags
from .pasted import Claim

SETTING = "spark_models"
MOST_DEPLOYMENTS = 64
_LONGEST_NAME = 13  # a deployment's 16, less a replica's number
_OF_A_MODEL = (
    *("model", "recipe", "hosts", "max_model_len", "gpu_memory_utilization", "tensor_parallel_size"),
    *("pipeline_parallel_size", "kv_cache_dtype", "speculation", "executor", "trust_remote_code", "ignore_fit"),
)
# Each field of an entry, with the variable that gives it for `default`.
FLAT = {
    **{name: f"spark_{name}" for name in _OF_A_MODEL},
    "revision": "spark_model_revision",
    "names": "vllm_serve_model_names",
    "args": "vllm_serve_args",
    "draft_model": "model_sync_draft_model",
}
_FIELDS = (*FLAT, "env", "replicas")
_FLAT_NAME = re.compile(rf"\b({'|'.join(FLAT.values())})\b")


@dataclass(frozen=True)
class Imported:
    """What an entry takes from its recipe. `replaced` and `left_out` have a reason for each thing that it does not."""

    label: str = ""
    args: Flags = field(default_factory=Flags)
    env: dict[str, str] = field(default_factory=dict)
    most_nodes: int = 0
    taken: list[str] = field(default_factory=list)  # besides flags and variables
    replaced: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    lacks: list[str] = field(default_factory=list)
    missing_template: str = ""
    model: str = ""  # the recipe's own, if the entry serves another
    architecture: list[str] = field(default_factory=list)  # of that model, if the Hub has told
    fetched: dict[str, str] = field(default_factory=dict)  # a digest of each part that comes from an address


@dataclass(frozen=True)
class Entry:
    """`name` is its first deployment's. `key` is the owner's name for it, if they gave one.

    Until its recipe has been read, `model` may have no name.
    """

    name: str
    key: str
    model: Source
    recipe: str
    revision: str
    hosts: list[str]
    names: list[str]
    args: Flags
    draft_model: Source | None
    max_model_len: int | None
    gpu_memory_utilization: float | None
    tensor_parallel_size: int | None
    pipeline_parallel_size: int | None
    kv_cache_dtype: str | None
    speculation: Flags
    executor: str
    trust_remote_code: bool | None
    ignore_fit: bool
    env: dict[str, str | None] = field(default_factory=dict)
    replicas: int = 1
    imported: Imported = field(default_factory=Imported)

    @property
    def deployments(self) -> list[str]:
        """The first has no number, so that adding a replica leaves it running."""
        return [self.name, *(f"{self.name}-{number}" for number in range(2, self.replicas + 1))]

    @property
    def all_args(self) -> Flags:
        """The owner's, over the recipe's."""
        return with_speculation(self.args, self.speculation).amending(self.imported.args)

    def reworded(self, text: str) -> str:
        """A message about the flat settings, as it holds for this entry."""
        for flag in self.imported.args.flags:
            if flag.name not in self.args:
                text = text.replace(f"emove --{flag.name} from", f"emove the recipe's flag with {flag.name}: null in")
        return text if self.name == DEFAULT else _reworded(text, self.key or self.name)


def with_speculation(args: Flags, speculation: Flags) -> Flags:
    """Where both speak of it they must agree, which the engine's plan checks."""
    return args if any(flag.words for flag in args.flags if flag.name in SPECULATIVE) else args.over(speculation)


def _reworded(text: str, label: str) -> str:
    fields = {flat: name for name, flat in FLAT.items()}
    return _FLAT_NAME.sub(lambda match: f"{SETTING}.{label}.{fields[match[1]]}", text)


def deployment_name(text: str) -> str:
    """One that can stand in a unit's name."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-_")
    return plain if 0 < len(plain) <= _LONGEST_NAME else f"{plain[:8].rstrip('-_') or 'model'}-{digest(text)[:4]}"


def read(value: Any) -> tuple[list[Entry], list[Claim], list[str]]:
    """The entries, what their command lines say of the gateway's address, and the mistakes in those lines.

    Raises with the other mistakes of all entries.
    """
    if isinstance(value, dict) or str(value).lstrip().startswith("{"):
        given = [(str(key).strip(), item) for key, item in values.mapping(SETTING, value).items()]
    else:
        given = [("", item) for item in values.items(SETTING, value)]
    _refuse_too_many(len(given))
    found, claims, in_lines, mistakes = [], [], [], []
    for key, item in given:
        fields = item if isinstance(item, dict) else {"model": item}
        line = pasted.read(fields.get("args") or {})
        where = f"{SETTING}.{_label(key, fields)}.args"
        claims += [replace(claim, setting=where) for claim in line.claims if claim.variable not in FLAT.values()]
        try:
            found.append(_entry(key, fields, line))
        except SparkError as error:
            mistakes.append(error.message)
        in_lines += [_reworded(mistake, _label(key, fields)) for mistake in line.mistakes]
    if mistakes:
        raise SparkError("\n".join(mistakes + in_lines))
    _refuse_too_many(sum(entry.replicas for entry in found))
    _refuse_twins(found)
    return found, claims, in_lines


def _refuse_too_many(count: int) -> None:
    if count > MOST_DEPLOYMENTS:
        raise SparkError(f"{SETTING} comes to {count} deployments, and the limit is {MOST_DEPLOYMENTS}.")


def _refuse_twins(found: list[Entry]) -> None:
    owners = {DEFAULT: "spark_model"}
    for entry in found:
        label = entry.key or entry.model.name or entry.recipe
        for name in entry.deployments:
            if name in owners:
                raise SparkError(
                    f"{label} in {SETTING} and {owners[name]} would both be the deployment {name}. "
                    "Give each a name of its own, or set replicas for copies of one model."
                )
            owners[name] = label


def _label(key: str, given: dict[Any, Any]) -> str:
    return key or str(given.get("model") or given.get("recipe") or "An entry")[:80]


def _entry(key: str, given: dict[Any, Any], line: pasted.Pasted) -> Entry:
    label = _label(key, given)
    if key.startswith("-") or not key.isprintable() or len(key) > 200:
        raise SparkError(f"{SETTING} has the name {key[:60]!r}. Use up to 200 printable characters, and no - first.")
    for name in map(str, given):
        if name not in _FIELDS:
            near = difflib.get_close_matches(name.removeprefix("spark_").removeprefix("vllm_serve_"), _FIELDS, 1)
            fix = f"Did you mean {near[0]}?" if near else f"An entry takes {', '.join(_FIELDS)}."
            raise SparkError(f"{label} in {SETTING} has the field {name[:60]!r}. {fix}")
    own = {name: value for name, value in given.items() if value is not None and name != "args"}
    try:
        found = {
            flat: readers.read(flat, own.get(name, resources.options()[flat]["default"])) for name, flat in FLAT.items()
        }
    except SparkError as error:
        raise SparkError(_reworded(error.message, label)) from None
    taken, disagreements = pasted.settle([claim for claim in line.claims if claim.variable in found], found)
    line.mistakes += disagreements
    found.update(taken, vllm_serve_args=line.args)
    model = found["spark_model"] = found["spark_model"] or Source("")
    if not (model.name or found["spark_recipe"]):
        raise SparkError(f"{key or 'An entry'} in {SETTING} names no model. Add one, as in model: Qwen/Qwen3-8B.")
    return Entry(
        name=deployment_name(key or model.name.rpartition("/")[2] or PurePosixPath(found["spark_recipe"]).stem),
        key=key,
        env={**line.env, **readers.server_env(f"{SETTING}.{label}.env", own.get("env", {}))},
        replicas=values.integer(f"{SETTING}.{label}.replicas", own.get("replicas", 1), 1, MOST_DEPLOYMENTS),
        **{name: found[flat] for name, flat in FLAT.items()},
    )
