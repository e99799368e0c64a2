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
from ...module_utils._ops.log_excerpt import MOST_LINES
from .._core import resources
from .._sizing.cache import KV_DTYPES
from . import build_readers as build
from . import flags, gateway_readers, values


def _allowed_network(name: str, value: Any) -> str:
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


def _alertmanager(name: str, value: Any) -> str:
    found = re.fullmatch(r"([A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:]{2,39}\]):([0-9]{1,5})", text := str(value).strip())
    if not found or not 0 < int(found[2]) < 2**16:
        raise SparkError(f"{name} has {text[:60]!r}. Each entry must be a host and a port, such as 192.168.1.20:9093.")
    return text


Reader = Callable[[str, Any], Any]
# Uninstall removes our folders whole, so none may be one that other things live in.
_SHARED_FOLDER = re.compile(r"/[^/]*|/(home|mnt|media|usr|var)/[^/]+")
_SET_BY_THE_SERVICES = {
    "VLLM_API_KEY": "Set vllm_serve_api_key.",
    "VLLM_HOST_IP": "Each node gets its own fabric address.",
    "RAY_ADDRESS": "It follows from the inventory.",
}


def _between(low: int, high: int = 2**63) -> Reader:
    return partial(values.integer, low=low, high=high)


def _or_auto(read: Reader) -> Reader:
    return lambda name, value: None if str(value).strip().lower() in ("auto", "") else read(name, value)


def _each(read: Reader) -> Reader:
    return lambda name, value: [read(name, item) for item in values.items(name, value)]


def _node_counts(name: str, value: Any) -> list[int]:
    return sorted(set(_each(_between(1, 64))(name, values.items(name, value) or [value])))


def _node_memory(name: str, value: Any) -> float:
    if not 1 <= (gib := values.number(name, value)) <= 4096:
        raise SparkError(f"{name} is {gib:g}. It must be one node's memory in GiB, from 1 to 4096, such as 119.6.")
    return gib


def _path(name: str, value: Any) -> str:
    path = posixpath.normpath(values.text(name, value))
    if not re.fullmatch(r"(/[\w.+-]+)+", path, re.ASCII):
        raise SparkError(
            f"{name} is {value!r}. It must be an absolute path of letters, digits and ._+- alone, "
            "because compilers and PATH cannot take others."
        )
    return path


def _own_folder(name: str, value: Any) -> str:
    if _SHARED_FOLDER.fullmatch(path := _path(name, value)):
        raise SparkError(f"{name} is {path}, which holds other things. Name a folder of its own: {path}/spark-vllm.")
    return path


def _account(name: str, value: Any) -> str:
    user = values.text(name, value)
    if user == "root" or not re.fullmatch(r"[a-z_][a-z0-9_-]{0,30}", user):
        raise SparkError(f"{name} is {user!r}. It must name an unprivileged account, such as spark-vllm.")
    return user


def _kv_dtype(name: str, value: Any) -> str:
    dtype = values.text(name, value).lower()
    if dtype not in KV_DTYPES:
        raise SparkError(
            f"{name} is {dtype[:40]!r}. It must be a type such as fp8: one of {', '.join(KV_DTYPES)}. "
            f"Others can go in {flags.SETTING}, and are then not sized."
        )
    return dtype


def _speculation(name: str, value: Any) -> flags.Flags:
    """As the owner's flags, of which `auto` has none. The nulls take a recipe's away."""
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


def _cuda_compat(name: str, value: Any) -> str:
    """A CUDA version, `true` for the one that the releases need, or nothing."""
    given = values.text(name, value) or "no"
    try:
        return given if re.fullmatch(r"\d\d\.\d", given) else "true" if values.flag(name, given) else ""
    except SparkError:
        raise SparkError(f"{name} is {given[:40]!r}. It must be true, false, or a CUDA version such as 13.2.") from None


def _source(name: str, value: Any) -> Source | None:
    text = values.text(name, value)
    return values.source(name, text) if text else None


def _recipe(name: str, value: Any) -> str:
    text = values.text(name, value)
    if "://" in text and not text.startswith("https://"):
        raise SparkError(f"{name} is {text[:80]!r}. It must be a file on the controller, or an https address.")
    return text


def _model_name(name: str, value: Any) -> str:
    if not (text := str(value).strip()) or text.startswith("-"):
        raise SparkError(f"{name} has a name that is empty or starts with -, which vLLM takes for a flag.")
    return text


def _address(name: str, value: Any) -> str:
    try:
        ipaddress.ip_address(text := values.text(name, value))
    except ValueError:
        raise SparkError(f"{name} is {value!r}. It must be an address, such as 127.0.0.1.") from None
    return text


def _network(name: str, value: Any) -> str:
    text = str(value).strip()
    try:
        is_sound = "/" in text and 8 <= ipaddress.IPv4Interface(text).network.prefixlen <= 30
    except ValueError:
        is_sound = False
    if not is_sound:
        raise SparkError(f"{name} has {text[:60]!r}. It must be IPv4 with a prefix of 8 to 30, such as 10.77.0.1/24.")
    return text


def server_env(name: str, value: Any) -> dict[str, str | None]:
    """vLLM reads its switches as numbers, so YAML's true is 1. A null removes a variable."""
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


def _secret(name: str, value: Any) -> str:
    if isinstance(value, (dict, list)):
        raise SparkError(f"{name} is not text. Put it in quotes.")
    return str(value).strip()


