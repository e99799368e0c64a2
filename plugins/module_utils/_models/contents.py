"""Which of a model's files vLLM loads, and what they say about it.

The layers for multi-token prediction (MTP) are found by their tensors' names. config.json cannot tell: many quantized
checkpoints keep the field and drop the tensors.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from .._transfer.manifest import FileEntry
from .model import ModelError, Mtp, Tokenizer, TokenLimits

Reader = Callable[[str], bytes]
Listing = Mapping[str, FileEntry]

LFS_POINTER = b"version https://git-lfs"
LFS_FIX = "Install git-lfs and run `git lfs pull` in that folder, or set spark_model to the model's Hub id."
INDEX = "model.safetensors.index.json"
# Each format with its index, in order of preference. Mistral's repositories hold the weights twice.
_FORMATS = (
    (INDEX, r"(?!consolidated)[^/]+\.safetensors"),
    ("consolidated.safetensors.index.json", r"consolidated[^/]*\.safetensors"),
    ("pytorch_model.bin.index.json", r"(?!training_args|optimizer|scheduler|openvino)[^/]+\.bin"),
    ("", r"(?!optimizer|scheduler|scaler)[^/]+\.pt"),
)
_NEVER_LOADED = re.compile(
    r".*\.(safetensors|bin|pt|pth|ckpt|h5|msgpack|ot|onnx|onnx_data|tflite|gguf|nemo|index\.json"
    r"|md|pdf|png|jpe?g|gif|svg|webp|mp4|wav|mp3|ipynb|zip|tar|gz)",
    re.IGNORECASE,
)
# Below the top there are only templates, remote code, and the modules of an embedding model.
_LOADED_BELOW = re.compile(r"(additional_chat_templates|\d+_\w+)/[^/]+|.*\.py")
_LARGEST_SIDE_FILE = 500_000_000
_SENTENCE_SETTINGS = re.compile(r"sentence_[a-z-]+_config\.json")
_TOKENIZER_SETTINGS = "tokenizer_config.json"
# In the order in which they count for a request with tools.
_TEMPLATES = ("additional_chat_templates/tool_use.jinja", "chat_template.jinja")
_LONGEST_TEMPLATE, _LONGEST_AMENDED = 1 << 20, 64 << 10  # that go to the controller
REFUSES_LATER_SYSTEM = r"raise_exception\('System message must be at the beginning\.'\)"
_PROCESSOR_TEMPLATE = "chat_template.json"
_TEKKEN = "tekken.json"
TOKENIZER_FILES = frozenset({_TOKENIZER_SETTINGS, *_TEMPLATES, _PROCESSOR_TEMPLATE, _TEKKEN})

# The first bytes of a file, by its name and their number.
StartReader = Callable[[str, int], bytes]

LARGEST_HEADER = 100_000_000  # the limit of the safetensors library
_MTP_COUNTS = ("mtp_num_hidden_layers", "num_nextn_predict_layers", "num_mtp_modules")
_MTP_APART = re.compile(r"(^|\.)mtp(_[a-z]+)?\.")
# DeepSeek and GLM number theirs after the model's own layers, and only those have this projection.
_MTP_JOINT = ".eh_proj."
_MATRIX = re.compile(r"(.*\.(?:fc|(?:[qkvo]|gate|up|down|gate_up)_proj|w[123]))(?:\.(\w+))?")
_EXPERT = re.compile(r"(?<=\.experts\.)\d+")
_MOST_MODULES = 200


def _json(label: str, name: str, read: Reader) -> dict[str, Any]:
    content = read(name)
    if content.startswith(LFS_POINTER):
        raise ModelError("model-files-bad", f"{name} of {label} is a Git LFS pointer, not the file.", LFS_FIX)
    try:
        value = json.loads(content)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise ModelError(
            "model-files-bad", f"{name} of {label} is not a JSON object, so vLLM cannot load it.", "Fetch it again."
        )
    return value


def _weights(label: str, listing: Listing, read: Reader) -> tuple[list[str], list[str]]:
    """Return the weight files, and their index if they have one."""
    for index, pattern in _FORMATS:
        if index in listing:
            weight_map = _json(label, index, read).get("weight_map")
            shards = sorted({str(shard) for shard in weight_map.values()}) if isinstance(weight_map, dict) else []
            if shards:
                _require(label, shards, listing)
                return shards, [index]
        if shards := sorted(name for name in listing if re.fullmatch(pattern, name)):
            _require(label, _whole_series(shards[0]), listing)
            return shards, []
    found = "only GGUF files" if any(name.endswith(".gguf") for name in listing) else "no weights"
    raise ModelError(
        "model-files-bad", f"{label} has {found}, so it cannot be served.", "Name a model with safetensors weights."
    )


def _whole_series(shard: str) -> list[str]:
    """Return all the names that model-00001-of-00003.safetensors implies. Some series start at 0."""
    series = re.fullmatch(r"(.*-)(\d+)(-of-(\d{1,6})\.\w+)", shard)
    if not series:
        return []
    last = int(series[4]) - (int(series[2]) == 0)
    return [f"{series[1]}{number:0{len(series[2])}}{series[3]}" for number in range(1, last + 1)]


def _require(label: str, shards: list[str], listing: Listing) -> None:
    if missing := [name for name in shards if name not in listing]:
        raise ModelError(
            "model-files-bad",
            f"{label} lacks {len(missing)} of its {len(shards)} weight files, first {missing[0]}.",
            "Finish its download, or name another copy or revision.",
        )


def _is_side_file(entry: FileEntry) -> bool:
    if any(part.startswith(".") for part in PurePosixPath(entry.name).parts) or entry.size > _LARGEST_SIDE_FILE:
        return False
    return bool(_LOADED_BELOW.fullmatch(entry.name)) if "/" in entry.name else not _NEVER_LOADED.fullmatch(entry.name)


def _has_chat_template(label: str, listing: Listing, read: Reader) -> bool:
    if listing.keys() & {"chat_template.jinja", _PROCESSOR_TEMPLATE, _TEKKEN}:
        return True
    return _TOKENIZER_SETTINGS in listing and bool(_json(label, _TOKENIZER_SETTINGS, read).get("chat_template"))


def _template(label: str, listing: Listing, read: Reader, settings: Mapping[str, Any]) -> str:
    if name := next((name for name in _TEMPLATES if name in listing), None):
        return read(name).decode(errors="replace")
    template = settings.get("chat_template")
    if not template and _PROCESSOR_TEMPLATE in listing:
        template = _json(label, _PROCESSOR_TEMPLATE, read).get("chat_template")
    if isinstance(template, list):
        template = {str(item.get("name")): item.get("template") for item in template if isinstance(item, dict)}
    if isinstance(template, dict):
        template = template.get("tool_use") or template.get("default")
    return template if isinstance(template, str) else ""


def tokenizer(label: str, listing: Listing, read: Reader) -> Tokenizer | None:
    """Return what the tokenizer's files say, if there are any. Only small files are read, and so not tokenizer.json."""
    if not listing.keys() & TOKENIZER_FILES:
        return None
    settings = _json(label, _TOKENIZER_SETTINGS, read) if _TOKENIZER_SETTINGS in listing else {}
    template = _template(label, listing, read, settings)
    added = settings.get("added_tokens_decoder")
    tokens = added.values() if isinstance(added, dict) else ()
    names = {str(token.get("content")) for token in tokens if isinstance(token, dict)}
    named = sorted(name for name in names if not re.search(r"\d\W*\Z", name)) if names else None
    marks = ["tekken"] if _TEKKEN in listing and not template else []
    code = settings.get("auto_map")
    is_remote = code.get("AutoTokenizer") if isinstance(code, dict) else code
    remote_class = str(settings.get("tokenizer_class") or "")[:100] if is_remote else ""
    is_only = listing.keys() & _TEMPLATES == {"chat_template.jinja"} and len(template) <= _LONGEST_AMENDED
    is_strict = is_only and re.search(REFUSES_LATER_SYSTEM, template)
    return Tokenizer(marks, remote_class, template if is_strict else "", template[:_LONGEST_TEMPLATE], named)


