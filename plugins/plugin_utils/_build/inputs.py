"""From the owner's variables and the profile to one recipe."""

from __future__ import annotations

import base64
import datetime
import posixpath
import re
from dataclasses import replace
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from ...module_utils._build import lock, versions
from ...module_utils._build.recipe import LATEST, NIGHTLY, TORCH_FAMILY, Recipe
from ...module_utils._core.errors import SparkError
from .._core.settings import Settings
from . import catalog, profiles
from .profiles import Profile

_VERSION = re.compile(r"\d+\.\d+\.\d+(\.?(a|b|rc|post|dev)\d+)*(\+[a-z0-9.]+)?")
_SOURCE_ONLY = ("torch", "torchvision", "torchaudio", "torch_index", "requirements", "env")


def profile_of(settings: Settings) -> Profile:
    name, known = settings["vllm_build_profile"], profiles.profiles()
    if name not in known:
        _refuse("profile", name, f"one of {', '.join(known)}. For a build of your own, set vllm_build_ref")
    return known[name]


def compiles(settings: Settings) -> bool:
    asked = _given(settings, "repo") or _given(settings, "ref") or settings["vllm_build_patches"]
    return bool(profile_of(settings).torch or asked)


def leaves_version_to_plan(settings: Settings) -> bool:
    return not compiles(settings) and not _given(settings, "version")


def recipe_of(settings: Settings, chosen: str = "") -> Recipe:
    """`chosen` is the plan's version, which counts where the settings name none."""
    profile = profile_of(settings)
    cuda = settings["spark_accelerator"] == "cuda"
    stated = _version(settings, "version")
    triton, nccl = (_version(settings, name, LATEST, "keep") for name in ("triton", "nccl"))
    automatic = cuda and not nccl
    own = _requirements(settings, "overrides")
    decided = {versions.package_name(line) for line in own}
    recipe = Recipe(
        accelerator=settings["spark_accelerator"],
        version=stated or profile.version,
        ray=_version(settings, "ray") or profile.ray,
        triton=(triton or profile.triton).removeprefix("keep"),
        nccl=profiles.known()["nccl"]["upgrade"] if automatic else nccl.removeprefix("keep"),
        nccl_if_below=profiles.known()["nccl"]["first_sound"] if automatic else "",
        packages=_requirements(settings, "packages"),
        overrides=own,
        exclude=_names(settings),
    )
    if compiles(settings):
        recipe = _from_source(recipe, settings, profile, stated)
    else:
        recipe = _from_wheels(recipe, settings, stated or chosen or catalog.default().version)
    # The profile's date and bounds were chosen for its own vLLM, and would hold back a later one.
    own_series = versions.numbers(recipe.version)[:2] == versions.numbers(profile.version)[:2]
    inherited = [line for line in profile.overrides if own_series and versions.package_name(line) not in decided]
    before = _date(settings, profile.resolve_before if own_series else "")
    recipe = replace(recipe, overrides=sorted([*own, *inherited]), resolve_before=before)
    _check(recipe, settings)
    return recipe


def _from_wheels(recipe: Recipe, settings: Settings, version: str) -> Recipe:
    if not (pins := catalog.lock(version)):
        return replace(recipe, version=version)
    ray = _version(settings, "ray") or lock.parse(pins)["ray"].version
    return replace(recipe, version=version, ray=ray, lock=pins, lock_platform=catalog.LOCK_PLATFORM)


def _from_source(recipe: Recipe, settings: Settings, profile: Profile, stated: str) -> Recipe:
    repo, ref = _address(settings, "repo"), _given(settings, "ref")
    if not ref:
        ref = "HEAD" if repo and not profile.torch and not stated else f"v{recipe.version}"
    if not re.fullmatch(r"\w[\w./+-]*", ref, re.ASCII) or ".." in ref:
        _refuse("ref", ref, "a tag, a branch or a commit, such as v0.19.0")
    version = stated or versions.of_tag(ref)
    torch = _version(settings, "torch", NIGHTLY) or profile.torch
    family = {"torch": torch, **profiles.known()["companions"].get(torch.partition("+")[0], {})} if torch else {}
    family |= {name: pinned for name in TORCH_FAMILY[1:] if (pinned := _version(settings, name))}
    if family and not torch:
        raise SparkError("vllm_build_torchvision and vllm_build_torchaudio go with a torch. Set vllm_build_torch too.")
    env = {"VLLM_TARGET_DEVICE": recipe.accelerator}
    if recipe.accelerator == "cuda":
        arch_list = profiles.series(version or profile.version).arch_list
        env |= {"CUDA_HOME": settings["spark_cuda_home"], "TORCH_CUDA_ARCH_LIST": arch_list}
    return replace(
        recipe,
        version=version,
        repo=repo or profiles.known()["repo"],
        ref=ref,
        patches=[_patch(str(path)) for path in settings["vllm_build_patches"]],
        torch=family,
        torch_index=_torch_index(settings, torch),
        build_requirements=_requirements(settings, "requirements"),
        build_env={**env, **_build_env(settings)},
    )


