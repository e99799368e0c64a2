"""From a recipe's text to what it says."""

from __future__ import annotations

import re
from itertools import chain
from typing import Any

import yaml

from ...module_utils._core.errors import SparkError
from .._settings import carried
from . import command_format, variant_format
from .recipe import Recipe

_MOST_VALUES = 50_000


def parse(content: bytes, name: str, model: str = "") -> Recipe:
    """`model` chooses among a recipe's variants."""
    carried.limited(content, name)
    try:
        document = _document(content)
        is_upstream = isinstance(document.get("model"), dict)
        return variant_format.read(document, model) if is_upstream else command_format.read(document)
    except SparkError as error:
        raise SparkError(f"{name} cannot be used. {error.message}") from None
    except RecursionError:
        raise SparkError(f"{name} cannot be used. It is nested too deeply.") from None


def _document(content: bytes) -> dict[str, Any]:
    if carried.is_web_page(content):
        raise SparkError("It is a web page. Take the raw file.")
    # As copied from a forum: in a code fence, and with no-break spaces.
    plain = re.sub(rb"(?m)^```\w*\r?$", b"", content).replace("\u00a0".encode(), b" ")
    try:
        _refuse_too_many(yaml.compose(plain, yaml.SafeLoader))
        document = yaml.safe_load(plain)
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        where = f" in line {mark.line + 1}" if mark else ""
        tabs = " Indent with spaces, not tabs." if "\\t" in str(problem) else ""
        raise SparkError(f"It is not valid YAML{where}: {' '.join(str(problem).split())[:200]}.{tabs}") from None
    if document is None:
        raise SparkError("It is empty.")
    if not isinstance(document, dict) or not {"model", "command", "include"} & set(document):
        raise SparkError(
            "It has neither a model nor a command, so it is no recipe of eugr's, sparkrun's or vllm-project's format."
        )
    return document


def _refuse_too_many(root: yaml.Node | None) -> None:
    """With aliases, a few lines can stand for billions of values. Loading alone would spell out those under `<<`."""
    pending, count = [root], 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.CollectionNode):
            count += len(node.value)
            pending += chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        elif node:
            count += len(node.value) // 100
        if count > _MOST_VALUES:
            raise SparkError(f"It comes to more than {_MOST_VALUES} values, which is the limit.")
