"""How each setting is read that has more rules than its type. Every reader looks at one value alone."""

from __future__ import annotations

import ipaddress
import posixpath
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ...module_utils._core.errors import SparkError
from ...module_utils._deploy import secrets
from ...module_utils._models.model import Source
from .._sizing.cache import KV_DTYPES
from . import flags, values

Reader = Callable[[str, Any], Any]
NO_MODEL = Source("")
# Uninstall removes our folders whole, so none may be one that other things live in.
_SHARED_FOLDER = re.compile(r"/[^/]*|/(home|mnt|media|usr|var)/[^/]+")
_SET_BY_THE_SERVICES = {
    "VLLM_API_KEY": "Set vllm_serve_api_key.",
    "VLLM_HOST_IP": "Each node gets its own fabric address.",
    "RAY_ADDRESS": "It follows from the inventory.",
}


def between(low: int, high: int = 2**63) -> Reader:
    return partial(values.integer, low=low, high=high)


def or_auto(read: Reader) -> Reader:
    return lambda name, value: None if str(value).strip().lower() in ("auto", "") else read(name, value)


def each(read: Reader) -> Reader:
    return lambda name, value: [read(name, item) for item in values.items(name, value)]


def distinct(name: str, value: Any) -> list[str]:
    return list(dict.fromkeys(each(values.text)(name, value)))


def concurrencies(name: str, value: Any) -> list[int]:
    return [values.integer(name, item, 1, 1024) for item in values.items(name, value) or [0]]


def node_counts(name: str, value: Any) -> list[int]:
    return sorted(set(each(between(1, 64))(name, values.items(name, value) or [value])))


def node_memory(name: str, value: Any) -> float:
    if not 1 <= (gib := values.number(name, value)) <= 4096:
        raise SparkError(f"{name} is {gib:g}. It must be one node's memory in GiB, from 1 to 4096, such as 119.6.")
    return gib


def path(name: str, value: Any) -> str:
    found = posixpath.normpath(values.text(name, value))
    if not re.fullmatch(r"(/[\w.+-]+)+", found, re.ASCII):
        raise SparkError(
            f"{name} is {value!r}. It must be an absolute path of letters, digits and ._+- alone, "
            "because compilers and PATH cannot take others."
        )
    return found


def own_folder(name: str, value: Any) -> str:
    if _SHARED_FOLDER.fullmatch(found := path(name, value)):
        raise SparkError(f"{name} is {found}, which holds other things. Name a folder of its own: {found}/spark-vllm.")
    return found


def account(name: str, value: Any) -> str:
    user = values.text(name, value)
    if user == "root" or not re.fullmatch(r"[a-z_][a-z0-9_-]{0,30}", user):
        raise SparkError(f"{name} is {user!r}. It must name an unprivileged account, such as spark-vllm.")
    return user


def kv_dtype(name: str, value: Any) -> str:
    dtype = values.text(name, value).lower()
    if dtype not in KV_DTYPES:
        raise SparkError(
            f"{name} is {dtype[:40]!r}. It must be a type such as fp8: one of {', '.join(KV_DTYPES)}. "
            "Others can be given as --kv-cache-dtype, and are then not sized."
        )
    return dtype


def speculation(name: str, value: Any) -> flags.Flags:
    """Return it as the owner's flags, of which `auto` has none. The nulls take a recipe's away."""
    word, nulls = str(value).strip().lower(), dict.fromkeys(flags.SPECULATIVE)
    if word in ("auto", ""):
        return flags.Flags()
    if word in values.NO:
        return flags.parse(nulls, "owner")
    if (isinstance(value, dict) or word.startswith("{")) and (mapping := values.mapping(name, value)):
        return flags.parse({**nulls, flags.SPECULATIVE[0]: mapping}, "owner")
    raise SparkError(
        f"{name} is {str(value)[:80]!r}. It must be auto, which turns MTP on where owners report a gain, off, or "
        'vLLM\'s own mapping. To insist on MTP, give {"method": "mtp", "num_speculative_tokens": 2}.'
    )


