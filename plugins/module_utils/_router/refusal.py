"""The router's own errors, in OpenAI's shape."""

from __future__ import annotations

from aiohttp import web

_TYPES = {403: "permission_error", 404: "not_found_error", 429: "rate_limit_error", 503: "service_unavailable_error"}
_RETRY_AFTER_S = 10


class RefusalError(Exception):
    """A request that no model gets. `fields` go into the error beside its message."""

    def __init__(self, status: int, message: str, **fields: str) -> None:
        super().__init__(message)
        self.status, self.fields = status, fields

    def response(self) -> web.Response:
        kind = _TYPES.get(self.status, "invalid_request_error")
        error = {"message": str(self), "type": kind, "param": None, "code": self.status, **self.fields}
        headers = {"Retry-After": str(_RETRY_AFTER_S)} if self.status in (429, 503) else None
        return web.json_response({"error": error}, status=self.status, headers=headers)
