"""The leader's job: make a release's sealed folder of wheels, for which it may fetch, patch and compile vLLM."""

from __future__ import annotations

import base64
import codecs
import os
import re
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .._core import files, jobs, proc, records, versions
from .._core.errors import SparkError
from .._core.jobs import Job
from .._core.records import digest
from .._transfer import manifest
from .._transfer.progress import duration
from . import console, facts, packages, store, uv
from .recipe import TORCH_FAMILY, Recipe, ReleaseJobResult, ReleaseOrder
from .uv import Uv, read_toml
from .wheelhouse import Wheelhouse

_FETCH_FIX = (
    "Check vllm_build_repo and vllm_build_ref. A checkout's files must be readable by the service account, "
    "and an SSH address needs a key in that account's home."
)

_COUNT = re.compile(r"\s*\[(\d+)/(\d+)\] ")


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, ReleaseOrder, make)


def make(job: jobs.Job, order: ReleaseOrder) -> ReleaseJobResult:
    assert order.recipe
    release = store.Release(job.layout.releases / order.id)
    with store.cleared_on_failure(job.layout, release, release.path):
        for stale in (store.scratch_dir(job.layout), release.wheels):
            files.remove(stale)
            stale.mkdir(parents=True)
        origin = _fill(job, order, order.recipe, release)
        job.progress("sealing the wheels")
        records.save(release.origin, origin, store.FORMAT)
        shutil.copyfile(job.log, release.path / "build.log")
        manifest.seal(release.wheels)
    return ReleaseJobResult(contents=origin.contents, changed=True)


def _fill(job: jobs.Job, order: ReleaseOrder, recipe: Recipe, release: store.Release) -> store.Origin:
    job.progress("fetching uv")
    helpers = uv.ensure_venv(job.layout, "uv", uv.REQUIREMENT) / "bin"
    resolver = uv.Uv(helpers / "uv", store.scratch_dir(job.layout))
    house = Wheelhouse(release.wheels, store.wheel_cache(job.layout), helpers / "python", job.progress)
    commit, vllm, torch = "", f"vllm=={recipe.version}", []
    if recipe.repo:
        compiled = from_source(job, order, recipe, resolver, house)
        commit, vllm = compiled.commit, house.requirement(compiled.vllm)
        torch = [house.requirement(pin) for pin in compiled.torch]

    job.progress("resolving the release's packages")
    pins = house.gather(packages.resolve_release(resolver, recipe, [vllm], torch, store.this_platform()).values())
    house.keep_only(pins)
    listing = packages.render_lock(pins)
    (release.wheels / "requirements.txt").write_text(listing, encoding="utf-8")
    shutil.copy(resolver.program, release.wheels / "uv")  # so that followers need no index
    return store.Origin(recipe.key(), store.this_platform(), commit, facts.today(), digest(listing))


def check_out(address: str, ref: str, mirror: Path, tree: Path) -> str:
    """Fetch into our own mirror and lay `ref` out in `tree`. Returns the commit."""
    mirror.mkdir(parents=True, exist_ok=True)
    for stale in mirror.glob("**/*.lock"):  # left by a job that was stopped; only one runs at a time
        stale.unlink()
    proc.run(["git", "init", "--quiet", "--bare", mirror])
    # git reads another user's checkout only if a configuration file allows it.
    allowance = mirror / "allowance"
    allowance.write_text("[include]\npath = ~/.gitconfig\n[safe]\ndirectory = *\n", encoding="utf-8")
    env = {"GIT_CONFIG_GLOBAL": str(allowance), "GIT_TERMINAL_PROMPT": "0", "GIT_DIR": str(mirror)}
    fetch = ["git", "fetch", "--quiet", "--force", "--prune", "--update-shallow", "--", address]
    commit = _commit(mirror, ref) if versions.is_commit(ref) else ""
    if not commit:
        everything = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"]
        console.run("fetch vLLM's source", [*fetch, *everything], fix=_FETCH_FIX, env=env)
        commit = "" if ref == "HEAD" else _commit(mirror, ref)
    if not commit:
        console.run(f"fetch {ref}", [*fetch, ref], fix=_FETCH_FIX, env=env)
        commit = _commit(mirror, "FETCH_HEAD")
    console.run(
        f"check out {ref}", ["git", "-C", mirror, "worktree", "add", "-q", "-f", "-f", "--detach", tree, commit]
    )
    return commit


def _commit(mirror: Path, ref: str) -> str:
    asked = ["git", "-C", str(mirror), "rev-parse", "--quiet", "--verify", f"{ref}^{{commit}}"]
    return proc.run(asked, check=False).stdout.strip()


def tagged_version(tree: Path) -> str:
    tags = proc.run(["git", "-C", tree, "tag", "--points-at", "HEAD"]).stdout.split()
    return min(filter(None, map(versions.of_tag, tags)), key=len, default="")


def apply_patches(tree: Path, patches: Sequence[Sequence[str]]) -> None:
    for name, content in patches:
        path = tree.with_name("change.patch")
        path.write_bytes(base64.b64decode(content).removeprefix(codecs.BOM_UTF8))  # git would miss the first line
        console.run(
            f"apply the patch {name}",
            ["git", "apply", "--index", "--whitespace=nowarn", path],
            fix="Make it fit this ref, or take it out of vllm_build_patches.",
            cwd=tree,
        )


def declared_torch(tree: Path, device: str) -> dict[str, str]:
    """Return the versions of the torch family that the tree pins."""
    found: dict[str, str] = {}
    for line in _requirements(tree / "requirements" / f"{device}.txt"):
        match = re.match(r"(\w+)\s*==\s*([\d.]+)", line)
        if match and match[1] in TORCH_FAMILY:
            found.setdefault(match[1], match[2])
    return found


