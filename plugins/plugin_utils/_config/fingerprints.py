"""Short digests of the settings that shape a set-up, by which status sees a changed inventory without planning."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from .._core import resources
from .model_spec import FLAT, Entry
from .settings import Settings, parse, short_digest

NODES, FILES = "the nodes", "the content of a recipe or template"
UNKNOWN = "?"
_OF_THE_CLUSTER = (
    *("spark_transport", "spark_accelerator", "spark_cuda_", "spark_use_tuned", "ray_cluster_", "vllm_build_"),
    *("cx7_netplan_mode", "cx7_netplan_pool", "cx7_netplan_addresses"),
    *("vllm_serve_backend_port", "vllm_serve_cluster_port", "vllm_serve_firewall", "vllm_serve_media_domains"),
)
_OF_ONE_RUN = ("vllm_build_update", "vllm_build_jobs", "vllm_build_keep", "vllm_build_apt_packages")


def of(settings: Settings, given: Entry, resolved: Entry | None) -> dict[str, str]:
    """Those that differ from their default. `resolved` is the entry with its files read, if they could be."""
    values, defaults = _values(settings.of(given)), _defaults()
    found = {name: short_digest(value) for name, value in values.items() if value != defaults[name]}
    if resolved != given:
        found[FILES] = short_digest(list(_contents(resolved))) if resolved else UNKNOWN
    return found


def with_nodes(fingerprints: Mapping[str, str], hosts: Sequence[str]) -> dict[str, str]:
    return {**fingerprints, NODES: short_digest(list(hosts))}


def differing(stored: Mapping[str, str], wanted: Mapping[str, str]) -> list[str]:
    return [name for name in {**wanted, **stored} if wanted.get(name) not in (stored.get(name), UNKNOWN)]


def _values(settings: Settings) -> dict[str, Any]:
    names = (name for name in resources.options() if name.startswith(_OF_THE_CLUSTER) and name not in _OF_ONE_RUN)
    values = {name: getattr(settings, name) for name in (*FLAT.values(), "vllm_serve_env", *names)}
    return {**values, "vllm_build_patches": [content for _, content in settings.vllm_build_patches]}


@cache
def _defaults() -> dict[str, Any]:
    return _values(parse({}))


def _contents(entry: Entry) -> Iterator[object]:
    """A recipe gives flags and variables, and may also fill in the entry's own fields."""
    yield entry.args.files()
    if entry.recipe:
        yield from (entry.imported.args, entry.imported.env, entry.imported.taken, entry.model)


# Among a set-up's fingerprints: the parts of a recipe from an address, each as PART=DIGEST.
FETCHED = "the recipe at its address"
