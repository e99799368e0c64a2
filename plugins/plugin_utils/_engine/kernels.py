"""Whether each node's driver runs the kernels that a model needs from the release, and the ways round if not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._core import versions
from ...module_utils._core.errors import Finding, raise_errors
from ...module_utils._releases.fatbin import FLASH_ATTENTION
from ...module_utils._releases.recipe import ReleaseJobResult
from .._cluster import release_inputs
from .._cluster.cluster import Cluster
from .._cluster.release import ReleasePlan
from .._config.settings import ClusterSettings, ReleaseSpec
from .._core import wording
from .._core.selection import needing
from .._knowledge import catalog
from .._knowledge.catalog import Driver, Wheel
from .._knowledge.failures import explain
from . import release_choice
from .backends import NAMES, Need
from .release_choice import Demand

KIND = "ptx-toolchain-newer"
_TRAP_FIX = "Remove TORCH_CUDA_ARCH_LIST from vllm_build_env, or set it to 12.0, which a GB10 runs."


@dataclass(frozen=True)
class NodeKernels:
    """One node's driver. `compat` is the CUDA version of the forward-compatibility libraries that it runs under."""

    driver: str
    capability: int
    compat: str
    packages: list[str]
    is_checked: bool


@dataclass(frozen=True)
class KernelPlan:
    """The kernels to check. `fixes` has each family that the model needs, with what to do if a driver refuses it."""

    fixes: dict[str, str] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
    nodes: dict[str, NodeKernels] = field(default_factory=dict)
    summary: str = ""


def plan(cluster: Cluster, spec: ReleaseSpec, release: ReleasePlan, demand: Demand) -> tuple[KernelPlan, list[Finding]]:
    asked = _asked_compat(cluster.settings)
    if cluster.settings.spark_accelerator != "cuda":
        return KernelPlan(), []
    wheel = None if release_inputs.compiles(spec) else catalog.nearest(release.vllm_version)
    drivers = release_choice.drivers(cluster)
    compat = {host: asked for host, driver in drivers.items() if _wants_compat(asked, driver, wheel)}
    refused = {
        host: wheel.refused(replace(driver, cuda=compat.get(host, driver.cuda))) if wheel else {}
        for host, driver in drivers.items()
    }
    needs = demand.needs(release.vllm_version or catalog.default().version)
    avoided = [need for need in needs if need.detour and any(need.family in each for each in refused.values())]
    needs = [need for need in needs if need not in avoided]
    oldest = next(iter(drivers.values()))
    fixes = {need.family: _fix(spec, demand, need.family, needs, wheel, oldest) for need in needs}
    if not wheel:
        fixes |= dict.fromkeys(sorted(demand.gemms), _TRAP_FIX)
    kernels = KernelPlan(
        fixes=fixes,
        flags={flag: value for need in avoided for flag, value in need.detour.items()},
        nodes={host: _node(cluster, host, release, drivers[host], compat.get(host, ""), fixes) for host in drivers},
    )
    findings = []
    for host, driver in drivers.items():
        for family in refused[host].keys() & fixes.keys():
            evidence = (
                f"{demand.name} needs {NAMES[family]} kernels for {_purposes(needs, family)}. "
                f"Those of vLLM {wheel and wheel.version} take CUDA {refused[host][family]}, "
                f"and driver {driver.version} runs CUDA {driver.cuda}."
            )
            # Of a version that is only planned like another, the node's own check has the last word.
            is_sure = release.vllm_version in catalog.wheels()
            findings.append(
                Finding(KIND, "error" if is_sure else "warning", evidence, fixes[family], host, needing("release"))
            )
        if kernels.nodes[host].packages and not cluster.selected & {"vllm_build", "plan"}:
            evidence = f"spark_cuda_compat asks for {kernels.nodes[host].packages[0]}, which is not installed."
            fix = "Run with --tags vllm_build first."
            findings.append(Finding("release-missing", "error", evidence, fix, host, ("ray_cluster", "vllm_serve")))
    return replace(kernels, summary="; ".join(_summary(kernels, needs, wheel, oldest, asked))), findings


def merged(plans: Sequence[KernelPlan]) -> KernelPlan:
    """Return one plan, since the nodes check the kernels of all models at once. Each model keeps its own `flags`."""
    nodes = {
        host: replace(node, is_checked=all(one.nodes[host].is_checked for one in plans))
        for host, node in plans[0].nodes.items()
    }
    fixes = {family: fix for one in plans for family, fix in one.fixes.items()}
    said = dict.fromkeys(part for one in plans for part in one.summary.split("; ") if part)
    return KernelPlan(fixes, {}, nodes, "; ".join(said))


