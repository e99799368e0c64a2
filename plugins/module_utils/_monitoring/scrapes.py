"""Asking the leader's Prometheus how its scrapes fare."""

from __future__ import annotations

import http.client
import json
import time
from contextlib import closing
from typing import Any
from urllib.parse import quote

from .._core import systemd
from .._core.errors import SparkError
from .._schema.deployment import LOOPBACK
from .store import NODE_JOB, PROMETHEUS, VLLM_JOB

_WAIT_S = 60


def _ask(port: int, path: str, part: str) -> list[Any]:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", f"/api/v1/{path}")
            return list(json.load(connection.getresponse())["data"][part])
    except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
        return []


def failing(port: int, job: str) -> list[str] | None:
    """Return each target that is not up, with the reason.

    Return None while Prometheus does not answer or knows of no target.
    """
    own = [one for one in _ask(port, "targets?state=active", "activeTargets") if one["scrapePool"] == job]
    down = [
        f"{one['labels'].get('deployment') or one['labels']['instance']}: {one['lastError'] or 'not scraped yet'}"
        for one in own
        if one["health"] != "up"
    ]
    return down if own else None


def prove(port: int) -> list[str]:
    """Wait until every node has been scraped, and return what else is missing. A deployment may just be restarting."""
    deadline = time.monotonic() + _WAIT_S
    while True:
        nodes, servers = failing(port, NODE_JOB), failing(port, VLLM_JOB)
        if nodes == servers == [] or time.monotonic() > deadline:
            break
        time.sleep(0.25)
    if nodes is None:
        said = systemd.journal(PROMETHEUS, lines=10).strip()
        raise SparkError(f"Prometheus does not answer on port {port}. Its log ends:\n{said}")
    if nodes:
        raise SparkError(
            "\n".join(["The model is served, but Prometheus cannot read these nodes:", *nodes])
            + "\nWith ufw on, allow that port from the leader. Otherwise see --tags logs."
        )
    failed = [one["metric"] for one in _ask(port, f"query?query={quote('sparks_collector_success == 0')}", "result")]
    return [
        *(["no deployment is listed: see --tags logs"] if servers is None else servers),
        *(f"{one['source']} of {one['instance']}: see --tags logs" for one in failed),
    ]
