"""Whether a packet of some size gets to a peer whole."""

from __future__ import annotations

from .._core import proc

HEADERS = 28  # of IP and ICMP, which count toward the MTU


def ping(source: str, target: str, mtu: int = 84, tries: int = 1) -> bool:
    """Return whether the target answers. `source` is an address or an interface. Each try waits a second."""
    argv = ["ping", "-n", "-q", "-c", "1", "-W", "1", "-M", "do", "-s", str(mtu - HEADERS), "-I", source, target]
    return any(proc.run(argv, check=False).returncode == 0 for _ in range(tries))