def cuda_compat(name: str, value: Any) -> str:
    """Return a CUDA version, `true` for the one that the releases need, or nothing."""
    given = values.text(name, value) or "no"
    try:
        return given if re.fullmatch(r"\d\d\.\d", given) else "true" if values.flag(name, given) else ""
    except SparkError:
        raise SparkError(f"{name} is {given[:40]!r}. It must be true, false, or a CUDA version such as 13.2.") from None


def optional_model(name: str, value: Any) -> Source | None:
    text = values.text(name, value)
    return values.source(name, text) if text else None


def model(name: str, value: Any) -> Source:
    return optional_model(name, value) or NO_MODEL


def models(name: str, value: Any) -> list[Source]:
    return [values.source(f"An entry of {name}", str(item)) for item in values.items(name, value)]


def args(name: str, value: Any) -> flags.Flags:
    return flags.parse(value, "owner", name)


def recipe(name: str, value: Any) -> str:
    text = values.text(name, value)
    if "://" in text and not text.startswith("https://"):
        raise SparkError(f"{name} is {text[:80]!r}. It must be a file on the controller, or an https address.")
    return text


def model_names(name: str, value: Any) -> list[str]:
    names = [str(item).strip() for item in values.items(name, value)]
    if any(not one or one.startswith("-") for one in names):
        raise SparkError(f"{name} has a name that is empty or starts with -, which vLLM takes for a flag.")
    return names


def address(name: str, value: Any) -> str:
    try:
        ipaddress.ip_address(text := values.text(name, value))
    except ValueError:
        raise SparkError(f"{name} is {value!r}. It must be an address, such as 127.0.0.1.") from None
    return text


def rail_network(name: str, value: Any) -> str:
    text = str(value).strip()
    try:
        is_sound = "/" in text and 8 <= ipaddress.IPv4Interface(text).network.prefixlen <= 30
    except ValueError:
        is_sound = False
    if not is_sound:
        raise SparkError(f"{name} has {text[:60]!r}. It must be IPv4 with a prefix of 8 to 30, such as 10.77.0.1/24.")
    return text


def server_env(name: str, value: Any) -> dict[str, str | None]:
    """Return the variables for vLLM. It reads switches as numbers, so YAML's true is 1. A null removes a variable."""
    env: dict[str, str | None] = {}
    for variable, given in values.mapping(name, value).items():
        text = env[str(variable)] = None if given is None else str(int(given) if isinstance(given, bool) else given)
        if text is not None and (not re.fullmatch(r"[A-Za-z_]\w*", str(variable), re.ASCII) or "\0" in text):
            raise SparkError(
                f"{name} has {str(variable)[:60]!r}, which is no variable. A name has letters, digits and _ alone."
            )
        if text is not None and variable in _SET_BY_THE_SERVICES:
            raise SparkError(
                f"{name} sets {variable}, which the services set themselves. {_SET_BY_THE_SERVICES[variable]}"
            )
    if env.get("VLLM_USE_RUST_FRONTEND") not in (None, "0"):
        raise SparkError(
            f"{name} sets VLLM_USE_RUST_FRONTEND, and that front end would not load the key check. Remove it."
        )
    return env


def secret(name: str, value: Any) -> str:
    if isinstance(value, (dict, list)):
        raise SparkError(f"{name} is not text. Put it in quotes.")
    return str(value).strip()


def api_key(name: str, value: Any) -> str:
    if (key := secret(name, value)) and not secrets.SHAPE.fullmatch(key):
        raise SparkError(f"{name} must be up to 512 ASCII characters with no space, as it travels in a header.")
    return key


def allowed_network(name: str, value: Any) -> str:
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


BY_TYPE: dict[str, Reader] = {
    "bool": values.flag,
    "str": values.text,
    "list": each(lambda _, item: str(item)),
    "dict": lambda name, value: {str(key): str(item) for key, item in values.mapping(name, value).items()},
}
