"""ASGI middleware that asks for the key on every route, and counts what each of the gateway's keys uses.

vLLM's own check leaves /invocations and others open.
"""

from __future__ import annotations

import asyncio
import hmac
import json
import os
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from contextlib import suppress
from typing import Any

from .._core.layout import Layout
from .._deploy.gateway_key import backend_key, metrics_key
from .._deploy.store import Deployment
from .._deploy.usage import UNCOUNTED_HEADER, uncounted_mark
from .._schema.gateway import ANONYMOUS, KEY_HEADER
from . import dead_engine, metering, open_stream
from .live_settings import LiveSettings
from .metering import METER, Meter, Tally

IMPORT_PATH = "spark_vllm._runtime.guard.Guard"
CONFIG_VARIABLE, DATA_VARIABLE = "SPARK_VLLM_CONFIG_DIR", "SPARK_VLLM_DATA_DIR"
DEPLOYMENT_VARIABLE = "SPARK_VLLM_DEPLOYMENT"
NO_KEY, WRONG_KEY = "Send the API key as: Authorization: Bearer KEY", "The API key is wrong, or was revoked."

Scope = MutableMapping[str, Any]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]


class Guard:
    """The key and the policy are read again when they change, so neither needs a restart."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app
        layout = Layout(config_dir=os.environ[CONFIG_VARIABLE], data_dir=os.environ.get(DATA_VARIABLE, Layout.data_dir))
        deployment = Deployment(layout, os.environ[DEPLOYMENT_VARIABLE])
        self._settings, self._tally = LiveSettings(deployment), Tally(deployment)

    async def __call__(self, scope: Scope, receive: Any, send: Send) -> None:
        if scope["type"] == "lifespan":
            metering.attach(getattr(getattr(scope.get("app"), "state", None), "engine_client", None))
            watch = asyncio.create_task(dead_engine.watch(scope.get("app")))
            try:
                await self._app(scope, receive, send)
            finally:
                watch.cancel()
            return
        self._settings.refresh()
        secrets, headers = self._settings.secrets, dict(scope["headers"])
        path, offered = scope["path"].removeprefix(scope.get("root_path", "")), _offered(headers)
        if _matches(offered, backend_key(secrets.token)):
            name = headers.get(KEY_HEADER.lower().encode(), b"").decode("latin-1") or ANONYMOUS
            is_a_check = _matches(headers.get(UNCOUNTED_HEADER.lower().encode(), b""), uncounted_mark(secrets.token))
            await self._serve(scope, receive, send, "" if is_a_check else name)
        elif (
            _matches(offered, secrets.key)
            or (path == "/metrics" and _matches(offered, metrics_key(secrets.token)))
            or self._is_open(scope.get("method"), path, headers)
        ):
            await self._serve(scope, receive, send, "")
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await _refuse(send, WRONG_KEY if offered else NO_KEY)

    def _is_open(self, method: str | None, path: str, headers: Mapping[bytes, bytes]) -> bool:
        policy = self._settings.policy
        if not policy.require_key or path == "/health" or (policy.open_metrics and path == "/metrics"):
            return True
        # A browser's preflight carries no key, and vLLM's CORS layer answers it.
        return method == "OPTIONS" and {b"origin", b"access-control-request-method"} <= set(headers)

    async def _serve(self, scope: Scope, receive: Any, send: Send, counted_as: str) -> None:
        app, state, meter = scope.get("app"), scope.setdefault("state", {}), Meter()
        stream = open_stream.OpenStream(scope["path"].removeprefix(scope.get("root_path", "")))
        is_refused, before = False, METER.set(meter if counted_as else None)

        async def watched(message: Mapping[str, Any]) -> None:
            nonlocal is_refused
            # Before a client hears of a failure, so that its next request goes elsewhere.
            dead_engine.stop_listening_if_dead(app)
            is_refused = is_refused or message.get("status", 0) >= 400
            stream.see(message)
            await send(message)

        try:
            await self._app(scope, receive, watched)
        except Exception as error:
            if not stream.is_open:
                raise
            await watched(stream.ending(refusal := open_stream.refusal(error)))
            if not refusal:
                raise  # for the log
        finally:
            METER.reset(before)
            if not is_refused and (used := meter.used(state)):
                with suppress(RuntimeError):  # no thread to be had, as at an exit
                    self._tally.add(counted_as, used)


def _offered(headers: Mapping[bytes, bytes]) -> bytes:
    scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
    return bearer.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")


def _matches(offered: bytes, key: str) -> bool:
    return bool(key) and hmac.compare_digest(offered, key.encode())


async def _refuse(send: Send, message: str) -> None:
    headers = [(b"content-type", b"application/json"), (b"www-authenticate", b"Bearer")]
    body = json.dumps({"error": {"message": message, "type": "authentication_error", "code": 401}})
    await send({"type": "http.response.start", "status": 401, "headers": headers})
    await send({"type": "http.response.body", "body": body.encode()})
