"""The guard's counting: what a request used, and the counts on their way to the disk."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from .._core.errors import SparkError
from .._deploy import activity, usage
from .._deploy.store import Deployment
from .._deploy.usage import Usage

# The routes that make a model work.
MODEL_PATH = re.compile(
    r".*/(completions(/batch)?|chat|responses|messages|generate|invocations|systemone|transcriptions|translations"
    r"|embeddings|embed|pooling|classify|rerank|score|generative_scoring)"
)
# Inside a JSON string the quotes would be escaped, so a model's text never matches.
_USAGE = re.compile(rb'"usage": ?(?=\{)')
_DELAY_S = 1.0


class Meter:
    """Watches one response go by."""

    def __init__(self) -> None:
        self.is_refused = False
        self._piece = b""

    def see(self, message: Mapping[str, Any]) -> None:
        piece = message.get("body", b"")
        if message["type"] == "http.response.start":
            self.is_refused = message["status"] >= 400
            piece = dict(message.get("headers", ())).get(b"metadata", b"")  # of embeddings sent as bytes
        if _USAGE.search(piece):
            self._piece = piece  # vLLM sends a JSON body, and each event of a stream, in one piece

    def used(self, state: Mapping[str, Any]) -> Usage:
        """vLLM leaves the counts in the request's state where a stream would not show them."""
        final = getattr(state.get("request_metadata"), "final_usage_info", None)
        left = {name: getattr(final, name, None) for name in ("prompt_tokens", "completion_tokens")}
        return _counts(left) or self._in_response() or Usage(1)

    def _in_response(self) -> Usage | None:
        # A tool's schema can have a "usage" as well.
        for found in reversed(list(_USAGE.finditer(self._piece))):
            text = bytes(self._piece[found.end() : found.end() + 65536]).decode(errors="replace")
            try:
                if counts := _counts(json.JSONDecoder().raw_decode(text)[0]):
                    return counts
            except (ValueError, RecursionError):
                continue
        return None


def _counts(told: Mapping[str, Any]) -> Usage | None:
    numbers = {name: value for name, value in told.items() if type(value) is int and value >= 0}
    prompt = next(
        (numbers[name] for name in ("prompt_tokens", "input_tokens", "total_tokens") if name in numbers), None
    )
    if prompt is None:
        return None
    # Anthropic's input_tokens leave these out.
    cached = numbers.get("cache_read_input_tokens", 0) + numbers.get("cache_creation_input_tokens", 0)
    return Usage(1, prompt + cached, numbers.get("completion_tokens", numbers.get("output_tokens", 0)))


class Tally:
    """Collects counts, and stores them a second later from a thread, so that no request waits for the disk."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._counts: dict[str, Usage] = {}
        self._is_due = False

    def add(self, key: str, used: Usage) -> None:
        with self._lock:
            self._counts[key] = self._counts.get(key, Usage()) + used
            if not self._is_due:
                threading.Timer(_DELAY_S, self._store).start()
                self._is_due = True

    def _store(self) -> None:
        with self._lock:
            counts, self._counts, self._is_due = self._counts, {}, False
        try:
            usage.add(self._deployment.layout, self._deployment.name, counts)
        except (OSError, SparkError):
            with self._lock:  # they go with the next request's
                self._counts = usage.summed(self._counts, counts)
        else:
            activity.add(self._deployment, asdict(sum(counts.values(), Usage())))
