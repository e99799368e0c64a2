"""The caches that vLLM keeps outside its budget. On a Spark they come out of the same memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...module_utils._core.findings import Finding
from .._settings import flags, values
from .._settings.flags import SETTING, Flags
from .._sizing.config import Config
from .._sizing.fit import GIB, Node
from . import backends, choices
from .verdicts import SAFE_HEADROOM, gib

_MEDIA, _OFFLOAD = "mm-processor-cache-gb", "kv-offloading-size"
_USUAL_MEDIA_GIB, _SMALL_MEDIA_GIB = 4, 1


@dataclass(frozen=True)
class HostCaches:
    """Bytes. The first node caches processed images and sound, and each node has its part of an offloaded KV cache."""

    media: int = 0
    offloaded: int = 0

    def of_rank(self, rank: int) -> dict[str, int]:
        """Return those that this rank's node holds, by the flag that sizes each."""
        return {f"--{_MEDIA}": 0 if rank else self.media, f"--{_OFFLOAD}": self.offloaded}

    def __str__(self) -> str:
        parts = {
            "of processed images and sound on the first node": self.media,
            "of offloaded KV cache on each node": self.offloaded,
        }
        return " and ".join(f"{gib(size)} GiB {what}" for what, size in parts.items() if size)


def caches(config: Config, given: Flags, nodes: int) -> HostCaches:
    # The API's processes and the engine's each have a copy, unless they share one.
    engines = choices.number(given, "data-parallel-size", 1)
    is_shared = given.value("mm-processor-cache-type") == "shm"
    copies = 1 if is_shared else choices.number(given, "api-server-count", engines) + engines
    takes_media = backends.has_tower(config) and not given.switch("language-model-only")
    connector = Config({}, given.mapping("kv-transfer-config")).part("kv_connector_extra_config")
    offloaded = _bytes(given, _OFFLOAD, 0) or connector.hint("cpu_bytes_to_use")
    return HostCaches(copies * _bytes(given, _MEDIA, _USUAL_MEDIA_GIB) * takes_media, offloaded // nodes)


def economical(config: Config, given: Flags) -> Flags:
    """Return the command line with a small cache of media, unless that has been given a size."""
    return given.over(flags.parse({_MEDIA: _SMALL_MEDIA_GIB})) if caches(config, given, 1).media else given


def is_short(held: HostCaches, nodes: Sequence[Node]) -> bool:
    return nodes[0].total - nodes[0].budget - held.media - held.offloaded < SAFE_HEADROOM


def findings(given: Flags) -> Iterator[Finding]:
    if _bytes(given, "cpu-offload-gb", 0):
        evidence = "--cpu-offload-gb frees nothing on a Spark, whose CPU and GPU share one memory."
        yield Finding("cpu-offload-useless", "warning", evidence, f"Remove it from {SETTING}.")


def _bytes(given: Flags, flag: str, default: float) -> int:
    typed = given.value(flag)
    size = default if typed in (None, "", "None") else values.number(f"--{flag} in {SETTING}", typed)
    return int(max(size, 0) * GIB)
