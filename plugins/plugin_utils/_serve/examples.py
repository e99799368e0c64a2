"""A first request for each task, as a line for a shell."""

from __future__ import annotations

import json
import shlex
from typing import Any

from ...module_utils._schema.deployment import Task

_KEY = '-H "Authorization: Bearer $OPENAI_API_KEY"'
_CHAT = "chat/completions", {"messages": [{"role": "user", "content": "Hello!"}], "max_tokens": 256}
_REQUESTS: dict[Task, tuple[str, dict[str, Any]]] = {
    Task.GENERATE: ("completions", {"prompt": "Once upon a time", "max_tokens": 32}),
    Task.EMBED: ("embeddings", {"input": "Once upon a time"}),
    Task.RERANK: ("rerank", {"query": "Where is Paris?", "documents": ["Paris is in France.", "Bread needs flour."]}),
}


def curl(url: str, model: str, task: Task, has_chat_template: bool, context: int = 0) -> str:
    """`url` ends in /v1."""
    if task is Task.TRANSCRIBE:
        # -F would read a name that has @, < or ; as an instruction.
        form = f"--form-string {shlex.quote(f'model={model}')} -F file=@speech.wav"
        return f"curl {shlex.quote(f'{url}/audio/transcriptions')} {_KEY} {form}"
    path, fields = _CHAT if task is Task.GENERATE and has_chat_template else _REQUESTS[task]
    if context and isinstance(tokens := fields.get("max_tokens"), int):
        fields = {**fields, "max_tokens": max(min(tokens, context // 4), 1)}
    body = shlex.quote(json.dumps({"model": model, **fields}))
    return f"curl {shlex.quote(f'{url}/{path}')} {_KEY} -H 'Content-Type: application/json' -d {body}"
