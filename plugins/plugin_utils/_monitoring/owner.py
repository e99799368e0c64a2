"""What an owner's own Prometheus, Grafana and browser need. None of it is secret."""

from __future__ import annotations

import shlex

from ...module_utils._monitoring import store
from .._core import templates
from .contents import FILES, Monitoring


def texts(wanted: Monitoring, address: str) -> dict[str, str]:
    """By the file's name. `address` is the leader's."""
    return {
        "scrape.yml": templates.render("scrape.yml.j2", wanted=wanted, address=address, store=store),
        **{name: (FILES / name).read_text(encoding="utf-8") for name in ("alerts.yml", "dashboard.json")},
    }


def way_in(wanted: Monitoring, login: str, address: str) -> str:
    if wanted.allowed:
        return f"Prometheus is at http://{address}:{wanted.port}, for {', '.join(wanted.allowed)}."
    tunnel = shlex.join(["ssh", "-N", "-L", f"{wanted.port}:127.0.0.1:{wanted.port}", f"{login}@{address}"])
    return f"Prometheus is at http://127.0.0.1:{wanted.port} on the leader, and elsewhere after: {tunnel}"
