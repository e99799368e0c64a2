"""Which release the nodes should have, what serving it needs, and how hard its compile may push the leader."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core import versions
from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._core.records import digest
from ...module_utils._host.host import SystemFacts
from ...module_utils._nccl.results import check_library
from ...module_utils._releases import store
from ...module_utils._releases.facts import ReleaseFacts, ReleaseRequest
from ...module_utils._releases.recipe import NIGHTLY, Recipe
from ...module_utils._releases.store import StoredRelease
from .._config.settings import Settings
from .._core.wording import gib
from .._knowledge import catalog, releases
from . import release_inputs
from .cluster import Cluster

GIB = 2**30
# The GiB that compiling the hungriest files takes, and last any other file. `make test-source WHOLE=1` measures them.
_COMPILE_PEAKS = {"cuda": (11, 9, 9, 9, 8, 8, 4), "cpu": (2,)}
_USUAL_DISK = 20 * 10**9
_ROLE = ("vllm_build",)


@dataclass(frozen=True)
class ReleasePlan:
    id: str
    path: str
    venv: str
    vllm_version: str
    summary: str = ""
    why: str = ""
    change: str = ""  # of vLLM's version, if the nodes have another
    is_from_wheels: bool = True
    nodes: dict[str, bool] = field(default_factory=dict)  # whether each has it, verified
    current: dict[str, str] = field(default_factory=dict)
    commit: str = ""  # empty until the leader has fetched the ref
    jobs: int = 1
    flags: dict[str, Any] = field(default_factory=dict)
    vision_flags: dict[str, Any] = field(default_factory=dict)
    fast_loader: str = ""
    stall_advice: str = ""


def recipe_of(settings: Settings, chosen: str = "") -> Recipe:
    """Return the recipe of the cluster's release, given the leader's settings."""
    cluster = settings.cluster
    return release_inputs.recipe_of(cluster.release, cluster.spark_accelerator, settings.host.spark_cuda_home, chosen)


def request(settings: Settings, leader: bool) -> ReleaseRequest:
    try:
        recipe = recipe_of(settings) if leader else None
    except SparkError:
        recipe = None  # the plan reports it
    if not recipe or not recipe.repo:
        return ReleaseRequest()
    return ReleaseRequest(recipe.key(), recipe.repo, recipe.ref, settings.cluster.vllm_build_update)


def plan_release(cluster: Cluster, chosen: str = "", why: str = "") -> tuple[ReleasePlan, list[Finding]]:
    """Plan the release. `chosen` is the version to take where the settings name none."""
    recipe = recipe_of(cluster.node_settings[cluster.leader], chosen)
    facts = {host: found.build for host, found in cluster.facts.items()}
    release_id, commit = _identify(recipe, facts[cluster.leader])
    original = facts[cluster.leader].releases.get(release_id)
    nodes = {host: _has(facts.get(host), release_id, original) for host in cluster.hosts}
    # A leader that was a follower has the release, but not the wheels to install it from.
    has_wheels = bool(original and original.has_wheels) or all(nodes.values())
    series = releases.series(recipe.version or release_inputs.profile_of(cluster.settings.release).version)
    cuda = recipe.accelerator == "cuda"
    path = cluster.layout.releases / release_id
    release = ReleasePlan(
        id=release_id,
        path=str(path),
        venv=str(store.Release(path).venv),
        vllm_version=recipe.version,
        summary=_summary(recipe, nodes, made=has_wheels),
        why=why or ("" if recipe.repo else "vllm_build_version names it"),
        change=_change(recipe, facts[cluster.leader]),
        is_from_wheels=not recipe.repo,
        nodes=nodes,
        current={host: facts[host].current if host in facts else "" for host in cluster.hosts},
        commit=commit,
        jobs=_jobs(cluster, recipe),
        flags=series.flags if cuda else {},
        vision_flags=series.vision_flags if cuda else {},
        fast_loader=series.fast_loader if cuda and recipe.version and series.fast_loader not in recipe.exclude else "",
        stall_advice=_stall_advice(series),
    )
    return release, [*_obstacles(cluster, release), *_cautions(cluster, recipe, release, made=has_wheels)]


def _identify(recipe: Recipe, leader: ReleaseFacts) -> tuple[str, str]:
    """Return the id and, if known, the commit. What has been made from these inputs is held until upstream is asked."""
    same = {
        name: record
        for name, record in leader.releases.items()
        if (record.key, record.platform) == (recipe.key(), leader.platform)
    }
    label = recipe.version or re.sub(r"[^a-z0-9.]+", "-", recipe.ref.lower())[-20:].strip("-.") or "source"
    first = f"{label}-{digest(recipe.key(), leader.platform)[:8]}"
    if not same:
        return first, ""
    by_use = sorted(same, key=lambda name: (same[name].activated, name == first), reverse=True)
    upstream = leader.upstream
    wanted = {"commit": (upstream and upstream.commit) or same[by_use[0]].commit}
    if upstream and recipe.torch.get("torch") == NIGHTLY:
        wanted.update(day=upstream.day)
    moved = f"{label}-{digest(first, wanted)[:8]}"
    fitting = (name for name in by_use if all(getattr(same[name], key) == value for key, value in wanted.items()))
    return next(fitting, moved), wanted.get("commit", "")


def _has(facts: ReleaseFacts | None, release_id: str, original: StoredRelease | None) -> bool:
    record = facts.releases.get(release_id) if facts else None
    return bool(original and record and record.intact and record.contents == original.contents)


def _summary(recipe: Recipe, nodes: Mapping[str, bool], made: bool) -> str:
    lacking = ", ".join(host for host, present in nodes.items() if not present)
    what = f"vLLM {recipe.ref} from source" if recipe.repo else f"vLLM {recipe.version} from wheels"
    if not lacking:
        return f"{what}, installed"
    making = "" if made else f"{'compile' if recipe.repo else 'download'} and "
    return f"{what}, to {making}install on {lacking}"


def _change(recipe: Recipe, leader: ReleaseFacts) -> str:
    record = leader.releases.get(leader.current)
    old = record.versions.get("vllm", "").partition("+")[0] if record else ""
    if not (old and recipe.version) or versions.numbers(old) == versions.numbers(recipe.version):
        return ""
    return f"vLLM changes from {old} to {recipe.version}, and every model restarts on it"


def memory_cap(system: SystemFacts) -> int:
    """Return what a job may take. A Spark that runs out of memory freezes, so some always stays free."""
    memory = system.memory
    return int(max(memory.available - max(2 * GIB, memory.total // 25), 2 * GIB))


def compile_memory(accelerator: str, jobs: int) -> int:
    """Return the bytes that so many jobs take at worst. The hungriest files are neighbors, so they do meet."""
    peaks = _COMPILE_PEAKS[accelerator]
    return (sum(peaks[:jobs]) + peaks[-1] * max(jobs - len(peaks), 0)) * GIB


def _jobs(cluster: Cluster, recipe: Recipe) -> int:
    system = cluster.facts[cluster.leader].system
    fitting = (n for n in range(system.cores, 1, -1) if compile_memory(recipe.accelerator, n) <= memory_cap(system))
    return cluster.settings.vllm_build_jobs or next(fitting, 1)


def _compile_cautions(cluster: Cluster, recipe: Recipe, jobs: int) -> Iterator[Finding]:
    system = cluster.facts[cluster.leader].system
    room, needed = memory_cap(system), compile_memory(recipe.accelerator, jobs)
    if room < needed:
        evidence = f"The compile can take {gib(needed)} with {jobs} at once, and is killed past the free {gib(room)}."
        fix = "Lower vllm_build_jobs, or run --tags stop first." if jobs > 1 else "Run --tags stop first."
        yield Finding("build-memory-low", "warning", evidence, fix, cluster.leader)
    elif not cluster.settings.vllm_build_jobs and jobs * 4 <= system.cores:
        evidence = f"Free memory allows {jobs} compile jobs on {system.cores} cores, so it can take hours."
        yield Finding("build-slow", "warning", evidence, "To compile faster, run --tags stop first.", cluster.leader)


def _stall_advice(series: releases.Series) -> str:
    if series.flags.get("enforce-eager"):
        return "Run with --tags doctor to check the fabric and NCCL, then try vllm_build_profile=release."
    return (
        'Try eager mode first: vllm_serve_args={"enforce-eager": true}. '
        "If it still stalls, set vllm_build_profile=modern, which owners have served on two Sparks."
    )


def _obstacles(cluster: Cluster, release: ReleasePlan) -> Iterator[Finding]:
    leader = cluster.facts[cluster.leader].build
    if leader.upstream and (error := leader.upstream.error):
        fix = "Check vllm_build_repo and vllm_build_ref. A proxy belongs in spark_download_env."
        yield Finding("source-unreadable", "error", error, fix, cluster.leader, _ROLE)
    for host, facts in cluster.facts.items():
        if (platform := facts.build.platform) != leader.platform:
            evidence = f"Its processor and Python are {platform}, and the leader's wheels are for {leader.platform}."
            yield Finding("release-platform", "error", evidence, "Give all nodes the same DGX OS.", host, _ROLE)
        if "vllm_build" not in cluster.selected and not release.nodes[host]:
            needing = tuple(sorted(cluster.selected & {"ray_cluster", "vllm_serve"}))
            if needing:
                evidence = f"Release {release.id} is not installed, or no longer as it was verified."
                yield Finding("release-missing", "error", evidence, "Run with --tags vllm_build first.", host, needing)


def _cautions(cluster: Cluster, recipe: Recipe, release: ReleasePlan, made: bool) -> Iterator[Finding]:
    if not cluster.selected & {"vllm_build", "plan"}:
        return
    if not recipe.repo and recipe.version not in catalog.wheels():
        yield _unknown_version(recipe.version)
    for host, facts in cluster.facts.items():
        record = facts.build.releases.get(release.id)
        if record and not record.intact:
            yield _drifted(host, release.id, record)
        free = facts.system.install_disk_free
        if not record and free < _USUAL_DISK:
            evidence = (
                f"{free / 1e9:.0f} GB are free, and a release can take {_USUAL_DISK / 1e9:.0f} GB while it installs."
            )
            yield Finding("release-disk-low", "warning", evidence, store.DISK_FIX, host)
    if recipe.repo and not made:
        yield from _compile_cautions(cluster, recipe, release.jobs)
    sound = releases.build_facts()["nccl"]["first_sound"]
    if cluster.followers and () < versions.numbers(recipe.nccl) < versions.numbers(sound):
        evidence = f"vllm_build_nccl is {recipe.nccl}, and NCCL before {sound} stalls across nodes."
        yield Finding("nccl-arm-deadlock", "warning", evidence, "Leave vllm_build_nccl at auto.")


def _unknown_version(version: str) -> Finding:
    like = catalog.nearest(version)
    planned = f"it is planned like {like.version}" if like else "only the nodes can check its kernels and flags"
    evidence = f"The collection has no facts for vLLM {version}, so {planned}. Its packages are not locked."
    fix = "Nothing is needed if it serves. Otherwise remove vllm_build_version, or update the collection."
    return Finding("release-unknown", "warning", evidence, fix)


def _drifted(host: str, release_id: str, record: StoredRelease) -> Finding:
    torch = any(name.startswith("torch-") for name in record.drift)
    return Finding(
        "build-undefined-symbol" if torch else "release-altered",
        "warning",
        f"Release {release_id} has changed since it was verified: {', '.join(record.drift) or 'no Python'}.",
        "--tags vllm_build puts it back. Extra packages belong in vllm_build_packages.",
        host,
    )


def audit(cluster: Cluster) -> list[Finding]:
    """Return what is wrong with the release that each node has as its current one."""
    findings = []
    for host, facts in cluster.facts.items():
        current = facts.build.current
        record = facts.build.releases.get(current)
        if not record:
            continue
        if not record.intact:
            findings.append(_drifted(host, current, record))
        for found in check_library(record.versions["nccl"], facts.system.arch, {}) if cluster.followers else ():
            findings.append(Finding(found.id, found.severity, found.evidence, "Leave vllm_build_nccl at auto.", host))
    return findings