def _limits(label: str, listing: Listing, read: Reader) -> TokenLimits:
    def length(name: str, key: str) -> int:
        value = _json(label, name, read).get(key) if name in listing else None
        # A tokenizer with no limit names 1e30.
        return int(value) if isinstance(value, (int, float)) and 0 < value < 2**31 else 0

    sentence = min(filter(_SENTENCE_SETTINGS.fullmatch, listing), default="")
    return TokenLimits(length(sentence, "max_seq_length"), length(_TOKENIZER_SETTINGS, "model_max_length"))


def mtp_of(names: Collection[str], config: Mapping[str, Any], read: Reader, read_start: StartReader) -> Mtp:
    """Return the MTP layers.

    `names` are the files that vLLM loads. A header costs requests, so it is read only if the config gives cause.
    """
    if INDEX in names and (tensors := tensors_in_index(read(INDEX))):
        return mtp_among(tensors)
    files = [name for name in names if name.endswith(".safetensors")] if declares_mtp(config) else []
    return mtp_among([tensor for name in files for tensor in tensors_in_header(name, read_start)])


def describe(label: str, listing: Listing, read: Reader, read_start: StartReader | None = None) -> dict[str, Any]:
    """Return the fields of a Model that follow from its files. No weights are read."""
    read = cache(read)
    weights, index = _weights(label, listing, read)
    config = next((name for name in ("config.json", "params.json") if name in listing), None)
    if config is None:
        raise ModelError(
            "model-files-bad",
            f"{label} has no config.json, so vLLM cannot tell what it is.",
            "Name a whole model, and not an adapter or a part of one.",
        )
    names = {*weights, *index, *(entry.name for entry in listing.values() if _is_side_file(entry))}
    fields = _json(label, config, read)
    return {
        "files": [listing[name] for name in sorted(names)],
        "config": fields,
        "weight_bytes": sum(listing[name].size for name in weights),
        "safetensors": weights[0].endswith(".safetensors"),
        "has_chat_template": _has_chat_template(label, listing, read),
        "limits": _limits(label, listing, read),
        "tokenizer": tokenizer(label, listing, read),
        "mtp": mtp_of(names, fields, read, read_start or (lambda name, size: read(name)[:size])),
    }


