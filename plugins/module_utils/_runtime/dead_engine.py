"""vLLM's API outlives its engine by up to 5 s, and fails each request at once. A balancer would prefer it."""

from __future__ import annotations

import asyncio
import os
import socket
from contextlib import suppress
from functools import reduce
from typing import Any

from .._core import proc

_POLL_S = 0.02


def stop_listening_if_dead(app: Any) -> bool:
    """Returns whether vLLM knows that its engine is dead."""
    if is_dead := bool(_reach(app, "state.engine_client.errored")):
        _stop_listening(app)
    return is_dead


async def watch(app: Any) -> None:
    while not stop_listening_if_dead(app):
        # vLLM learns of a killed engine only once its workers have ended too.
        engines = _reach(app, "state.engine_client.engine_core.resources.engine_manager.processes") or ()
        if any(proc.stat(str(engine.pid))[:1] == ["Z"] for engine in engines):
            _stop_listening(app)
        await asyncio.sleep(_POLL_S)


def _reach(app: Any, path: str) -> Any:
    """None where this vLLM has no such thing."""
    return reduce(lambda owner, name: getattr(owner, name, None), path.split("."), app)


def _stop_listening(app: Any) -> None:
    """A refused connection makes the gateway try another replica."""
    for server in _reach(app, "state.server.servers") or ():
        copies = [socket.socket(fileno=os.dup(listener.fileno())) for listener in server.sockets or ()]
        server.close()
        for copy in copies:
            # A forked worker holds the socket too, so closing ours would leave it listening.
            with copy, suppress(OSError):
                copy.shutdown(socket.SHUT_RDWR)
