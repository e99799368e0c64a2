"""From the owner's variables and the profile to one recipe."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._core import versions
from ...module_utils._core.errors import SparkError
from ...module_utils._releases import packages
from ...module_utils._releases.recipe import NIGHTLY, Recipe
from .._config.settings import ReleaseSpec
from .._knowledge import catalog, releases
from .._knowledge.releases import Profile

_SOURCE_ONLY = ("torch", "torchvision", "torchaudio", "torch_index", "requirements", "env")


def profile_of(spec: ReleaseSpec) -> Profile:
    return releases.profiles()[spec.profile]


def compiles(spec: ReleaseSpec) -> bool:
    asked = spec.repo or spec.ref or spec.patches
    return bool(profile_of(spec).torch or asked)


def leaves_version_to_plan(spec: ReleaseSpec) -> bool:
    return not compiles(spec) and not spec.version


def recipe_of(spec: ReleaseSpec, accelerator: str, cuda_home: str, chosen: str = "") -> Recipe:
    """Return what the nodes make a release from. `chosen` is the plan's version, for a spec that names none."""
    profile = profile_of(spec)
    cuda = accelerator == "cuda"
    stated = spec.version
    triton, nccl = spec.triton, spec.nccl
    automatic = cuda and not nccl
    own = spec.overrides
    decided = {versions.package_name(line) for line in own}
    recipe = Recipe(
        accelerator=accelerator,
        version=stated or profile.version,
        ray=spec.ray or profile.ray,
        triton=triton.removeprefix("keep"),
        nccl=releases.build_facts()["nccl"]["upgrade"] if automatic else nccl.removeprefix("keep"),
        nccl_if_below=releases.build_facts()["nccl"]["first_sound"] if automatic else "",
        packages=spec.packages,
        overrides=own,
        exclude=spec.exclude,
    )
    if compiles(spec):
        recipe = _from_source(recipe, spec, profile, cuda_home)
    else:
        recipe = _from_wheels(recipe, spec, stated or chosen or catalog.default().version)
    # The profile's date and bounds were chosen for its own vLLM, and would hold back a later one.
    own_series = versions.numbers(recipe.version)[:2] == versions.numbers(profile.version)[:2]
    inherited = [line for line in profile.overrides if own_series and versions.package_name(line) not in decided]
    before = (spec.resolve_before or (profile.resolve_before if own_series else "")).replace("none", "")
    recipe = replace(recipe, overrides=sorted([*own, *inherited]), resolve_before=before)
    _check(recipe, spec)
    return recipe


def _from_wheels(recipe: Recipe, spec: ReleaseSpec, version: str) -> Recipe:
    if not (pins := catalog.lock(version)):
        return replace(recipe, version=version)
    ray = spec.ray or packages.parse_lock(pins)["ray"].version
    return replace(recipe, version=version, ray=ray, lock=pins, lock_platform=catalog.LOCK_PLATFORM)


def _from_source(recipe: Recipe, spec: ReleaseSpec, profile: Profile, cuda_home: str) -> Recipe:
    repo, ref, stated = spec.repo, spec.ref, spec.version
    if not ref:
        ref = "HEAD" if repo and not profile.torch and not stated else f"v{recipe.version}"
    version = stated or versions.of_tag(ref)
    torch = spec.torch or profile.torch
    family = {"torch": torch, **releases.build_facts()["companions"].get(torch.partition("+")[0], {})} if torch else {}
    companions = {"torchvision": spec.torchvision, "torchaudio": spec.torchaudio}
    family |= {name: pinned for name, pinned in companions.items() if pinned}
    if family and not torch:
        raise SparkError("vllm_build_torchvision and vllm_build_torchaudio go with a torch. Set vllm_build_torch too.")
    env = {"VLLM_TARGET_DEVICE": recipe.accelerator}
    if recipe.accelerator == "cuda":
        arch_list = releases.series(version or profile.version).arch_list
        home = spec.env.get("CUDA_HOME", cuda_home)
        # vLLM reads the first. torch's CMake files read only the second, and else take any toolkit that they find.
        env |= {"CUDA_HOME": home, "CUDA_PATH": home, "TORCH_CUDA_ARCH_LIST": arch_list}
    return replace(
        recipe,
        version=version,
        repo=repo or releases.build_facts()["repo"],
        ref=ref,
        patches=spec.patches,
        torch=family,
        torch_index=_torch_index(spec, torch, recipe.accelerator),
        build_requirements=spec.requirements,
        build_env={**env, **spec.env},
    )


def _check(recipe: Recipe, spec: ReleaseSpec) -> None:
    known, version = releases.build_facts(), versions.numbers(recipe.version)
    if versions.numbers(recipe.ray) < versions.numbers(known["first_ray"]):
        raise SparkError(
            f"vllm_build_ray is {recipe.ray!r}. It must be {known['first_ray']} or later, "
            "since earlier ones have no token authentication."
        )
    if not recipe.repo:
        if unused := [name for name in _SOURCE_ONLY if getattr(spec, name)]:
            raise SparkError(
                f"vllm_build_{unused[0]} is set, but vLLM {recipe.version} comes from compiled wheels. "
                f"Remove it, or compile with vllm_build_ref=v{recipe.version}."
            )
        if version < versions.numbers(known["first_wheels"]):
            raise SparkError(
                f"vLLM {recipe.version} has no aarch64 wheel for CUDA 13. Take {known['first_wheels']} or later, "
                "or compile it with vllm_build_profile=legacy (0.16) or modern (0.19)."
            )
    torch = recipe.torch.get("torch", "")
    for pair in known["refused"] if torch and version else ():
        too_new = torch == NIGHTLY or versions.numbers(torch) >= versions.numbers(pair["torch_since"])
        if too_new and version < versions.numbers(pair["vllm_below"]):
            raise SparkError(
                f"vLLM {recipe.version} does not compile against torch {torch}: {pair['why']}. "
                f"Set vllm_build_torch below {pair['torch_since']}, or take vLLM {pair['vllm_below']} or later."
            )


def _torch_index(spec: ReleaseSpec, torch: str, accelerator: str) -> str:
    if spec.torch_index == "default":
        return ""
    variant = "cu130" if accelerator == "cuda" else "cpu"
    official = f"{releases.build_facts()['torch_index']}/{'nightly/' if torch == NIGHTLY else ''}{variant}"
    return spec.torch_index or official
