"""What a request asks for: its task, its model and how much work. And the router's refusals, in OpenAI's shape."""

from __future__ import annotations

import json
import re
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesHeaderParser
from typing import Any

from aiohttp import web

from .._schema.deployment import Task
from .._schema.gateway import RETRY_AFTER_S

_TYPES = {403: "permission_error", 404: "not_found_error", 429: "rate_limit_error", 503: "service_unavailable_error"}

# Parsed, a value takes up to 200 bytes, here and again in vLLM.
MAX_VALUES = 1_000_000
_MAX_PARTS = 2000  # vLLM refuses a form with more

# The routes for using a model, by the task that they need. None stands for any.
_ROUTES = {
    Task.GENERATE: r"/v1/(chat/)?completions|/v1/chat/completions/batch|/v1/responses(/[\w-]+(/cancel)?)?"
    r"|/v1/messages(/count_tokens)?|/v1/(decisions|systemone)|/cohere/v2/chat|/inference/v1/generate"
    r"|/generative_scoring",
    Task.EMBED: r"/v1/embeddings|/v2/embed|/pooling",
    Task.RERANK: r"(/v[12])?/rerank|(/v1)?/score|/classify",
    Task.TRANSCRIBE: r"/v1/audio/(transcriptions|translations)|/v1/realtime",
    None: r"/v1/models|/(de)?tokenize|/invocations|/health",
}
_STORED_RESPONSE = re.compile(r"/v1/responses/(resp[\w-]*)(/cancel)?", re.ASCII)
_CONVERSATIONS = ("/v1/chat/completions", "/v1/messages", "/v1/responses")
_LONG_BYTES = 16 << 10  # a shorter prompt is soon read again
_SQLITE = sqlite3.connect(":memory:", cached_statements=0)  # a cached statement would keep its body
# Each entry of these lists is a sequence of its own.
_BATCHES = ("prompt", "prompt_embeds", "texts", "inputs", "documents", "items", "questions", "text_2", "data_2")


class RefusalError(Exception):
    """A request that no model gets. `fields` go into the error beside its message."""

    def __init__(self, status: int, message: str, **fields: str) -> None:
        super().__init__(message)
        self.status, self.fields = status, fields

    def response(self) -> web.Response:
        kind = _TYPES.get(self.status, "invalid_request_error")
        error = {"message": str(self), "type": kind, "param": None, "code": self.status, **self.fields}
        headers = {"Retry-After": str(RETRY_AFTER_S)} if self.status in (429, 503) else None
        return web.json_response({"error": error}, status=self.status, headers=headers)


@dataclass(frozen=True)
class Demand:
    """What a request asks for.

    `model` may be empty. `response` is the id of a stored one that it reads or continues.
    """

    task: Task | None = None
    model: str = ""
    response: str = ""
    sequences: int = 1


def _tasks(path: str) -> list[Task | None]:
    return [task for task, pattern in _ROUTES.items() if re.fullmatch(pattern, path, re.ASCII)]


def uses_a_model(path: str) -> bool:
    return bool(_tasks(path))


def read(path: str, query: Mapping[str, str], content_type: str, body: bytearray) -> Demand:
    """Return what the request asks for. A body that is not valid is left to vLLM."""
    kind = Message()
    kind["Content-Type"] = content_type
    fields = _form(body, kind.get_boundary("")) if kind.get_content_maintype() == "multipart" else _json(path, body)
    stored = _STORED_RESPONSE.fullmatch(path)
    return Demand(
        task=next(iter(_tasks(path)), None),
        model=_name(fields.get("model")) or query.get("model", ""),
        response=stored[1] if stored else _name(fields.get("previous_response_id")),
        sequences=_sequences(path, fields),
    )


def conversation(path: str, body: bytearray) -> int | None:
    """Return what stands for a long conversation through all its turns: a hash of its user's first message."""
    if path not in _CONVERSATIONS or len(body) < _LONG_BYTES:
        return None
    query = (
        "SELECT CAST(value AS BLOB) FROM json_each(CAST(? AS TEXT), ?) "
        "WHERE type = 'object' AND json_extract(value, '$.role') = 'user' LIMIT 1"
    )
    try:
        found = _SQLITE.execute(query, (body, "$.input" if path == "/v1/responses" else "$.messages")).fetchall()
    except sqlite3.Error:
        return None
    return hash(found[0][0]) if found else None


def _name(value: object) -> str:
    return value[:1024] if isinstance(value, str) else ""


def _json(path: str, body: bytearray) -> dict[str, Any]:
    is_large = len(body) > 2 * MAX_VALUES  # a value takes two bytes at least
    if is_large and sum(map(body.count, b",[{")) > MAX_VALUES:
        said = f"The request has more than {MAX_VALUES:,} commas and opening brackets."
        raise RefusalError(413, f"{said} Split it into several.")
    # A large one is mostly pictures, which Python reads as fast, and with fewer copies.
    text = _without_conversation(body) if path in _CONVERSATIONS and not is_large else body
    try:
        return found if isinstance(found := json.loads(text), dict) else {}
    except ValueError:
        return {}
    except RecursionError:
        pass  # raised in here, the refusal would keep the parser's copy of the text
    raise RefusalError(400, "The request's JSON is nested too deeply.")


def _without_conversation(body: bytearray) -> bytes | bytearray:
    """Return the JSON less its bulk, which SQLite skips in a quarter of the time that Python takes to build it."""
    query = "SELECT CAST(json_remove(CAST(? AS TEXT), '$.messages', '$.input', '$.tools') AS BLOB)"
    try:
        return _SQLITE.execute(query, (body,)).fetchall()[0][0] or b""
    except sqlite3.Error:  # vLLM may read it all the same, as it does after a byte order mark
        return body


def _form(body: bytearray, boundary: str) -> dict[str, str]:
    """Return the start of each field. Only the parts' headers are parsed: the email package would copy each file."""
    delimiter, fields = b"\r\n--" + boundary.encode(errors="replace"), {}
    start = body.find(delimiter[2:])
    for _ in range(_MAX_PARTS):
        if start < 0 or (end := body.find(delimiter, start + 1)) < 0:
            break
        if (gap := body.find(b"\r\n\r\n", start, min(end, start + 2048))) >= 0:
            part = BytesHeaderParser().parsebytes(body[start:gap].partition(b"\r\n")[2])
            name = str(part.get_param("name", header="content-disposition"))
            fields[name] = body[gap + 4 : min(end, gap + 1028)].decode(errors="replace")
        start = end + 2
    return fields


def _sequences(path: str, fields: Mapping[str, Any]) -> int:
    batches = [fields.get(name) for name in _BATCHES]
    if path not in _CONVERSATIONS:
        batches.append(fields.get("input"))
    if isinstance(messages := fields.get("messages"), list) and messages and isinstance(messages[0], list):
        batches.append(messages)
    # A list of numbers is one prompt's tokens.
    prompts = max((len(one) for one in batches if isinstance(one, list) and not _is_tokens(one)), default=1)
    sampling = fields.get("sampling_params")
    return prompts * max(_count(fields.get("n")), _count(sampling.get("n")) if isinstance(sampling, dict) else 1)


def _is_tokens(entries: list[Any]) -> bool:
    return set(map(type, entries)) <= {int}


def _count(value: Any) -> int:
    """Return `n` as vLLM reads it, which takes "8" and 8.0 too. What it will refuse counts as 1."""
    try:
        return max(int(float(value)), 1)
    except (TypeError, ValueError, OverflowError):
        return 1
