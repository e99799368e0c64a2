"""The keys that the gateway and Prometheus show to the back ends."""

from __future__ import annotations

import hmac


def backend_key(token: str) -> str:
    """It comes from the cluster's token, so a change of the owner's keys touches no back end. No token gives none."""
    return hmac.new(token.encode(), b"spark-gateway", "sha256").hexdigest() if token else ""


def metrics_key(token: str) -> str:
    """It opens /metrics alone."""
    return hmac.new(token.encode(), b"spark-prometheus", "sha256").hexdigest() if token else ""
