"""Private filters about the play's hosts: whom it contacts, and how."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..plugin_utils._config import inventory
from ..plugin_utils._operations import look


def _cluster_hosts(groups: inventory.Groups) -> list[str]:
    """With no cluster the play still has to start somewhere, to say what is wrong."""
    return inventory.hosts(groups) or ["localhost"]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"_cluster_hosts": _cluster_hosts, "_is_controller": look.is_controller}
