"""Which models a flat setting reaches: `default` alone, except for spark_trust_remote_code=false."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._schema.deployment import DEFAULT
from .._core import resources
from . import flags, readers
from .flags import Flags
from .model_spec import FLAT, SETTING, Entry
from .pasted import Pasted

TRUST = "spark_trust_remote_code"


def unreached(own: Mapping[str, Any], line: Pasted, listed: list[Entry]) -> Iterator[tuple[str, str]]:
    """Yield each variable that is set for `default`, with a message. The caller knows that there is no `default`.

    `own` has the owner's values, `line` their vllm_serve_args, and `listed` the entries of spark_models.
    """
    harmless = {TRUST: False, "spark_model_revision": "main"}
    for field, name in FLAT.items():
        usual = readers.read(name, resources.options()[name]["default"])
        if name == flags.SETTING:
            is_set = bool(line.args.flags or line.env or any(one.variable in FLAT.values() for one in line.claims))
        else:
            is_set = own.get(name, usual) not in (usual, harmless.get(name, usual))
        if is_set:
            example = f"{SETTING}.{listed[0].key or listed[0].name}.{field}"
            said = f"{name} reaches no model: it is only for spark_model, which is not set."
            yield name, f"{said} Give it as {field} in each entry of {SETTING} that needs it, such as {example}."


def against_distrust(entry: Entry, trusted: bool | None) -> Iterator[str]:
    """Yield what would run a model's own code in spite of a `false`. `trusted` is the flat setting."""
    own = f"{SETTING}.{entry.key or entry.name}"
    field, args = (TRUST, flags.SETTING) if entry.name == DEFAULT else (f"{own}.trust_remote_code", f"{own}.args")
    if trusted is False and entry.trust_remote_code:
        yield f"{TRUST} is false, but {field} is true. False holds for every model, so keep one of them."
    if (trusted is False or entry.trust_remote_code is False) and (flag := _trusting_flag(entry.args)):
        yield f"{TRUST if trusted is False else field} is false, but {args} has {flag}. Keep one of them."


def _trusting_flag(args: Flags) -> str:
    """Return the flag that turns remote code on, also as an argument that vLLM passes on to transformers, or ""."""
    for flag in (flag for flag in args.flags if flag.words):
        if flag.on and flags.among(flag, ["trust-remote-code"]):
            return "--trust-remote-code"
        if args.mapping(flag.name).get("trust_remote_code"):
            return f"trust_remote_code in --{flag.name}"
    return ""
