"""ASGI middleware that asks for the key on every route. vLLM's own check leaves /invocations and others open."""

from __future__ import annotations

import hmac
import json
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from .._core.layout import Layout
from .._deploy.store import Deployment
from .live_settings import LiveSettings

IMPORT_PATH = "spark_vllm._runtime.guard.Guard"
CONFIG_VARIABLE, DEPLOYMENT_VARIABLE = "SPARK_VLLM_CONFIG_DIR", "SPARK_VLLM_DEPLOYMENT"
_REFUSAL = json.dumps(
    {
        "error": {
            "message": "Send the API key as: Authorization: Bearer KEY",
            "type": "authentication_error",
            "code": 401,
        }
    }
).encode()

Send = Callable[[Mapping[str, Any]], Awaitable[None]]


class Guard:
    """The key and the policy are read again when they change, so neither needs a restart."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app
        layout = Layout(config_dir=os.environ[CONFIG_VARIABLE])
        self._settings = LiveSettings(Deployment(layout, os.environ[DEPLOYMENT_VARIABLE]))

    async def __call__(self, scope: Mapping[str, Any], receive: Any, send: Send) -> None:
        if scope["type"] == "lifespan" or self._admits(scope):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            headers = [(b"content-type", b"application/json"), (b"www-authenticate", b"Bearer")]
            await send({"type": "http.response.start", "status": 401, "headers": headers})
            await send({"type": "http.response.body", "body": _REFUSAL})

    def _admits(self, scope: Mapping[str, Any]) -> bool:
        self._settings.refresh()
        policy, key = self._settings.policy, self._settings.secrets.key.encode()
        path, headers = scope["path"].removeprefix(scope.get("root_path", "")), dict(scope["headers"])
        if not policy.require_key or path == "/health" or (policy.open_metrics and path == "/metrics"):
            return True
        if scope.get("method") == "OPTIONS" and {b"origin", b"access-control-request-method"} <= set(headers):
            return True  # a browser's preflight carries no key, and vLLM's CORS layer answers it
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        offered = bearer.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        return bool(key) and hmac.compare_digest(offered, key)
