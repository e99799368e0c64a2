"""vLLM's API outlives its engine by up to 5 s, and fails each request at once. A balancer would prefer it."""

from __future__ import annotations

import asyncio
import os
import socket
from contextlib import suppress
from typing import Any

_POLL_S = 0.02


def stop_listening_if_dead(app: Any) -> bool:
    """Returns whether the engine is dead. A refused connection makes the gateway try another replica."""
    state = getattr(app, "state", None)
    if not getattr(getattr(state, "engine_client", None), "errored", False):
        return False
    for server in getattr(getattr(state, "server", None), "servers", ()):
        copies = [socket.socket(fileno=os.dup(listener.fileno())) for listener in server.sockets or ()]
        server.close()
        for copy in copies:
            # A forked worker holds the socket too, so closing ours would leave it listening.
            with copy, suppress(OSError):
                copy.shutdown(socket.SHUT_RDWR)
    return True


async def watch(app: Any) -> None:
    while not stop_listening_if_dead(app):
        await asyncio.sleep(_POLL_S)
