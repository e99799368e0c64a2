"""vLLM's API outlives its engine by up to 5 s, and fails each request at once. A balancer would prefer it."""

from __future__ import annotations

import asyncio
import os
import socket
from contextlib import ExitStack, suppress
from functools import reduce
from typing import Any

_POLL_S = 0.25


def stop_listening_if_dead(app: Any) -> bool:
    """Stop listening if vLLM knows that its engine is dead, and return whether it does."""
    if is_dead := bool(_reach(app, "state.engine_client.errored")):
        _stop_listening(app)
    return is_dead


async def watch(app: Any) -> None:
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
    """Close the API's sockets. A refused connection makes the gateway try another replica."""
    for server in _reach(app, "state.server.servers") or ():
        copies = [socket.socket(fileno=os.dup(listener.fileno())) for listener in server.sockets or ()]
        server.close()
        for copy in copies:
            # A forked worker holds the socket too, so closing ours would leave it listening.
            with copy, suppress(OSError):
                copy.shutdown(socket.SHUT_RDWR)