def _check(recipe: Recipe, settings: Settings) -> None:
    known, version = profiles.known(), versions.numbers(recipe.version)
    if versions.numbers(recipe.ray) < versions.numbers(known["first_ray"]):
        _refuse("ray", recipe.ray, f"{known['first_ray']} or later, since earlier ones have no token authentication")
    for name in ("packages", "overrides", "requirements"):
        for line in _requirements(settings, name):
            package = versions.package_name(line)
            if package in (*TORCH_FAMILY, "ray") or (package == "vllm" and not re.fullmatch(r"vllm\[.*\]", line)):
                variable = "version" if package == "vllm" else package
                raise SparkError(f"vllm_build_{name} has {line}. Its version is set with vllm_build_{variable} alone.")
    if not recipe.repo:
        if unused := [name for name in _SOURCE_ONLY if settings[f"vllm_build_{name}"] not in ("auto", "", [], {})]:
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


def _refuse(name: str, value: object, wanted: str) -> NoReturn:
    raise SparkError(f"vllm_build_{name} is {value!r}. It must be {wanted}.")


def _given(settings: Settings, name: str) -> str:
    value: str = settings[f"vllm_build_{name}"]
    return "" if value == "auto" else value


def _version(settings: Settings, name: str, *words: str) -> str:
    value = _given(settings, name).lower().removeprefix("v")
    if value and value not in words and not _VERSION.fullmatch(value):
        # Two numbers are refused, since YAML and INI read 2.10 as 2.1.
        _refuse(name, _given(settings, name), " or ".join(["a version of three numbers, such as 2.10.0", *words]))
    return value


def _requirements(settings: Settings, name: str) -> list[str]:
    lines: list[str] = []
    for line in (str(item).strip() for item in settings[f"vllm_build_{name}"]):
        if lines and (line.startswith(("<", ">", "=", "!", "~")) or lines[-1].count("[") > lines[-1].count("]")):
            lines[-1] += f",{line}"  # as text, a list is split at each comma, also in numpy>=2,<3
        else:
            lines.append(line)
    for line in lines:
        if re.search(r"https?://[^/\s]*@", line):
            raise SparkError(f"vllm_build_{name} has an address with a login, which would show in logs. Remove it.")
        if not versions.package_name(line) or not line.isprintable():
            _refuse(name, line, "a requirement that starts with its name, such as numpy>=2 or name @ git+https://...")
    return sorted(set(lines))


def _names(settings: Settings) -> list[str]:
    names = [str(item).strip() for item in settings["vllm_build_exclude"]]
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) or name.lower() in ("vllm", "torch", "ray"):
            _refuse("exclude", name, "the bare name of a package other than vllm, torch and ray")
    return sorted(set(map(versions.package_name, names)))


def _address(settings: Settings, name: str) -> str:
    value = _given(settings, name).removeprefix("file://") if name == "repo" else _given(settings, name)
    if re.match(r"https?://[^/]*@", value):
        raise SparkError(
            f"vllm_build_{name} holds a login, which would show in logs and process lists. "
            "Use an address without it, or a copy on the leader."
        )
    if name == "repo" and value.startswith("/") and value.isprintable():
        return posixpath.normpath(value)
    if value and not re.fullmatch(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@[\w.-]+:\S+", value):
        _refuse(name, value, "a URL, or an absolute path on the leader" if name == "repo" else "a URL, auto or default")
    return value


def _torch_index(settings: Settings, torch: str) -> str:
    if _given(settings, "torch_index") == "default":
        return ""
    variant = "cu130" if settings["spark_accelerator"] == "cuda" else "cpu"
    official = f"{profiles.known()['torch_index']}/{'nightly/' if torch == NIGHTLY else ''}{variant}"
    index = _address(settings, "torch_index") or official
    if not urlsplit(index).scheme:
        _refuse("torch_index", index, "a URL, auto or default")
    return index


def _date(settings: Settings, inherited: str) -> str:
    value = _given(settings, "resolve_before") or inherited
    try:
        return "" if value.lower() in ("", "none") else datetime.date.fromisoformat(value).isoformat()
    except ValueError:
        _refuse("resolve_before", value, "a date such as 2026-03-15, or none")


def _build_env(settings: Settings) -> dict[str, str]:
    env = {}
    for name, value in settings["vllm_build_env"].items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name), re.ASCII) or isinstance(value, (list, dict, type(None))):
            _refuse("env", name, "a mapping of variable names to text")
        env[name] = str(int(value) if isinstance(value, bool) else value)
    return env


def _patch(name: str) -> list[str]:
    path = Path(name).expanduser().absolute()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise SparkError(
            f"vllm_build_patches names {path}, which the controller cannot read: {error.strerror}."
        ) from error
    if not re.search(rb"^(diff --git |\+\+\+ )", content, re.MULTILINE):
        raise SparkError(f"vllm_build_patches names {path}, which is not a patch. Make one with git diff.")
    return [path.name, base64.b64encode(content).decode()]
