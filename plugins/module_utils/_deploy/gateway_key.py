"""The keys that the gateway and Prometheus show to the back ends."""

from __future__ import annotations

import hmac


def backend_key(token: str) -> str:
    """Return the key that the gateway shows to vLLM, or nothing without a token.

    It comes from the cluster's token, so a change of the owner's keys touches no back end.
    """
    return hmac.new(token.encode(), b"spark-gateway", "sha256").hexdigest() if token else ""


def metrics_key(token: str) -> str:
    """Return the key that Prometheus shows to vLLM. It opens /metrics alone."""
    return hmac.new(token.encode(), b"spark-prometheus", "sha256").hexdigest() if token else ""
