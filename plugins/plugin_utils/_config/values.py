"""Values as owners type them: numbers, lists and models. INI files and -e hand everything over as text."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn
from urllib.parse import unquote, urlsplit

import yaml
from ansible.errors import AnsibleFilterError

from ...module_utils._core.errors import SparkError
from ...module_utils._models.model import Source

_YES = ("yes", "y", "true", "t", "on", "1")
NO = ("no", "n", "false", "f", "off", "0")
MOST_TOKENS = 2**24
LISTED = "spark_models"
# The flat variables that are not called spark_FIELD.
_FLAT_NAMES = {
    "revision": "spark_model_revision",
    "names": "vllm_serve_model_names",
    "args": "vllm_serve_args",
    "draft_model": "model_sync_draft_model",
}


@dataclass(frozen=True)
class VariableNames:
    """Where an owner writes the fields of one model: in this `entry` of spark_models, or else as flat variables."""

    entry: str = ""

    def __getitem__(self, name: str) -> str:
        return f"{LISTED}.{self.entry}.{name}" if self.entry else _FLAT_NAMES.get(name, f"spark_{name}")

    def outermost(self, name: str) -> str:
        """Return the inventory's variable that holds this field."""
        return LISTED if self.entry else self[name]


def plain(value: Any) -> Any:
    """Return a copy made of built-in types, free of Ansible's wrappers."""
    return json.loads(
        json.dumps(value, default=lambda other: dict(other) if isinstance(other, Mapping) else str(other))
    )


def refuse(name: str, value: Any, wanted: str) -> NoReturn:
    raise SparkError(f"{name} is {str(value)[:80]!r}. It must be {wanted}.")


def text(name: str, value: Any) -> str:
    if isinstance(value, (dict, list)):
        refuse(name, value, "text")
    return str(value).strip()