def _asked_compat(settings: ClusterSettings) -> str:
    return _newest_cuda() if settings.spark_cuda_compat == "true" else settings.spark_cuda_compat


def _newest_cuda() -> str:
    """Return the newest CUDA that any known release's kernels take."""
    taken = (cuda for wheel in catalog.wheels().values() for cuda in wheel.compiled(catalog.SPARK_DRIVER.gpu).values())
    return max(taken, key=versions.numbers)


def _wants_compat(asked: str, driver: Driver, wheel: Wheel | None) -> bool:
    """Return whether a node takes the libraries asked for. Those that are older than its driver would not load."""
    return versions.numbers(asked) > versions.numbers(driver.cuda) and bool(not wheel or wheel.refused(driver))


def _node(
    cluster: Cluster, host: str, release: ReleasePlan, driver: Driver, compat: str, families: Mapping[str, str]
) -> NodeKernels:
    facts = cluster.facts[host]
    absent = compat and compat not in facts.system.compat
    name = driver.version + (f" with the libraries of CUDA {compat}" if compat else "")
    passed = facts.build.releases[release.id].kernels if release.nodes[host] else None
    is_same = passed and (passed.driver, passed.toolkit) == (name, cluster.host_settings(host).spark_cuda_home)
    is_checked = bool(passed and is_same and not absent and set(families) <= set(passed.families))
    packages = [f"cuda-compat-{compat.replace('.', '-')}"] if absent else []
    return NodeKernels(name, driver.gpu, compat, packages, is_checked or not facts.system.gpu.name)


def _purposes(needs: Sequence[Need], family: str) -> str:
    return " and ".join(dict.fromkeys(need.purpose for need in needs if need.family == family))


def _fix(
    spec: ReleaseSpec, demand: Demand, family: str, needs: Sequence[Need], wheel: Wheel | None, driver: Driver
) -> str:
    """Return changes of which each is enough by itself."""
    options = []
    if all(cures := [need.cure for need in needs if need.family == family]):
        options.append(" and ".join(cures))
    sound = next(
        (each for each in catalog.locked() if not (demand.refused(each, driver) or demand.lacking(each))), None
    )
    if release_inputs.compiles(spec):
        options.append("correct TORCH_CUDA_ARCH_LIST in vllm_build_env, or spark_cuda_home")
    elif sound and sound is not wheel and spec.version:
        options.append(f"remove vllm_build_version (the plan then takes {sound.version})")
    cuda = (wheel.compiled(driver.gpu).get(family) if wheel else "") or "true"
    options.append(f"set spark_cuda_compat={cuda} (NVIDIA's forward-compatibility libraries)")
    return wording.any_of(options)


def _summary(
    kernels: KernelPlan, needs: Sequence[Need], wheel: Wheel | None, driver: Driver, asked: str
) -> Iterator[str]:
    if under := [host for host, node in kernels.nodes.items() if node.compat]:
        yield f"NVIDIA's forward-compatibility libraries for CUDA {asked} on {', '.join(under)}"
    elif asked:
        yield "spark_cuda_compat is not needed"
    if kernels.flags:
        detour = " ".join(f"--{flag} {value}" for flag, value in kernels.flags.items())
        yield f"{detour} in place of Marlin, which driver {driver.version} refuses (not yet tried on a Spark)"
    if not wheel:
        yield "each node loads them before the model is fetched"
    elif FLASH_ATTENTION in kernels.fixes and FLASH_ATTENTION in wheel.compiled(driver.gpu):
        yield f"the driver compiles FlashAttention 2 for {_purposes(needs, FLASH_ATTENTION)} at first use, for minutes"


def of_check(result: ReleaseJobResult, driver: str, fixes: Mapping[str, str]) -> str:
    """Return what was shown. A refusal is raised, with the fix for its family."""
    findings = [
        Finding(
            next((kind["id"] for kind in explain(said)), "release-broken"),
            "error",
            f"Driver {driver} refuses the release's {NAMES[family]} kernels, which the model needs: {said}.",
            fixes[family],
        )
        for family, said in result.refused.items()
    ]
    for family in result.traps:
        evidence = (
            f"The release's {NAMES[family]} kernels, which the model needs, were compiled into traps for this GPU."
        )
        findings.append(Finding("sm121-kernel-gap", "error", evidence, fixes[family]))
    raise_errors(findings)
    if result.skipped_because:
        return f"vLLM's kernels were not loaded, because {result.skipped_because}. The next run tries again."
    return f"nvcc compiles, and driver {driver} loads vLLM's kernels: {', '.join(NAMES[family] for family in fixes)}"
