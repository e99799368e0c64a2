"""Reads each model's spec: from the flat variables as `default`, and from the entries of spark_models."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from ...module_utils._core.errors import SparkError
from ...module_utils._core.records import digest
from ...module_utils._schema.deployment import DEFAULT
from .._knowledge import data
from . import flags, readers, settings, values
from .flags import Flag, Flags
from .settings import ModelSpec, ReleaseSpec
from .values import LISTED, VariableNames

MOST_DEPLOYMENTS = 64
FLAT = settings.variables_of(ModelSpec)
TRUST = FLAT["trust_remote_code"]
_FIELDS = (*FLAT, "env", "replicas")
_LONGEST_NAME = 13  # a deployment's 16, less a replica's number
# vLLM's words for a variable's values. With one rank there is nothing to choose.
_SYNONYMS = {"spark_executor": {"mp": "native", "uni": "auto"}, "vllm_serve_host": {"localhost": "127.0.0.1"}}
_UNSET: tuple[object, ...] = (None, "", "auto", [], readers.NO_MODEL)


@dataclass(frozen=True)
class Assignment:
    """The value that some `words` of the command line in `setting` give to a flat variable."""

    variable: str
    value: Any
    words: str
    setting: str


@dataclass
class PastedLine:
    """A model's args, taken apart. The rest is kept beside its `mistakes`, so that one plan can report them all."""

    args: Flags
    env: dict[str, str | None] = field(default_factory=dict)
    assignments: list[Assignment] = field(default_factory=list)
    mistakes: list[str] = field(default_factory=list)


def read_line(given: Any, variables: VariableNames) -> PastedLine:
    """Return the flags, the environment and the other variables' values in args, which may be a whole command."""
    line, setting = PastedLine(Flags(variables=variables)), variables["args"]
    try:
        found = flags.items_or_words(given, setting)
        if isinstance(found, list) and (command := flags.serve_command(found, setting)):
            found = command.words
            if command.model:
                line.assignments.append(Assignment(FLAT["model"], command.model, f"the model {command.model}", setting))
            line.env = readers.server_env(setting, command.env)
        is_words = isinstance(found, list)
        typed = flags.from_words(list(found), "owner", setting) if is_words else flags.parse(found, "owner", setting)
    except SparkError as error:
        line.mistakes.append(error.message)
        return line
    kept = []
    for flag in typed.flags:
        try:
            if not _is_assignment(flag, setting, line.assignments):
                flags.check_json(flag, setting)
                kept.append(flag)
        except SparkError as error:
            line.mistakes.append(error.message)
    line.args = Flags(tuple(kept), variables)
    return line


def _is_assignment(flag: Flag, setting: str, assignments: list[Assignment]) -> bool:
    """Return whether a flag stands for a variable, and add its value to `assignments`."""
    variables, reserved = data.load("flags")["variables"], data.load("flags")["reserved"]
    if not (name := flags.among(flag, [*variables, *reserved])):
        return False
    if name in reserved:
        short = "" if flag.name == name else f"--{flag.name}, which vLLM takes for "
        raise SparkError(f"{setting} has {short}--{name}, which this collection must control. {reserved[name]}")
    if not flag.words:
        return True
    variable, given = variables[name], flag.values
    if not given or (given[1:] and variable != FLAT["names"]):
        raise SparkError(f"{setting} has {' '.join(flag.words)[:80]}, and --{name} takes one value.")
    value = given if variable == FLAT["names"] else _SYNONYMS.get(variable, {}).get(given[0], given[0])
    assignments.append(Assignment(variable, value, " ".join(flag.words), setting))
    return True


def settle(
    assignments: list[Assignment], own: Mapping[str, Any], variables: VariableNames
) -> tuple[dict[str, Any], list[str]]:
    """Return the values that variables take from flags, and where the two disagree. `own` has the owner's values."""
    written_as = {flat: variables[name] for name, flat in FLAT.items()}
    taken: dict[str, Any] = {}
    first: dict[str, Assignment] = {}
    mistakes = []
    for one in assignments:
        flat, said = one.variable, f"{one.setting} has {one.words[:120]}"
        name = written_as.get(flat, flat)
        try:
            value = settings.read(flat, one.value, name)
        except SparkError as error:
            mistakes.append(f"{said}, which goes to {name}. {error.message}")
            continue
        if own.get(flat) in _UNSET or (flat, own[flat]) == (FLAT["revision"], "main"):
            if taken.setdefault(flat, value) != value:
                mistakes.append(f"Command lines have {first[flat].words} and {one.words}, and there is one {name}.")
            first.setdefault(flat, one)
        elif value not in _UNSET and _comparable(own[flat]) != _comparable(value):
            mistakes.append(f"{name} is {_comparable(own[flat])}, but {said}. Keep one of them.")
    return taken, mistakes


def _comparable(value: Any) -> Any:
    """Return a model without its revision, as a command line names it, and any other value as it is."""
    return getattr(value, "name", value)


def from_flat(found: Mapping[str, Any], line: PastedLine, release: ReleaseSpec) -> list[ModelSpec]:
    """Return `default`, if the flat variables name a model or a recipe."""
    own: dict[str, Any] = {name: found[flat] for name, flat in FLAT.items()} | {"args": line.args}
    spec = ModelSpec(**own, name=DEFAULT, key="", variables=VariableNames(), release=release, env=line.env)
    return [spec] if spec.model.name or spec.recipe else []