def flag(name: str, value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in _YES + NO:
        refuse(name, value, "true or false")
    return word in _YES


def integer(name: str, value: Any, low: int = 0, high: int = 2**63) -> int:
    match = re.fullmatch(r"(-?\d{1,19})(\.0+)?", str(value).strip())
    if not match:
        refuse(name, value, "a whole number")
    if not low <= int(match[1]) <= high:
        refuse(name, value, f"{low} or more" if high == 2**63 else f"from {low} to {high}")
    return int(match[1])


def number(name: str, value: Any) -> float:
    if not re.fullmatch(r"-?(\d{1,19}\.?\d*|\.\d+)", str(value).strip()):
        refuse(name, value, "a number, with a point for decimals")
    return float(value)


def scaled(digits: str, suffix: str) -> int:
    """Return a number as vLLM reads it, with one of kmgt or KMGT after it or none: 1k is 1000, and 1K is 1024."""
    base = 1000 if suffix.islower() else 1024
    return int(float(digits) * base ** ("kmgt".index(suffix.lower()) + 1)) if suffix else int(digits)


def tokens(name: str, value: Any) -> int:
    """Return a count of tokens. A suffix means what it does in vLLM's flags: 256K is 262144, and 256k is 256000."""
    # An INI file reads 262,144 as the pair (262, 144).
    word = ",".join(map(str, value)) if isinstance(value, list) else str(value).strip()
    if re.fullmatch(r"\d{1,3}([,_ ]\d{3})+", word):
        word = re.sub(r"\D", "", word)
    match = re.fullmatch(r"(\d{1,12})(?:\.0)?|(\d{1,9}(?:\.\d{1,9})?) ?([kmKM])", word)
    if not match:
        refuse(name, word, "a number of tokens, such as 262144 or 256K")
    count = scaled(match[1] or match[2], match[3] or "")
    if not 1 <= count <= MOST_TOKENS:
        refuse(name, word, f"from 1 to {MOST_TOKENS} tokens")
    return count


def seconds(name: str, value: Any, most_days: int) -> int:
    match = re.fullmatch(r"(\d{1,9}) ?(s|m|min|h|d)", str(value).strip())
    count = int(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[match[2][0]] if match else 0
    if not 0 < count <= most_days * 86400:
        refuse(name, value, f"a time with its unit, such as 90s, 30m, 2h or 7d, of up to {most_days}d")
    return count


def fraction(name: str, value: Any) -> float:
    match = re.fullmatch(r"(\d{1,3}\.?\d*|\.\d+) ?(%?)", str(value).strip())
    share = float(match[1]) / (100 if match[2] else 1) if match else 0
    if not 0 < share <= 1:
        refuse(name, value, "a share above 0 and up to 1, such as 0.8 or 80%")
    return round(share, 6)


def _structure(name: str, value: str, wanted: str) -> Any:
    try:
        return yaml.safe_load(value)
    except yaml.YAMLError:
        refuse(name, value, wanted)


def items(name: str, value: Any) -> list[Any]:
    wanted = 'a list, such as ["a", "b"]'
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = _structure(name, value, wanted)
    elif isinstance(value, (str, int, float)):
        value = [part.strip() for part in str(value).split(",") if part.strip()]
    if not isinstance(value, list):
        refuse(name, value, wanted)
    return value


def mapping(name: str, value: Any) -> dict[str, Any]:
    wanted = 'a mapping, such as {"name": "value"}'
    found = (_structure(name, value, wanted) or {}) if isinstance(value, str) else value
    if not isinstance(found, dict):
        refuse(name, value, wanted)
    return found


_HUB_HOSTS = ("huggingface.co", "www.huggingface.co", "hf.co")
_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Prune:
    """Every model that nothing uses, or those with these names."""

    unused: bool = False
    names: list[Source] = field(default_factory=list)


def _from_address(variable: str, text: str) -> tuple[str, str]:
    address = urlsplit(text if "://" in text else f"https://{text}")
    parts = [unquote(part) for part in address.path.split("/") if part]
    if address.hostname not in _HUB_HOSTS or not parts or parts[0] in ("datasets", "spaces", "collections"):
        raise SparkError(f"{variable} is an address, but not of a model on huggingface.co. Give the model's id.")
    marker = next((at for at, part in enumerate(parts[:3]) if at and part in ("tree", "blob", "resolve", "commit")), 0)
    if not marker:
        return "/".join(parts[:2]).removesuffix(".git"), ""
    rest = parts[marker + 1 :]
    return "/".join(parts[:marker]), "/".join(rest[:3] if rest[:1] == ["refs"] else rest[:1])


def is_hub_id(text: str) -> bool:
    """Return whether this is an id with its owner, unlike a word such as ngram."""
    return "/" in text and bool(_ID.fullmatch(text))


def source(variable: str, text: str) -> Source:
    if text.startswith(("/", "~")):
        return Source(text.rstrip("/") or "/")
    text = text.strip()
    if "://" in text or text.partition("/")[0] in _HUB_HOSTS:
        name, own = _from_address(variable, text)
    else:
        name, _, own = text.rstrip("/").partition("@")
    if not _ID.fullmatch(name):
        raise SparkError(
            f"{variable} is {text!r}. It must be a Hub id such as Qwen/Qwen2.5-7B-Instruct, a model's address on "
            "huggingface.co, or a folder that begins with / or ~."
        )
    return Source(name, own or "main")


def prune(variable: str, value: Any) -> Prune:
    """Return what is to be pruned. A name without a revision stands for all of its revisions, so it gets none."""
    with suppress(SparkError):
        return Prune(unused=flag(variable, value))
    texts = [str(item).strip() for item in items(variable, value)]
    named = [(text, source(variable, text)) for text in texts]
    return Prune(names=[Source(one.name) if one.revision == "main" and "@" not in text else one for text, one in named])


def at_revision(model: Source, revision: str, variables: VariableNames) -> Source:
    """Return a spec's model at its `revision`, where the two agree."""
    if revision in ("", "auto", "main"):
        return model
    if not model.revision:
        raise SparkError(f"{variables['model']} is a folder, which has no revisions. Remove {variables['revision']}.")
    if model.revision not in ("main", revision):
        said = f"{variables['model']} names the revision {model.revision}, and {variables['revision']} is {revision}."
        raise SparkError(f"{said} Keep one.")
    return Source(model.name, revision)


def as_text(value: object, filter_name: str) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, str):
        return value
    if isinstance(value, (list, tuple)) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    # On ansible-core 2.16 an undefined variable arrives as an object, and raises its own error here.
    str(value)
    raise AnsibleFilterError(
        f"{filter_name} needs text or a list of lines, and got {type(value).__name__}. "
        "Of a command's result, pass stdout."
    )
