"""The layers for multi-token prediction (MTP) that a checkpoint holds, by its tensors' names.

config.json cannot tell: many quantized checkpoints keep the field and drop the tensors.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from .model import Mtp

# The first bytes of a file, by its name and their number.
StartReader = Callable[[str, int], bytes]

LARGEST_HEADER = 100_000_000  # the limit of the safetensors library
_COUNTS = ("mtp_num_hidden_layers", "num_nextn_predict_layers", "num_mtp_modules")
_APART = re.compile(r"(^|\.)mtp(_[a-z]+)?\.")
# DeepSeek and GLM number theirs after the model's own layers, and only those have this projection.
_JOINT = ".eh_proj."
_MATRIX = re.compile(r"(.*\.(?:fc|(?:[qkvo]|gate|up|down|gate_up)_proj|w[123]))(?:\.(\w+))?")
_EXPERT = re.compile(r"(?<=\.experts\.)\d+")
_MOST_MODULES = 200


def declared(config: Mapping[str, Any]) -> bool | None:
    """Return whether config.json counts any MTP layer, or None if it does not say."""
    nests = [nest for nest in (config.get("text_config"), config) if isinstance(nest, Mapping)]
    return next((bool(nest[name]) for nest in nests for name in _COUNTS if name in nest), None)


def among(tensors: Collection[str]) -> Mtp:
    appended = tuple(name.partition(_JOINT)[0] + "." for name in tensors if _JOINT in name)
    parts: dict[str, set[str]] = {}
    for name in tensors:
        if (name.startswith(appended) or ("mtp" in name and _APART.search(name))) and (
            matrix := _MATRIX.fullmatch(name)
        ):
            parts.setdefault(_EXPERT.sub("0", matrix[1]), set()).add(matrix[2] or "weight")
    found = Mtp()
    for module in sorted(parts)[:_MOST_MODULES]:
        extras = parts[module] - {"weight", "bias"}
        (found.block_fp8 if "weight_scale_inv" in extras else found.other if extras else found.plain).append(module)
    return found


def in_index(index: bytes) -> list[str]:
    return _keys(index, "weight_map")


def in_header(name: str, read_start: StartReader) -> list[str]:
    """Return the tensors' names in a safetensors file, or none if it is cut short or only a stand-in."""
    length = int.from_bytes(read_start(name, 8), "little")
    return _keys(read_start(name, 8 + length)[8:]) if 0 < length <= LARGEST_HEADER else []


def _keys(content: bytes, section: str = "") -> list[str]:
    try:
        found = json.loads(content)
        return list((found[section] if section else found).keys())
    except (ValueError, LookupError, TypeError, AttributeError):
        return []