def build_requirements(tree: Path, device: str) -> list[str]:
    """Return what the tree needs to compile, but for torch, wherever this version of vLLM lists it."""
    places = (f"build/{device}.txt", f"{device}-build.txt", "build.txt")
    if listing := next((path for name in places if (path := tree / "requirements" / name).exists()), None):
        lines = _requirements(listing)
    elif (tree / "pyproject.toml").exists():
        lines = read_toml(tree / "pyproject.toml").get("build-system", {}).get("requires", [])
    else:
        raise SparkError("The tree has no build requirements and no pyproject.toml. Is vllm_build_repo really vLLM?")
    return [line for line in lines if versions.package_name(line) not in TORCH_FAMILY]


def release_torch(tree: Path, python: Path) -> None:
    """Have the tree's own script drop its torch pins, so that the wheel does not ask for another torch."""
    for script in (tree / "tools/use_existing_torch.py", tree / "use_existing_torch.py"):
        if script.exists():
            # Without --prefix it drops every line that mentions torch, torchcodec among them.
            narrow = ["--prefix"] if "--prefix" in script.read_text(encoding="utf-8") else []
            console.run("run use_existing_torch.py", [python, script, *narrow], cwd=tree)
            return


def _requirements(path: Path) -> list[str]:
    found = []
    for raw in path.read_text(encoding="utf-8").splitlines() if path.exists() else ():
        line = re.sub(r"(^|\s)#.*", "", raw).strip()
        if line.startswith("-r "):
            found += _requirements(path.parent / line[3:].strip())
        elif line and not line.startswith("-"):
            found.append(line)
    return found


@dataclass(frozen=True)
class Compiled:
    commit: str
    vllm: packages.Pin
    torch: list[packages.Pin]


def from_source(job: Job, order: ReleaseOrder, recipe: Recipe, uv: Uv, house: Wheelhouse) -> Compiled:
    tree = uv.work / "source"
    job.progress(f"fetching {recipe.ref}")
    mirror = job.layout.cache / "git" / digest(recipe.repo)[:12]
    commit = check_out(order.address, order.commit or recipe.ref, mirror, tree)
    apply_patches(tree, recipe.patches)

    job.progress("resolving torch")
    family = packages.resolve_torch(uv, recipe, declared_torch(tree, recipe.accelerator))
    torch = house.gather(family.values())
    # Other changes, such as one more package, make a new release around the same compiled wheel.
    inputs = (
        commit,
        recipe.version,
        recipe.patches,
        recipe.build_requirements,
        recipe.build_env,
        packages.render_lock(torch),
    )
    entry = house.cache / digest(*inputs, store.this_platform())
    if not any(entry.glob("*.whl")):
        venv = _prepare(job, recipe, uv, house, [house.requirement(pin) for pin in torch])
        wheel = _compile(job, recipe, uv, venv)
        entry.mkdir(exist_ok=True)
        Path(shutil.move(wheel, entry / "draft")).replace(entry / wheel.name)
        shutil.rmtree(venv)
    shutil.rmtree(tree)
    return Compiled(commit, house.add(next(entry.glob("*.whl"))), torch)


def _prepare(job: Job, recipe: Recipe, uv: Uv, house: Wheelhouse, torch: Sequence[str]) -> Path:
    tree, venv, listing = uv.work / "source", uv.work / "venv", uv.work / "build.txt"
    job.progress("resolving the build requirements")
    tools = packages.resolve_build_tools(uv, recipe, build_requirements(tree, recipe.accelerator), torch)
    listing.write_text(packages.render_lock(house.gather(tools.values())), encoding="utf-8")
    job.progress("installing torch and the build requirements")
    uv.install(venv, listing, house.folder)
    release_torch(tree, venv / "bin/python")
    return venv


def _compile(job: Job, recipe: Recipe, uv: Uv, venv: Path) -> Path:
    tree, output = uv.work / "source", uv.work / "dist"
    env = {
        "VIRTUAL_ENV": str(venv),
        "CCACHE_DIR": str(job.layout.cache / "ccache"),
        "CCACHE_MAXSIZE": "10G",
        "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime",  # the tree and torch are laid out anew each time
        "CCACHE_NOHASHDIR": "1",
        "PYTHONUNBUFFERED": "1",
        **recipe.build_env,
    }
    # The edits to the tree would otherwise turn a tagged 0.19.0 into 0.19.1.dev0.
    if version := tagged_version(tree) or recipe.version:
        env.setdefault("SETUPTOOLS_SCM_PRETEND_VERSION", version)
    env["PATH"] = f"{venv}/bin:{env.get('PATH') or os.environ['PATH']}"
    jobs = env.get("MAX_JOBS") or os.environ["MAX_JOBS"]

    began: dict[int, float] = {}  # by the number of steps, since each of ninja's runs counts anew

    def count(line: str) -> None:
        if match := _COUNT.match(line):
            done, steps, now = int(match[1]), int(match[2]), time.monotonic()
            taken = now - began.setdefault(steps, now)
            left = f", roughly {duration(taken / (done - 1) * (steps - done))} left" if taken and done > 1 else ""
            job.progress(f"compiling vLLM: {done} of {steps}, {jobs} at once{left}")

    job.progress("configuring the compile")
    uv.run(
        "compile vLLM",
        ["build", "--wheel", "--no-build-isolation", "--python", venv / "bin/python", "--out-dir", output, tree],
        fix="The current release is untouched. ccache keeps what did compile for the next try.",
        env=env,
        cwd=tree,
        watch=count,
    )
    return next(output.glob("*.whl"))
