"""ASGI middleware that asks for the key on every route, and counts what each of the gateway's keys uses.

vLLM's own check leaves /invocations and others open. The guard also ends a failed stream with its cause, and closes
the API of a dead engine.
"""

from __future__ import annotations

import asyncio
import hmac
import json
import os
import socket
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, MutableMapping
from contextlib import ExitStack, aclosing, suppress
from contextvars import ContextVar
from dataclasses import asdict
from functools import partial, reduce
from typing import Any

from .._core.errors import SparkError
from .._core.layout import Layout
from .._deploy import activity
from .._deploy.activity import UNCOUNTED_HEADER, Usage, uncounted_mark
from .._deploy.secrets import backend_key, metrics_key
from .._deploy.store import Deployment
from .._schema.gateway import ANONYMOUS, KEY_HEADER
from .live_settings import LiveSettings

Outputs = AsyncGenerator[Any, None]
_DELAY_S = 1.0


class Meter:
    """Counts one request's tokens as the engine makes them, so no route is missed, nor an answer that is broken off."""

    def __init__(self) -> None:
        self._has_worked = False
        self._prompt_tokens = self._completion_tokens = 0

    async def watch(self, outputs: Outputs, prompt: object, *, are_deltas: bool) -> Outputs:
        self._has_worked = True
        read = len(prompt.get("prompt_token_ids") or ()) if isinstance(prompt, dict) else 0
        made: dict[int, int] = {}  # by choice
        self._prompt_tokens += read
        async with aclosing(outputs):
            async for output in outputs:
                if more := max(len(output.prompt_token_ids or ()) - read, 0):
                    read += more
                    self._prompt_tokens += more
                for choice in output.outputs if isinstance(output.outputs, list) else ():
                    self._completion_tokens += len(choice.token_ids) - (0 if are_deltas else made.get(choice.index, 0))
                    made[choice.index] = len(choice.token_ids)
                yield output

    def used(self, state: Mapping[str, Any]) -> Usage | None:
        """Return None if the model did nothing. What vLLM has told the client wins: it differs for a beam search."""
        if not self._has_worked:
            return None
        if told := getattr(state.get("request_metadata"), "final_usage_info", None):
            return Usage(1, told.prompt_tokens, told.completion_tokens or 0)
        return Usage(1, self._prompt_tokens, self._completion_tokens)


METER: ContextVar[Meter | None] = ContextVar("meter", default=None)


def attach_meter(engine: Any) -> None:
    """Have the two calls through which every route uses the model report to the request's meter."""
    for name in ("generate", "encode"):
        if call := getattr(engine, name, None):
            setattr(engine, name, partial(_metered, call))


def _metered(call: Callable[..., Outputs], *arguments: Any, **named: Any) -> Outputs:
    outputs = call(*arguments, **named)
    if not (meter := METER.get()):
        return outputs
    given = {**dict(zip(("prompt", "sampling_params"), arguments, strict=False)), **named}
    kind = getattr(given.get("sampling_params"), "output_kind", None)
    return meter.watch(outputs, given.get("prompt"), are_deltas=getattr(kind, "name", "") == "DELTA")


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
            activity.add_usage(self._deployment.layout, self._deployment.name, counts)
        except (OSError, SparkError):
            with self._lock:  # they go with the next request's
                self._counts = activity.summed(self._counts, counts)
        else:
            activity.add(self._deployment, asdict(sum(counts.values(), Usage())))


# vLLM answers these with a 400 while it still can, and their text is meant for the client.
_REFUSALS = {"VLLMClientError", "VLLMValidationError", "ValueError"}
_FAILED = "The model failed in the middle of this answer. Its log has the cause."


class OpenStream:
    """Watches one response go by, since vLLM cuts the connection if a Responses stream fails after it has begun."""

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


def _refusal_of(error: BaseException) -> str:
    """Return why vLLM has turned the request down, or nothing if it has failed. Starlette wraps a late error."""
    cause = error.__cause__ if isinstance(error, RuntimeError) and error.__cause__ else error
    return str(cause) if _REFUSALS & {kind.__name__ for kind in type(cause).__mro__} else ""


_POLL_S = 0.25


def stop_listening_if_dead(app: Any) -> bool:
    """Stop listening if vLLM knows that its engine is dead, and return whether it does."""
    if is_dead := bool(_reach(app, "state.engine_client.errored")):
        _stop_listening(app)
    return is_dead


async def watch_engine(app: Any) -> None:
    """Stop listening as soon as the engine is dead.

    vLLM learns of a killed engine only once its workers have ended too, so the kernel is asked to tell.
    """
    loop = asyncio.get_running_loop()

    def has_ended(pidfd: int) -> None:
        loop.remove_reader(pidfd)
        _stop_listening(app)

    with ExitStack() as stack:
        for engine in _reach(app, "state.engine_client.engine_core.resources.engine_manager.processes") or ():
            with suppress(OSError):  # it is gone already, which vLLM will notice
                stack.callback(os.close, pidfd := os.pidfd_open(engine.pid))
                loop.add_reader(pidfd, has_ended, pidfd)
                stack.callback(loop.remove_reader, pidfd)
        while not stop_listening_if_dead(app):
            await asyncio.sleep(_POLL_S)


def _reach(app: Any, path: str) -> Any:
    """Return the attribute at a dotted path, or None where this vLLM has no such thing."""
    return reduce(lambda owner, name: getattr(owner, name, None), path.split("."), app)


def _stop_listening(app: Any) -> None:
    """Close the API's sockets, since a refused connection makes the gateway try another replica.

    vLLM's API outlives its engine by up to 5 s, and fails each request at once. A balancer would prefer it.
    """
    for server in _reach(app, "state.server.servers") or ():
        copies = [socket.socket(fileno=os.dup(listener.fileno())) for listener in server.sockets or ()]
        server.close()
        for copy in copies:
            # A forked worker holds the socket too, so closing ours would leave it listening.
            with copy, suppress(OSError):
                copy.shutdown(socket.SHUT_RDWR)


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
            attach_meter(getattr(getattr(scope.get("app"), "state", None), "engine_client", None))
            watch = asyncio.create_task(watch_engine(scope.get("app")))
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
        stream = OpenStream(scope["path"].removeprefix(scope.get("root_path", "")))
        is_refused, before = False, METER.set(meter if counted_as else None)

        async def watched(message: Mapping[str, Any]) -> None:
            nonlocal is_refused
            # Before a client hears of a failure, so that its next request goes elsewhere.
            stop_listening_if_dead(app)
            is_refused = is_refused or message.get("status", 0) >= 400
            stream.see(message)
            await send(message)

        try:
            await self._app(scope, receive, watched)
        except Exception as error:
            if not stream.is_open:
                raise
            await watched(stream.ending(refusal := _refusal_of(error)))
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