def declares_mtp(config: Mapping[str, Any]) -> bool | None:
    """Return whether config.json counts any MTP layer, or None if it does not say."""
    nests = [nest for nest in (config.get("text_config"), config) if isinstance(nest, Mapping)]
    return next((bool(nest[name]) for nest in nests for name in _MTP_COUNTS if name in nest), None)


def mtp_among(tensors: Collection[str]) -> Mtp:
    appended = tuple(name.partition(_MTP_JOINT)[0] + "." for name in tensors if _MTP_JOINT in name)
    parts: dict[str, set[str]] = {}
    for name in tensors:
        if (name.startswith(appended) or ("mtp" in name and _MTP_APART.search(name))) and (
            matrix := _MATRIX.fullmatch(name)
        ):
            parts.setdefault(_EXPERT.sub("0", matrix[1]), set()).add(matrix[2] or "weight")
    found = Mtp()
    for module in sorted(parts)[:_MOST_MODULES]:
        extras = parts[module] - {"weight", "bias"}
        (found.block_fp8 if "weight_scale_inv" in extras else found.other if extras else found.plain).append(module)
    return found


def tensors_in_index(index: bytes) -> list[str]:
    return _keys(index, "weight_map")


def tensors_in_header(name: str, read_start: StartReader) -> list[str]:
    """Return the tensors' names in a safetensors file, or none if it is cut short or only a stand-in."""
    length = int.from_bytes(read_start(name, 8), "little")
    return _keys(read_start(name, 8 + length)[8:]) if 0 < length <= LARGEST_HEADER else []


def _keys(content: bytes, section: str = "") -> list[str]:
    try:
        found = json.loads(content)
        return list((found[section] if section else found).keys())
    except (ValueError, LookupError, TypeError, AttributeError):
        return []
