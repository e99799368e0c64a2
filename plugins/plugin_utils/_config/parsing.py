"""Reads one host's variables into their types, once, and reports every one that cannot be read."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._core.errors import SparkError
from .._core import resources
from . import model_specs, settings, values
from .fingerprints import short_digest
from .model_specs import FLAT, TRUST
from .settings import RULES, ClusterSettings, Credentials, HostSettings, ModelSpec, Problem, ReleaseSpec, Settings
from .values import LISTED, VariableNames

# Under [all:vars], Ansible takes a comment for part of the value. One with quotes or braces may be inside JSON.
_COMMENT = re.compile(r"\s+[#;]\s[^\"{}\[\]\n]*$")
# Ansible leaves the outer quotes on a value that has the same kind inside: a mapping, a list, or flags with JSON.
_QUOTED = re.compile(r"""\s*(["'])(\{.*\}|\[.*\]|(?:--[\w.-]+[ =]|vllm ).*'\{".*)\1(?:\s+[#;].*)?\s*""")
_SECRETS = ("model_sync_hf_token", "vllm_serve_api_key")
_ARGS = FLAT["args"]


def parse(given: Mapping[str, Any]) -> Settings:
    return parse_all(given)[0]


def parse_all(
    given: Mapping[str, Any], unset: Collection[str] = (), *, is_complete: bool = True
) -> tuple[Settings, Credentials]:
    """Return the settings and the secrets. `unset` names those in `given` that have only their role's default.

    `is_complete` is false where `given` may lack a model that is served, as a follower's variables may.
    """
    given = {name: value if name in _SECRETS else _unquoted(value) for name, value in given.items()}
    own, unusual, problems = _read_each(given)
    found = {name: own[name] if name in own else settings.default(name) for name in RULES}
    own = {name: value for name, value in own.items() if name not in unset}
    release = ReleaseSpec(**_fields(ReleaseSpec, found))

    line = model_specs.read_line({} if given.get(_ARGS) is None else given[_ARGS], VariableNames())
    listed, of_entries, mistakes = _read_entries(given.get(LISTED), release)
    taken, disagreements = model_specs.settle(line.assignments + of_entries, own, VariableNames())
    problems += [*mistakes, *(Problem(_ARGS, said, "engine") for said in line.mistakes + disagreements)]
    found.update(taken)
    flat = model_specs.from_flat(found, line, release)
    may_have_default = flat or line.mistakes or {FLAT["model"], FLAT["recipe"]} & set(unusual)
    if is_complete and listed and not may_have_default:
        problems += [Problem(*one, "engine") for one in model_specs.unreached(own, line, listed[0])]

    credentials = Credentials(**_fields(Credentials, found))
    found["vllm_serve_tls"] = credentials.vllm_serve_tls.mode
    if credentials.vllm_serve_api_key and found["vllm_serve_rotate_key"]:
        said = "vllm_serve_api_key and vllm_serve_rotate_key are both set. To rotate a given key, change it."
        problems.append(Problem("vllm_serve_api_key", said, "serve"))
    models, is_forbidden = [*flat, *listed], found[TRUST] is False
    for spec in models:
        defiant = model_specs.against_distrust(spec, is_forbidden)
        problems += [Problem(spec.variables.outermost("args"), said, "engine") for said in defiant]
    cluster = ClusterSettings(
        **_fields(ClusterSettings, found),
        models=[replace(spec, trust_remote_code=False) for spec in models] if is_forbidden else models,
        release=release,
        executor=found[FLAT["executor"]],
        forbids_remote_code=is_forbidden,
        problems=problems,
    )
    digests = {name: short_digest(value) for name, value in unusual.items()}
    return Settings(cluster, HostSettings(**_fields(HostSettings, found)), digests), credentials


def _read_each(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any], list[Problem]]:
    """Return the values that can be read, all that are not their default, and a problem for each bad one.

    The two variables that hold command lines are left to the caller.
    """
    own, unusual, problems = {}, {}, []
    for name, option in resources.options().items():
        if (value := given.get(name)) is None:
            continue
        if name in (LISTED, _ARGS):
            unusual.update({name: values.plain(value)} if value else {})
            continue
        try:
            own[name] = settings.read(name, value if option.get("no_log") else _uncommented(value))
            unusual.update({} if own[name] == settings.default(name) else {name: own[name]})
        except SparkError as error:
            unusual[name] = values.plain(value)
            problems.append(Problem(name, error.message, RULES[name].part))
    return own, unusual, problems


def _read_entries(
    given: Any, release: ReleaseSpec
) -> tuple[list[ModelSpec], list[model_specs.Assignment], list[Problem]]:
    try:
        specs, assignments, mistakes = model_specs.from_entries({} if given is None else _uncommented(given), release)
    except SparkError as error:
        return [], [], [Problem(LISTED, error.message, "model")]
    return specs, assignments, [Problem(LISTED, mistake, "engine") for mistake in mistakes]


def _fields(kind: type, found: Mapping[str, Any]) -> dict[str, Any]:
    return {name: found[variable] for name, variable in settings.variables_of(kind).items()}


def unfilled(name: str, value: Any, why: str) -> Problem:
    """Return the problem of a variable that Ansible could not template."""
    said = f"Ansible cannot fill in the template or vault in {name}."
    if not resources.options()[name].get("no_log"):
        is_json = re.search(r'\{\{\s*\\?"', str(value))
        said += " Its JSON has doubled braces, which only a recipe's file needs. Make them single." if is_json else ""
        said += f"\n{why.rstrip('.')}."
    return Problem(name, said, "")


def _unquoted(value: Any) -> Any:
    return match[2] if isinstance(value, str) and (match := _QUOTED.fullmatch(value)) else value


def _uncommented(value: Any) -> Any:
    return _COMMENT.sub("", value) if isinstance(value, str) else value
