"""How the settings of monitoring are read."""

from __future__ import annotations

import ipaddress
import re
from typing import Any

from ...module_utils._core.errors import SparkError


def network(name: str, value: Any) -> str:
    text = str(value).strip()
    try:
        found = ipaddress.ip_network(text, strict=False)
    except ValueError:
        found = None
    if found is None or "%" in text or text.isdecimal():
        raise SparkError(
            f"{name} has {text[:60]!r}. Each entry must be an address or a network, such as 192.168.1.20 or "
            "172.17.0.0/16. The firewall cannot go by a name."
        )
    return str(found)


def alertmanager(name: str, value: Any) -> str:
    found = re.fullmatch(r"([A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:]{2,39}\]):([0-9]{1,5})", text := str(value).strip())
    if not found or not 0 < int(found[2]) < 2**16:
        raise SparkError(f"{name} has {text[:60]!r}. Each entry must be a host and a port, such as 192.168.1.20:9093.")
    return text
