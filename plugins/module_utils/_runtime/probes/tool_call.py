"""Asks a model for a tool call, as an agent would. Small models miss it, so that only warns."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress

from ..._core.errors import SparkError
from .answers import Verdict
from .api import Api

LEAST_CONTEXT = 1024
_TOKENS = 384  # a thinking model needs room before its call
_NAME, _CITY = "get_weather", "Lisbon"
_TOOL = {
    "name": _NAME,
    "description": "Return the current weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}


def verdict(api: Api, on_token: Callable[[], None]) -> Verdict:
    """Ask the model for a tool call, as an agent would. Small models miss it, so that only warns."""
    try:
        name, arguments = _first_call(api, on_token)
    except SparkError as error:
        return _missed(f"it failed: {error.message[:300]!r}")
    with suppress(ValueError, KeyError, TypeError):
        if name == _NAME and _CITY.lower() in str(json.loads(arguments)["city"]).lower():
            return Verdict("called a tool")
    return _missed(f"it called {f'{name} {arguments}'[:100]!r}" if name else f"it made no call in {_TOKENS} tokens.")


def _first_call(api: Api, on_token: Callable[[], None]) -> tuple[str, str]:
    """Return the name and the arguments, which are empty if the model called nothing."""
    asked = {
        "messages": [{"role": "user", "content": f"What is the weather in {_CITY} right now? Use the tool."}],
        "tools": [{"type": "function", "function": _TOOL}],
        "max_tokens": _TOKENS,
        "temperature": 0,
    }
    name = arguments = ""
    for chunk in api.stream("/v1/chat/completions", asked):
        on_token()
        deltas = (choice.get("delta") or {} for choice in chunk["choices"])
        for call in (call for delta in deltas for call in delta.get("tool_calls") or ()):
            if not call.get("index") and (piece := call.get("function")):
                name, arguments = name + (piece.get("name") or ""), arguments + (piece.get("arguments") or "")
    return name, arguments


def _missed(what: str) -> Verdict:
    advice = "A small model may miss that. Otherwise, check --tool-call-parser and the chat template."
    return Verdict("", [f"[tool-call-missed] Asked for the weather in {_CITY} with a tool, {what} {advice}"])
