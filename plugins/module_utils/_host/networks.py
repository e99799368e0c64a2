"""The networks that a node is on."""

from __future__ import annotations

import json
from ipaddress import ip_interface

from .._core import proc


def read() -> list[str]:
    links = json.loads(proc.run(["ip", "-j", "address"], check=False).stdout or "[]")
    addresses = (one for link in links for one in link.get("addr_info", []) if "local" in one)
    return sorted({str(ip_interface(f"{one['local']}/{one['prefixlen']}").network) for one in addresses})
