"""The safer choices that a command line leaves open. They are listed in safer.yml."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ...module_utils._schema.deployment import SaferChoice
from .._config import flags
from .._config.flags import Flags
from .._knowledge import catalog, data
from .._sizing import weights
from .._sizing.config import Config, is_encoder, is_whisper


def traits(config: Config, version: str, *, gpu: bool, generates: bool) -> set[str]:
    """Return the names that an entry's `when` can ask for, as far as they hold."""
    is_cross = is_whisper(config) or config.get("is_encoder_decoder")
    wheel = catalog.nearest(version)
    found = {
        "gpu": gpu,
        "generates": generates,
        "recent": wheel,  # earlier releases may lack the flag
        "extensible-cache": wheel and "enable-extensible-kv-cache" in wheel.flags,
        "decoder": not (is_cross or is_encoder(config)),
        "encoder": not is_cross and is_encoder(config),
        "gdn": config.get("linear_key_head_dim"),
        "block-fp8": weights.fp8_block(config),
        # Triton has the experts' kernels for plain and FP8 weights.
        "triton-experts": config.get("num_experts") and weights.quantization(config) in ("", "fp8"),
    }
    return {name for name, holds in found.items() if holds}


def choices(
    holding: set[str], given: Flags, owner: Flags, variables: Collection[str], speedups: Collection[str]
) -> list[SaferChoice]:
    """Return the safer choices for the `holding` traits. None changes a flag or variable that the owner has set."""
    found = []
    for entry in (entry for entry in data.load("safer") if set(entry["when"]) <= holding):
        flag = entry.get("flag", "")
        env = {name: value for name, value in entry.get("env", {}).items() if name not in variables}
        if _is_open(entry, given, owner, speedups) if flag else env:
            found.append(
                SaferChoice(
                    name=entry["name"],
                    description=entry["description"],
                    flag=flag and f"--{flag}",
                    arguments=flags.parse({flag: entry["instead"]}).words() if flag else [],
                    env=env,
                    signs=entry.get("signs", []),
                    begins_at=entry.get("begins_at", []),
                    ends_at=entry.get("ends_at", ""),
                    cures=entry.get("cures", {}),
                )
            )
    return found


def _is_open(entry: dict[str, Any], given: Flags, owner: Flags, speedups: Collection[str]) -> bool:
    """Return whether the planner has made the choice that an entry replaces.

    An owner's --compilation-config counts as their choice about CUDA graphs.
    """
    flag, planned = entry["flag"], entry.get("planned")
    if flag in owner or (flag == "enforce-eager" and "compilation-config" in owner):
        return False
    if "speedup" in entry:
        return entry["speedup"] in speedups
    if planned is True:
        return flag in given
    return bool(given.value(flag) == planned) if planned else flag not in given
