"""Read what the owner wrote for a model: a Hub id, a pasted address or a folder."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from ...module_utils._core.errors import SparkError
from ...module_utils._models.model import Source
from . import values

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
    """With its owner, unlike a word such as ngram."""
    return "/" in text and bool(_ID.fullmatch(text))


def parse(variable: str, text: str) -> Source:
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
            "huggingface.co, or a folder on the leader that begins with / or ~."
        )
    return Source(name, own or "main")


def prune(variable: str, value: Any) -> Prune:
    """A name without a revision stands for all of its revisions, so it gets none."""
    with suppress(SparkError):
        return Prune(unused=values.flag(variable, value))
    texts = [str(item).strip() for item in values.items(variable, value)]
    named = [(text, parse(variable, text)) for text in texts]
    return Prune(names=[Source(one.name) if one.revision == "main" and "@" not in text else one for text, one in named])


def at_revision(source: Source, revision: str) -> Source:
    """spark_model, with spark_model_revision."""
    if revision in ("", "auto", "main"):
        return source
    if not source.revision:
        raise SparkError("spark_model is a folder, which has no revisions. Remove spark_model_revision.")
    if source.revision not in ("main", revision):
        raise SparkError(
            f"spark_model names the revision {source.revision}, and spark_model_revision is {revision}. Keep one."
        )
    return Source(source.name, revision)