def _api_key(name: str, value: Any) -> str:
    if (key := _secret(name, value)) and not secrets.SHAPE.fullmatch(key):
        raise SparkError(f"{name} must be up to 512 ASCII characters with no space, as it travels in a header.")
    return key


_BY_TYPE: dict[str, Reader] = {
    "bool": values.flag,
    "str": values.text,
    "list": _each(lambda _, item: str(item)),
    "dict": lambda name, value: {str(key): str(item) for key, item in values.mapping(name, value).items()},
}
# By the part of the plan that a bad value holds up. Those of no part stop every run.
_BY_PART: dict[str, dict[str, Reader]] = {
    "": {
        "spark_user": _account,
        "spark_cuda_home": _path,
        "spark_gpu_clock_mhz": _or_auto(_between(1000, 4000)),  # less would look like a stuck power state
        "spark_fit_nodes": _node_counts,
        "spark_fit_memory_gib": _node_memory,
        **dict.fromkeys(("spark_install_dir", "spark_data_dir", "spark_config_dir"), _own_folder),
    },
    "fabric": {
        "cx7_netplan_pool": _or_auto(_network),
        "cx7_netplan_addresses": _each(_network),
        "cx7_netplan_mtu": _between(1280, 9978),
        "cx7_netplan_revert_after": _between(5, 3600),
    },
    "release": {
        "spark_cuda_compat": _cuda_compat,
        "vllm_build_jobs": _between(0, 1024),
        "vllm_build_keep": _between(1),
        **build.READERS,
    },
    "model": {
        "spark_model": _source,
        "spark_recipe": _recipe,
        "spark_hosts": lambda name, value: list(dict.fromkeys(_each(values.text)(name, value))),
        "model_sync_draft_model": _source,
        "model_sync_extra_models": _each(lambda name, item: values.source(f"An entry of {name}", str(item))),
        "model_sync_hf_token": _secret,
        "model_sync_prune": values.prune,
        "vllm_serve_model_names": _each(_model_name),
    },
    "engine": {
        "spark_max_model_len": _or_auto(values.tokens),
        "spark_gpu_memory_utilization": _or_auto(values.fraction),
        "spark_tensor_parallel_size": _or_auto(_between(1, 1024)),
        "spark_pipeline_parallel_size": _or_auto(_between(1, 1024)),
        "spark_kv_cache_dtype": _or_auto(_kv_dtype),
        "spark_speculation": _speculation,
        "spark_trust_remote_code": _or_auto(values.flag),
        "vllm_serve_args": lambda _, value: flags.parse(value, "owner"),
    },
    "serve": {
        "ray_cluster_port": _between(1024, 65534),
        "ray_cluster_object_store_mib": _between(80, 65536),
        "vllm_serve_host": _address,
        "vllm_serve_port": _between(1024, 65535),
        "vllm_serve_cluster_port": _between(1024, 65534),
        "vllm_serve_env": server_env,
        "vllm_serve_backend_port": _between(1024, 65000),
        "vllm_serve_keys": gateway_readers.key_names,
        "vllm_serve_tls": gateway_readers.tls,
        "vllm_serve_hostnames": gateway_readers.hosts,
        "vllm_serve_media_domains": gateway_readers.hosts,
        "vllm_serve_allowed_origins": gateway_readers.origins,
        "vllm_serve_drain_seconds": _between(0, 86400),
        "vllm_serve_api_key": _api_key,
        "vllm_serve_hang_seconds": _between(0, 86400),
        "vllm_serve_load_stall_seconds": _between(10, 86400),
        "vllm_serve_peer_seconds": _between(3, 3600),
        "vllm_serve_wait_seconds": _between(5, 86400),
        "vllm_serve_restart_limit": _between(0, 1000),
        "vllm_serve_restart_delay_seconds": _between(0, 300),
        "vllm_serve_memory_floor_mib": _between(0, 2**20),
        "spark_monitoring": values.flag,
        "spark_monitoring_allow": _each(_allowed_network),
        "spark_monitoring_alertmanagers": _each(_alertmanager),
        "spark_monitoring_port": _between(1024, 65535),
        "spark_monitoring_exporter_port": _between(1024, 65535),
        "spark_monitoring_memory_mib": _between(256, 65536),
        "spark_monitoring_disk_mib": _between(512, 2**22),
        "spark_monitoring_days": _between(1, 3650),
    },
    "logs": {
        "spark_logs_since": partial(values.seconds, most_days=90),
        "spark_logs_lines": _between(20, MOST_LINES),
        "spark_logs_all": values.flag,
    },
    "bench": {
        "spark_bench_prompts": _each(values.text),
        "spark_bench_concurrency": lambda name, value: _each(_between(1, 1024))(name, values.items(name, value) or [0]),
        "spark_bench_input_tokens": _between(2),
        "spark_bench_output_tokens": _between(2),
    },
    "tune": {
        "spark_tune_minutes": _between(1, 1440),
        "spark_tune_for": values.text,
        "spark_tune_lossy": values.flag,
    },
}


def part_of(name: str) -> str:
    """The part of the plan that a setting belongs to."""
    return next((part for part, readers in _BY_PART.items() if name in readers), "")


def read(name: str, value: Any) -> Any:
    option = resources.options()[name]
    found = (_BY_PART[part_of(name)].get(name) or _BY_TYPE[option["type"]])(name, value)
    if "choices" in option and found not in option["choices"]:
        raise SparkError(f"{name} is {found!r}. It must be one of {', '.join(option['choices'])}.")
    return found
