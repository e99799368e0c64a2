"""The model that a request asks for."""

from __future__ import annotations

import json
from email.message import Message
from email.parser import BytesHeaderParser
from urllib.parse import parse_qs

from .._schema.deployment import Task

_PATHS = {
    Task.GENERATE: ("/v1/chat/", "/v1/completions", "/v1/responses", "/v1/messages", "/cohere/v2/chat", "/inference/"),
    Task.EMBED: ("/v1/embeddings", "/v2/embed", "/pooling"),
    Task.RERANK: ("/rerank", "/v1/rerank", "/v2/rerank", "/score", "/v1/score", "/classify"),
    Task.TRANSCRIBE: ("/v1/audio/", "/v1/realtime"),
}


def task_of(path: str) -> Task | None:
    return next((task for task, starts in _PATHS.items() if path.startswith(starts)), None)


def model_of(headers: Message, body: bytes, query: str) -> str:
    """Empty if it names none, or cannot be read: vLLM then says what is wrong."""
    is_form = headers.get_content_maintype() == "multipart"
    named = _in_form(body, headers.get_boundary("")) if is_form else _in_json(body)
    return named or parse_qs(query).get("model", [""])[0]


def _in_json(body: bytes) -> str:
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        return ""
    return model if isinstance(data, dict) and isinstance(model := data.get("model"), str) else ""


def _in_form(body: bytes, boundary: str) -> str:
    """Only the parts' headers are parsed. The email package would copy a file many times over."""
    delimiter = b"\r\n--" + boundary.encode(errors="replace")
    start = body.find(delimiter[2:])
    while start >= 0 and (end := body.find(delimiter, start + 1)) >= 0:
        if (gap := body.find(b"\r\n\r\n", start, min(end, start + 16384))) >= 0:
            part = BytesHeaderParser().parsebytes(body[start:gap].partition(b"\r\n")[2])
            if part.get_param("name", header="content-disposition") == "model":
                return body[gap + 4 : end].decode(errors="replace")
        start = end + 2
    return ""
