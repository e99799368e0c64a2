"""Which packages a release holds: torch first, then vLLM around it, and Triton and NCCL last. And their locks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from .._core import versions
from .._core.errors import SparkError
from .recipe import AUDIO, LATEST, NCCL, NIGHTLY, TORCH_FAMILY, Recipe
from .uv import Package, Uv


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    sha256: str


def render_lock(pins: Iterable[Pin]) -> str:
    lines = (f"{pin.name}=={pin.version} --hash=sha256:{pin.sha256}\n" for pin in pins)
    return "".join(sorted(lines))


def parse_lock(text: str) -> dict[str, Pin]:
    pins = {}
    for line in text.splitlines():
        if line and not line.startswith("#"):
            requirement, _, sha256 = line.partition(" --hash=sha256:")
            name, _, version = requirement.partition("==")
            pins[name] = Pin(name, version, sha256)
    return pins


def enforce_lock(packages: Mapping[str, Package], pins: Mapping[str, Pin]) -> dict[str, Package]:
    """Narrow each package that is at its locked version to the locked wheel."""
    narrowed = dict(packages)
    for name, package in packages.items():
        pin = pins.get(name)
        if pin and pin.version == package.version:
            offered = [wheel for wheel in package.wheels if wheel.sha256 == pin.sha256]
            # Some mirrors list no hashes. The download is checked against the lock all the same.
            offered += [replace(wheel, sha256=pin.sha256) for wheel in package.wheels if not wheel.sha256]
            if not offered:
                raise SparkError(
                    f"The index has no wheel of {name} {pin.version} with the locked hash {pin.sha256}, "
                    "so it is not the file that was tested. Check the index or mirror in spark_download_env."
                )
            narrowed[name] = replace(package, wheels=(offered[0],))
    return narrowed


def resolve_torch(uv: Uv, recipe: Recipe, declared: Mapping[str, str]) -> dict[str, Package]:
    """Resolve torch, its companions, and what else only their index has. `declared` is what vLLM's tree asks for."""
    wanted = recipe.torch or declared
    nightly = wanted.get("torch") == NIGHTLY
    names = [name for name in TORCH_FAMILY if name not in recipe.exclude]
    requirements = [name if wanted.get(name, "") in ("", NIGHTLY) else f"{name}=={wanted[name]}" for name in names]
    options = ["--prerelease", "allow"] if nightly else []
    # Only this step sees PyTorch's index, whose copies of other packages are old.
    options += ["--default-index", recipe.torch_index, "--index", recipe.torch_index] if recipe.torch_index else []
    found = uv.resolve("torch", options, requirements=requirements, excludes=recipe.exclude)
    return {name: package for name, package in found.items() if name in names or "+" in package.version}


def resolve_build_tools(uv: Uv, recipe: Recipe, declared: Sequence[str], torch: Sequence[str]) -> dict[str, Package]:
    """Resolve what the compile needs. `torch` pins the family, and wins over every bound."""
    own = recipe.build_requirements
    return uv.resolve(
        "the build requirements",
        _dated(recipe, own),
        requirements=[*declared, *own, "torch"],
        overrides=[*torch, *filter(versions.package_name, own)],
        excludes=recipe.exclude,
    )


def resolve_release(
    uv: Uv, recipe: Recipe, vllm: Sequence[str], torch: Sequence[str], platform: str, bounds: Sequence[str] = ()
) -> dict[str, Package]:
    """Resolve all that the release holds. `vllm` is how to ask for vLLM itself."""
    ray = f"ray[default]=={recipe.ray}"
    pins = parse_lock(recipe.lock)
    audio = [name for name in AUDIO if name in pins]
    options = _dated(recipe, [ray, *recipe.packages, *recipe.overrides])
    lists = {
        # A compiled vLLM asks for none of torch's family, and an override alone adds no package.
        "requirements": [*vllm, *torch, ray, *audio, *recipe.packages, *recipe.overrides],
        # Ray is an override, or 0.16's ray[cgraph] brings a CUDA 12 cupy.
        "overrides": [*torch, ray, *recipe.overrides],
        "excludes": recipe.exclude,
    }
    held = [f"{pin.name}=={pin.version}" for pin in pins.values()]
    if pins and (recipe.packages or recipe.overrides or f"ray=={recipe.ray}" not in held):
        held = uv.nearest("the release's packages", held, options, **lists)
    packages = uv.resolve("the release's packages", options, constraints=[*held, *bounds], **lists)
    if last := _last(recipe, packages):
        packages |= uv.resolve("Triton and NCCL", ["--no-deps", "--no-build"], requirements=last)
    return enforce_lock(packages, pins) if platform == recipe.lock_platform else packages


def _last(recipe: Recipe, packages: Mapping[str, Package]) -> list[str]:
    nccl = packages.get(NCCL)
    wanted = {"triton": recipe.triton}
    too_old = nccl is not None and versions.numbers(nccl.version) < versions.numbers(recipe.nccl_if_below)
    if too_old or not recipe.nccl_if_below:
        wanted[NCCL] = recipe.nccl
    return [name if version == LATEST else f"{name}=={version}" for name, version in wanted.items() if version]


def _dated(recipe: Recipe, asked_for: Sequence[str]) -> list[str]:
    """Return options that hide newer uploads, but not of what was asked for by name."""
    if not recipe.resolve_before:
        return []
    exempt = sorted({name for name in map(versions.package_name, asked_for) if name})
    return [
        "--exclude-newer",
        f"{recipe.resolve_before}T00:00:00Z",
        *(f"--exclude-newer-package={name}=false" for name in exempt),
    ]
