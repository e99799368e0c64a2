"""Short digests of all that the inventory says about a set-up. Each set-up stores those that it was planned from.

They are a stored format: equal ones tell an upgrade of the collection from an owner's change, for the rollback.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...module_utils._core import codec
from ...module_utils._core.records import digest
from . import settings
from .settings import RULES, ClusterSettings, HostSettings, ModelSpec, ReleaseSpec

NODES, FILES = "the nodes", "the content of a recipe or template"
FETCHED = "the recipe at its address"  # its parts, each as PART=DIGEST
UNKNOWN = "?"
_ARGS, _ENV = "vllm_serve_args", "vllm_serve_env"


def short_digest(value: object) -> str:
    """Return a digest that tells a change, and is too short to confirm a guess at a secret."""
    return digest(codec.encode(value))[:6]


def of_model(given: ModelSpec, resolved: ModelSpec | None) -> dict[str, str]:
    """Return those of a spec as it was written, and of its files. `resolved` has these read, if they could be."""
    found = _of(replace(given, args=settings.default(_ARGS)))
    found |= {_ARGS: short_digest({"flags": given.args.flags})} if given.args.flags else {}
    if resolved != given:
        found[FILES] = short_digest(list(_contents(resolved))) if resolved else UNKNOWN
    if not resolved or resolved.imported.fetched:
        parts = resolved.imported.fetched.items() if resolved else ()
        found[FETCHED] = " ".join(f"{part}={content}" for part, content in parts) or UNKNOWN
    return found


def of_setup(spec: ModelSpec | None, cluster: ClusterSettings, hosts: Mapping[str, HostSettings]) -> dict[str, str]:
    """Return all of one set-up. `hosts` has the leader first, and a follower's count where they differ from its."""
    release = spec.release if spec else cluster.release
    found = _of(release) | _of(cluster)
    if release.patches:  # whose names say nothing about the release
        found["vllm_build_patches"] = short_digest([content for _, content in release.patches])
    if spec:
        hosts = {host: replace(own, vllm_serve_env={**own.vllm_serve_env, **spec.env}) for host, own in hosts.items()}
    leader, *followers = hosts
    found |= (usual := _of(hosts[leader]))
    for host in followers:
        own = _of(hosts[host])
        found |= {f"{name} of {host}": own.get(name, "unset") for name in differing(usual, own)}
    return {**(spec.fingerprints if spec else {}), **found, NODES: short_digest(list(hosts))}


def differing(stored: Mapping[str, str], wanted: Mapping[str, str]) -> list[str]:
    return [name for name in {**wanted, **stored} if wanted.get(name) not in (stored.get(name), UNKNOWN)]


def written_as(name: str, spec: ModelSpec) -> str:
    """Return what the owner of this spec calls the variable that a fingerprint is of."""
    fields = {flat: field for field, flat in settings.variables_of(ModelSpec).items()}
    if name == _ENV and spec.env:  # one digest covers both
        return f"{_ENV} or {spec.variables['env' if spec.variables.entry else 'args']}"
    return spec.variables[fields[name]] if name in fields else name


def _of(part: ClusterSettings | HostSettings | ModelSpec | ReleaseSpec) -> dict[str, str]:
    """Return a digest of each value that shapes a set-up and is not its default, so a new variable changes none."""
    return {
        variable: short_digest(value)
        for name, variable in settings.variables_of(type(part)).items()
        if RULES[variable].effect == "setup" and (value := getattr(part, name)) != settings.default(variable)
    }


def _contents(spec: ModelSpec) -> Iterator[object]:
    """Yield what its files say. A recipe gives flags and variables, and may also fill in the spec's own fields."""
    yield spec.args.files()
    if spec.recipe:
        yield from ({"flags": spec.imported.args.flags}, spec.imported.env, spec.imported.taken, spec.model)
