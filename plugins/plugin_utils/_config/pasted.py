"""vllm_serve_args as an owner pastes it, taken apart into flags, variables and an environment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.errors import SparkError
from . import flags, readers
from .flags import SETTING, Flag, Flags

# vLLM's words for a variable's values. With one rank there is nothing to choose.
_SYNONYMS = {"spark_executor": {"mp": "native", "uni": "auto"}, "vllm_serve_host": {"localhost": "127.0.0.1"}}
_UNSET: tuple[object, ...] = (None, "", "auto", [])


@dataclass(frozen=True)
class Claim:
    """A variable's value, and the words that gave it."""

    variable: str
    value: Any
    words: str
    setting: str = SETTING


@dataclass
class Pasted:
    """What is left of it beside its `mistakes`, so that one plan can report them all."""

    args: Flags = field(default_factory=Flags)
    env: dict[str, str | None] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)
    mistakes: list[str] = field(default_factory=list)


def read(given: Any) -> Pasted:
    pasted = Pasted()
    try:
        found = flags.items_or_words(given)
        if isinstance(found, list) and (command := flags.serve_command(found, SETTING)):
            found = command.words
            pasted.claims += (
                [Claim("spark_model", command.model, f"the model {command.model}")] if command.model else []
            )
            pasted.env = readers.server_env(SETTING, command.env)
        typed = flags.from_words(found, "owner") if isinstance(found, list) else flags.parse(found, "owner")
    except SparkError as error:
        pasted.mistakes.append(error.message)
        return pasted
    kept = []
    for flag in typed.flags:
        try:
            if not _is_claimed(flag, pasted.claims):
                flags.check_json(flag, SETTING)
                kept.append(flag)
        except SparkError as error:
            pasted.mistakes.append(error.message)
    pasted.args = Flags(tuple(kept))
    return pasted


def _is_claimed(flag: Flag, claims: list[Claim]) -> bool:
    variables, reserved = flags.known()["variables"], flags.known()["reserved"]
    if not (name := flags.among(flag, [*variables, *reserved])):
        return False
    if name in reserved:
        short = "" if flag.name == name else f"--{flag.name}, which vLLM takes for "
        raise SparkError(f"{SETTING} has {short}--{name}, which this collection must control. {reserved[name]}")
    if not flag.words:
        return True
    variable, given = variables[name], values_of(flag)
    if not given or (given[1:] and variable != "vllm_serve_model_names"):
        raise SparkError(f"{SETTING} has {' '.join(flag.words)[:80]}, and --{name} takes one value.")
    value = given if variable == "vllm_serve_model_names" else _SYNONYMS.get(variable, {}).get(given[0], given[0])
    claims.append(Claim(variable, value, " ".join(flag.words)))
    return True


def values_of(flag: Flag) -> list[str]:
    return [] if flag.value is None else [flag.value, *flag.words[1 if "=" in flag.words[0] else 2 :]]


def settle(claims: list[Claim], own: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The values that variables take from flags, and where the two disagree. `own` has those that the owner set."""
    taken: dict[str, Any] = {}
    first: dict[str, Claim] = {}
    mistakes = []
    for claim in claims:
        name, said = claim.variable, f"{claim.setting} has {claim.words[:120]}"
        try:
            value = readers.read(name, claim.value)
        except SparkError as error:
            mistakes.append(f"{said}, which goes to {name}. {error.message}")
            continue
        if own.get(name) in _UNSET or (name, own[name]) == ("spark_model_revision", "main"):
            if taken.setdefault(name, value) != value:
                mistakes.append(f"Command lines have {first[name].words} and {claim.words}, and there is one {name}.")
            first.setdefault(name, claim)
        elif value not in _UNSET and _comparable(own[name]) != _comparable(value):
            mistakes.append(f"{name} is {getattr(own[name], 'name', own[name])}, but {said}. Keep one of them.")
    return taken, mistakes


def _comparable(value: Any) -> Any:
    """A command line names a model without its revision."""
    return getattr(value, "name", value)
