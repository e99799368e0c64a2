"""The inventory as a whole: which hosts are the cluster, and variables that are misspelt or did not arrive whole."""

from __future__ import annotations

import codecs
import difflib
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ansible.parsing.splitter import split_args

from ...module_utils._core.errors import Finding, Severity, SparkError
from ...module_utils._core.files import decode_text
from ...module_utils._core.safe_text import redact
from .._core import resources
from .settings import Problem

MOST_NODES = 64
# The first name that the inventory has is taken, so an unrelated [workers] beside [followers] is left alone.
_LEADER = ("leader", "leaders")
_FOLLOWERS = ("followers", "follower", "workers", "worker")
_EXAMPLE = "For example:\n[leader]\nspark-01\n\n[followers]\nspark-02"

Groups = Mapping[str, Sequence[str]]


def _members(groups: Groups, names: Sequence[str]) -> list[str]:
    spelt = {group.lower(): group for group in groups}
    return next((list(map(str, groups[spelt[name]])) for name in names if name in spelt), [])


def hosts(groups: Groups) -> list[str]:
    """Return the cluster's hosts, the leader first."""
    return list(dict.fromkeys(_members(groups, _LEADER) + _members(groups, _FOLLOWERS)))


def _typo(groups: Groups, names: Sequence[str]) -> str:
    lowered = {group.lower(): group for group in groups}
    near = [] if set(names) & set(lowered) else difflib.get_close_matches(names[0], lowered, 1, 0.8)
    return f"The inventory has a group [{lowered[near[0]]}]. Did you mean [{names[0]}]?" if near else ""


def _unreadable(source: Path) -> str:
    if not source.exists():
        return f"The inventory {source} does not exist. Name yours with -i."
    start = source.read_bytes()[:3] if source.is_file() else b""
    if start.startswith(codecs.BOM_UTF8):
        return (
            f"{source} starts with a byte order mark, which Ansible takes for part of the first line. "
            "Save it as UTF-8 without one, enable the inventory plugin dgx_spark.vllm.bom_ini, "
            f"or run: sed -i '1s/^\\xEF\\xBB\\xBF//' {source}"
        )
    return ""


def check_encoding(sources: Iterable[str]) -> None:
    """Raise unless each inventory file is UTF-8. Ansible skips one in UTF-16, and garbles one in Windows-1252."""
    for source in map(Path, sources):
        is_program = not source.suffix and os.access(source, os.X_OK)
        if os.path.isfile(source) and os.access(source, os.R_OK) and not is_program:
            decode_text(source.read_bytes(), str(source))


def check(groups: Groups, sources: Sequence[str]) -> None:
    """Raise unless the inventory names one cluster beyond doubt."""
    check_encoding(sources)
    leaders, followers = _members(groups, _LEADER), _members(groups, _FOLLOWERS)
    if not leaders:
        causes = [*(_unreadable(Path(source)) for source in sources if "," not in source), _typo(groups, _LEADER)]
        unparsed = "" if groups.get("all") else "Ansible read no host from it: see its warnings above, and -i. "
        raise SparkError(next(filter(None, causes), f"The inventory has no host under [leader]. {unparsed}{_EXAMPLE}"))
    if len(leaders) > 1:
        raise SparkError(f"[leader] holds {', '.join(leaders[:8])}. Keep one there, and move the rest to [followers].")
    if leaders[0] in followers:
        raise SparkError(f"{leaders[0]} is both the leader and a follower. Remove it from [followers].")
    if typo := _typo(groups, _FOLLOWERS):
        raise SparkError(typo)
    if len(followers) >= MOST_NODES:
        raise SparkError(f"The inventory has {len(followers) + 1} nodes, and the limit is {MOST_NODES}.")


def misspelt(names: Iterable[str]) -> list[Finding]:
    known = resources.options()
    prefixes = ("spark_", *(f"{role}_" for role in resources.by_role() if role != "preflight"))
    findings = []
    for name in sorted(set(names) - set(known)):
        ours = name.lower().startswith(prefixes)
        if name.startswith(("ansible_", "_")):
            continue
        near = difflib.get_close_matches(name.lower(), known, 1, 0.8 if ours else 0.9)
        if ours:
            tail = name.lower().removeprefix(next(prefix for prefix in prefixes if name.lower().startswith(prefix)))
            near = [f"{prefix}{tail}" for prefix in prefixes if f"{prefix}{tail}" in known] or near
        if near or ours:
            severity: Severity = "error" if near else "warning"
            fix = f"Did you mean {' or '.join(near)}?" if near else "Remove it, or find its name in docs/variables.md."
            findings.append(Finding("setting-unknown", severity, f"{name} is not a variable of this collection.", fix))
    return findings


_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
_NEEDS_NO_ESCAPE = re.compile(r"[\w ,./:=@%+~<>*{}\[\]-]*")


def cut_off(options: Iterable[str]) -> Iterator[Problem]:
    """Yield a problem for each of our variables whose value did not arrive whole. `options` has the text of each -e."""
    for option in options:
        if option.startswith(("@", "{", "[")):  # a file, or YAML
            continue
        for first, *rest in _assignments(option):
            name, equals, kept = first.partition("=")
            name = name.removesuffix(":")
            if name in resources.options() and (rest or not equals):
                whole = " ".join([kept, *rest]).strip()
                yield _problem(name, whole if equals else whole.removeprefix("=").strip())


def _assignments(option: str) -> list[list[str]]:
    """Return the words in groups, each from the name of one variable up to the next."""
    groups: list[list[str]] = []
    for word in filter(None, map(str.strip, split_args(option))):
        if not groups or _ASSIGNMENT.match(word) or word.removesuffix(":") in resources.options():
            groups.append([])
        groups[-1].append(word)
    return groups


def _problem(name: str, value: str) -> Problem:
    is_secret = resources.options()[name].get("no_log") or name == "vllm_serve_tls" or redact(value, ()) != value
    if is_secret or not value:
        option = f"\"{name}='...'\""
    elif not _NEEDS_NO_ESCAPE.fullmatch(value):
        option = shlex.quote(json.dumps({name: value}))
    else:
        option = f"\"{name}='{value}'\"" if " " in value else shlex.quote(f"{name}={value}")
    said = f"-e does not give {name} its whole value: Ansible takes NAME=VALUE, and drops what follows a space."
    return Problem(name, f"{said} Write: -e {option}", "")
