"""Deployments that share a node load one at a time, since vLLM judges its own use by the memory that is free."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Collection
from pathlib import Path


class Turn:
    """A lock on the node, which ends with its holder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._descriptor = folder, -1

    def hold(self, wanted: bool) -> bool:
        """Take it if it is free, or give it up. Returns whether it is held."""
        if wanted and self._descriptor < 0:
            self._descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                wanted = False
        if not wanted and self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
        return wanted


def asked(hosts: Collection[str], holding: Collection[str]) -> list[str]:
    """Return the hosts that are to hold their turn now.

    All deployments go by name, so that no two wait for each other.
    """
    order = sorted(hosts)
    return order[: next((at for at, host in enumerate(order, 1) if host not in holding), len(order))]
