"""Which addresses are private."""

from __future__ import annotations

from collections.abc import Iterable
from ipaddress import ip_network

PRIVATE = tuple(
    map(
        ip_network,
        (
            *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "169.254.0.0/16"),
            "100.64.0.0/10",  # Tailscale's
            *("::1/128", "fc00::/7", "fe80::/10"),
        ),
    )
)


def public(networks: Iterable[str]) -> list[str]:
    """Return those that reach beyond the private ranges."""

    def is_private(text: str) -> bool:
        network = ip_network(text)
        return any(network[0] in one and network[-1] in one for one in PRIVATE)

    return [network for network in networks if not is_private(network)]
