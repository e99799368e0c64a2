"""Asking a node's Prometheus, the dashboard's queries, and Debian's builds for tests without a lab."""

import json
import shlex
from typing import Any, NamedTuple

from . import debian
from .host import ROOT
from .node import Node

PORT, EXPORTER_PORT = 9190, 9191
FILES = ROOT / "roles/_monitoring/files"
# One older than Ubuntu 24.04's Prometheus 2.45 and node exporter 1.7, and one newer.
SUITES = ("bookworm", "trixie")


class Series(NamedTuple):
    labels: dict[str, str]
    value: float


def series(answer: dict[str, Any]) -> list[Series]:
    return [Series(one["metric"], float(one["value"][1])) for one in answer["data"]["result"]]


def query(source: Node, expression: str, address: str = "127.0.0.1") -> list[Series]:
    words = ["curl", "--silent", "--fail-with-body", "--noproxy", "*", "--data-urlencode", f"query={expression}"]
    return series(json.loads(source.output(shlex.join([*words, f"http://{address}:{PORT}/api/v1/query"]))))


def dashboard_queries(*, needing_more: bool) -> list[str]:
    """Filled in as Grafana would. A panel that needs more than the lab has says so in its description."""
    return [
        target["expr"].replace("$__rate_interval", "10m").replace("$__range", "1h")
        for panel in json.loads((FILES / "dashboard.json").read_text())["panels"]
        if panel.get("description", "").startswith("Needs ") == needing_more
        for target in panel.get("targets", ())
    ]


def command(suite: str, program: str) -> list[str]:
    """The words that run prometheus, promtool or prometheus-node-exporter."""
    root = debian.unpacked("prometheus", suite, "prometheus,prometheus-node-exporter")
    return debian.command(root, f"usr/bin/{program}")
