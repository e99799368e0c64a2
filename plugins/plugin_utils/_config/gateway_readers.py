"""How the settings of the gateway are read."""

from __future__ import annotations

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from ...module_utils._core.errors import SparkError
from ...module_utils._schema.gateway import ANONYMOUS, MAIN_KEY
from . import values

_RESERVED_KEYS = (MAIN_KEY, ANONYMOUS)
_MOST = 256
_USUAL_PORTS = {"http": 80, "https": 443}
TlsMode = Literal["unset", "off", "auto", "given"]


@dataclass(frozen=True)
class Tls:
    """How HTTPS is set up. `cert` and `key` are paths on the controller, or PEM text."""

    mode: TlsMode
    cert: str = ""
    key: str = ""


def has_tls(mode: TlsMode) -> bool:
    return mode in ("auto", "given")


def _few(name: str, value: Any) -> list[Any]:
    if len(found := values.items(name, value)) > _MOST:
        raise SparkError(f"{name} has {len(found)} entries, and the limit is {_MOST}.")
    return found


def key_names(name: str, value: Any) -> list[str] | None:
    """Return the names, or None if the setting is unset. Each is part of a file's name, in any case."""
    if value is None:
        return None
    found = [values.text(f"An entry of {name}", item) for item in _few(name, value)]
    for at, one in enumerate(found):
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,31}", one):
            raise SparkError(
                f"Entry {at + 1} of {name} is no name for a key. Use up to 32 of letters, digits and _.-, "
                "such as laptop. The keys themselves are made for you."
            )
        if one.lower() in _RESERVED_KEYS:
            raise SparkError(f"{name} has {one}, which status uses for other requests. Choose another name.")
        if one.lower() in map(str.lower, found[:at]):
            raise SparkError(f"{name} has {one} twice. Keep one.")
    return found


def _origin(name: str, item: Any) -> str:
    """Return an origin as a browser sends it: in lower case, and with no path or usual port."""
    if (text := values.text(f"An entry of {name}", item)) == "*":
        return text
    try:
        address = urlsplit(text.lower())
        host = address.netloc.removesuffix(f":{_USUAL_PORTS.get(address.scheme)}").encode("idna").decode()
        is_sound = address.scheme and address.port != 0 and re.fullmatch(r"[\w.:\[\]-]{1,260}", host, re.ASCII)
    except ValueError:
        is_sound = None
    if not is_sound:
        raise SparkError(f"{name} has {text[:80]!r}. An origin is a scheme and a host, such as http://localhost:3000.")
    return f"{address.scheme}://{host}"


def origins(name: str, value: Any) -> list[str]:
    return list(dict.fromkeys(_origin(name, item) for item in _few(name, value)))


def _host(name: str, item: Any) -> str:
    """Return a host's name in lower case and ASCII, or its IP address. A pasted URL gives its host."""
    text = values.text(f"An entry of {name}", item).strip()
    with suppress(ValueError):
        return str(ipaddress.ip_address(text))
    with suppress(ValueError):
        host = urlsplit(text if "://" in text else f"//{text}").hostname or ""
        with suppress(ValueError):
            return str(ipaddress.ip_address(host))
        if re.fullmatch(r"[a-z0-9_][a-z0-9_.-]{0,252}", host := host.rstrip(".").encode("idna").decode()):
            return host
    raise SparkError(f"{name} has {text[:80]!r}. Name each host in full and without *, such as spark.example.org.")


def hosts(name: str, value: Any) -> list[str]:
    return list(dict.fromkeys(_host(name, item) for item in _few(name, value)))


def tls(name: str, value: Any) -> Tls:
    """Return how HTTPS is to be set up. No message shows the value, which can hold a private key."""
    wrong = SparkError(f"{name} must be off, auto, or a mapping such as {{cert: server.crt, key: server.key}}.")
    if value is None or not (word := str(value).strip().lower()):
        return Tls("unset")
    try:
        if not isinstance(value, dict) and not word.startswith("{"):
            return Tls("auto" if word == "auto" or values.flag(name, word) else "off")
        given = values.mapping(name, value)
    except SparkError:
        raise wrong from None
    if set(given) != {"cert", "key"} or not all(one and isinstance(one, str) for one in given.values()):
        raise wrong
    return Tls("given", given["cert"], given["key"])