def from_entries(value: Any, release: ReleaseSpec) -> tuple[list[ModelSpec], list[Assignment], list[str]]:
    """Return the specs in spark_models, what their command lines say of the gateway, and the mistakes in those lines.

    The other mistakes of all entries are raised together.
    """
    if isinstance(value, dict) or str(value).lstrip().startswith("{"):
        given = [(str(key).strip(), item) for key, item in values.mapping(LISTED, value).items()]
    else:
        given = [("", item) for item in values.items(LISTED, value)]
    _refuse_too_many(len(given))
    specs, assignments, in_lines, mistakes = [], [], [], []
    for key, item in given:
        fields = item if isinstance(item, dict) else {"model": item}
        variables = VariableNames(key or str(fields.get("model") or fields.get("recipe") or "An entry")[:80])
        line = read_line(fields.get("args") or {}, variables)
        assignments += [one for one in line.assignments if one.variable not in FLAT.values()]
        try:
            specs.append(_from_entry(key, fields, line, release))
        except SparkError as error:
            mistakes.append(error.message)
        in_lines += line.mistakes
    if mistakes:
        raise SparkError("\n".join(mistakes + in_lines))
    _refuse_too_many(sum(spec.replicas for spec in specs))
    _refuse_twins(specs)
    return specs, assignments, in_lines


def _from_entry(key: str, given: dict[Any, Any], line: PastedLine, release: ReleaseSpec) -> ModelSpec:
    written = line.args.variables
    if key.startswith("-") or not key.isprintable() or len(key) > 200:
        raise SparkError(f"{LISTED} has the name {key[:60]!r}. Use up to 200 printable characters, and no - first.")
    for name in map(str, given):
        if name not in _FIELDS:
            near = difflib.get_close_matches(name.removeprefix("spark_").removeprefix("vllm_serve_"), _FIELDS, 1)
            fix = f"Did you mean {near[0]}?" if near else f"An entry takes {', '.join(_FIELDS)}."
            raise SparkError(f"{written.entry} in {LISTED} has the field {name[:60]!r}. {fix}")
    typed = {name: value for name, value in given.items() if value is not None and name != "args"}
    found = {
        flat: settings.read(flat, typed[name], written[name]) if name in typed else settings.default(flat)
        for name, flat in FLAT.items()
    }
    taken, disagreements = settle([one for one in line.assignments if one.variable in found], found, written)
    line.mistakes += disagreements
    if not (specs := from_flat(found | taken, line, release)):
        raise SparkError(f"{key or 'An entry'} in {LISTED} names no model. Add one, as in model: Qwen/Qwen3-8B.")
    name = deployment_name(key or specs[0].model.name.rpartition("/")[2] or PurePosixPath(specs[0].recipe).stem)
    return replace(
        specs[0],
        name=name,
        key=key,
        variables=VariableNames(key or name),
        args=replace(line.args, variables=VariableNames(key or name)),
        env={**line.env, **readers.server_env(written["env"], typed.get("env", {}))},
        replicas=values.integer(written["replicas"], typed.get("replicas", 1), 1, MOST_DEPLOYMENTS),
    )


def deployment_name(text: str) -> str:
    """Return a form of this name that can stand in a unit's."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-_")
    return plain if 0 < len(plain) <= _LONGEST_NAME else f"{plain[:8].rstrip('-_') or 'model'}-{digest(text)[:4]}"


def _refuse_too_many(count: int) -> None:
    if count > MOST_DEPLOYMENTS:
        raise SparkError(f"{LISTED} comes to {count} deployments, and the limit is {MOST_DEPLOYMENTS}.")


def _refuse_twins(specs: list[ModelSpec]) -> None:
    owners = {DEFAULT: FLAT["model"]}
    for spec in specs:
        label = spec.key or spec.model.name or spec.recipe
        for name in spec.deployments:
            if name in owners:
                raise SparkError(
                    f"{label} in {LISTED} and {owners[name]} would both be the deployment {name}. "
                    "Give each a name of its own, or set replicas for copies of one model."
                )
            owners[name] = label


def unreached(own: Mapping[str, Any], line: PastedLine, first: ModelSpec) -> Iterator[tuple[str, str]]:
    """Yield each flat variable that is set although there is no `default`, with a message.

    `own` has the owner's values, `line` their vllm_serve_args, and `first` is an entry of spark_models.
    """
    harmless = {TRUST: False, FLAT["revision"]: "main"}
    for name, flat in FLAT.items():
        usual = settings.default(flat)
        if name == "args":
            is_set = bool(line.args.flags or line.env or any(one.variable in FLAT.values() for one in line.assignments))
        else:
            is_set = own.get(flat, usual) not in (usual, harmless.get(flat, usual))
        if is_set:
            said = f"{flat} reaches no model: it is only for spark_model, which is not set."
            fix = f"Give it as {name} in each entry of {LISTED} that needs it, such as {first.variables[name]}."
            yield flat, f"{said} {fix}"


def against_distrust(spec: ModelSpec, is_forbidden: bool) -> Iterator[str]:
    """Yield what would run a model's own code in spite of a `false`. `is_forbidden` is the flat variable's."""
    own = spec.variables["trust_remote_code"]
    if is_forbidden and spec.trust_remote_code:
        yield f"{TRUST} is false, but {own} is true. False holds for every model, so keep one of them."
    if (is_forbidden or spec.trust_remote_code is False) and (flag := _trusting_flag(spec.args)):
        yield f"{TRUST if is_forbidden else own} is false, but {spec.args.setting} has {flag}. Keep one of them."


def _trusting_flag(args: Flags) -> str:
    """Return the flag that turns remote code on, also as an argument that vLLM passes on to transformers, or ""."""
    for flag in (flag for flag in args.flags if flag.words):
        if flag.on and flags.among(flag, ["trust-remote-code"]):
            return "--trust-remote-code"
        if args.mapping(flag.name).get("trust_remote_code"):
            return f"trust_remote_code in --{flag.name}"
    return ""
