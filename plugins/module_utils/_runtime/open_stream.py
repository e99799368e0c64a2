"""Ends an event stream with its cause. vLLM cuts the connection if a Responses stream fails after it has begun."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

# vLLM answers these with a 400 while it still can, and their text is meant for the client.
_REFUSALS = {"VLLMClientError", "VLLMValidationError", "ValueError"}
_FAILED = "The model failed in the middle of this answer. Its log has the cause."


class OpenStream:
    """Watches one response go by."""

    def __init__(self, path: str) -> None:
        self.is_open, self._path = False, path

    def see(self, message: Mapping[str, Any]) -> None:
        if message["type"] == "http.response.start":
            self.is_open = dict(message.get("headers", ())).get(b"content-type", b"").startswith(b"text/event-stream")
        elif not message.get("more_body"):
            self.is_open = False

    def ending(self, refusal: str) -> dict[str, Any]:
        """Return the last message. The SDKs raise its `error`, and Codex reads only that of a failed `response`."""
        kind = "invalid_request_error" if refusal else "server_error"
        error = {"message": refusal or _FAILED, "type": kind, "code": 400 if refusal else 500}
        event: dict[str, Any] = {"type": "error", "error": error}
        if self._path.startswith("/v1/responses"):
            own = {"code": "invalid_prompt" if refusal else kind, "message": error["message"]}
            event.update(type="response.failed", response={"object": "response", "status": "failed", "error": own})
        return {"type": "http.response.body", "body": f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()}


def refusal(error: BaseException) -> str:
    """Return why vLLM has turned the request down, or nothing if it has failed. Starlette wraps a late error."""
    cause = error.__cause__ if isinstance(error, RuntimeError) and error.__cause__ else error
    return str(cause) if _REFUSALS & {kind.__name__ for kind in type(cause).__mro__} else ""
