"""What the services add to a rank's environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._core import versions
from ...module_utils._core.redact import is_secret_name
from ...module_utils._runtime import gdn_kernels
from ...module_utils._runtime.commands import MEDIA_FLAG, MEDIA_VARIABLE
from .._settings.settings import Settings

_PATIENT = {
    # Our watchdog tells a slow start or a compile from a hang. vLLM's own clocks cannot.
    "VLLM_ENGINE_READY_TIMEOUT_S": "86400",
    "VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS": "3600",
    "RAY_DEDUP_LOGS": "0",  # or Ray drops a follower's lines that resemble the leader's
}
_PATIENT_COMPILED_GRAPHS = {"RAY_CGRAPH_get_timeout": "3600"}
_FIRST_WITHOUT_COMPILED_GRAPHS = (0, 33)
_WITH_GDN_KERNELS_IN_MEMORY = "0.33.0"  # by the FlashInfer that it pins
_OF_EACH_NODE = ("GLOO_SOCKET_IFNAME", "NCCL_IB_HCA", "NCCL_SOCKET_IFNAME", "VLLM_HOST_IP")


def of_service(rank: Mapping[str, str], settings: Settings, version: str) -> dict[str, str]:
    """The owner's null removes a variable. The service adds VLLM_HOST_IP, once it knows its address."""
    old = _PATIENT_COMPILED_GRAPHS if versions.numbers(version) < _FIRST_WITHOUT_COMPILED_GRAPHS else {}
    kept = {gdn_kernels.VARIABLE: "1"} if version == _WITH_GDN_KERNELS_IN_MEMORY else {}
    media = {MEDIA_VARIABLE: " ".join(_media_domains(settings)) or None}
    wanted = {**_PATIENT, **old, **kept, **media, **rank, **settings.vllm_serve_env}
    return {name: value for name, value in wanted.items() if value is not None}


def _media_domains(settings: Settings) -> list[str]:
    """Return those of the setting and of the owner's own flag, whose place the service's flag takes."""
    own = (flag for flag in settings.vllm_serve_args.flags if flag.name == MEDIA_FLAG and flag.value)
    return [*settings.vllm_serve_media_domains, *(word for flag in own for word in flag.words[1:] or [str(flag.value)])]


def not_forwarded_env(envs: Sequence[Mapping[str, str]]) -> list[str]:
    names = {name for env in envs for name in env}
    differing = {name for name in names if len({env.get(name) for env in envs}) > 1}
    return sorted({*_OF_EACH_NODE, *differing, *filter(is_secret_name, names)})
