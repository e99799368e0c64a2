"""Compiling vLLM's wheel against the pinned torch."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .._core.digest import digest
from .._core.jobs import Job
from .._transfer.progress import duration
from . import choose, lock, source, store
from .recipe import Order, Recipe
from .uv import Uv
from .wheelhouse import Wheelhouse

_COUNT = re.compile(r"\s*\[(\d+)/(\d+)\] ")


@dataclass(frozen=True)
class Compiled:
    commit: str
    vllm: lock.Pin
    torch: list[lock.Pin]


def from_source(job: Job, order: Order, recipe: Recipe, uv: Uv, house: Wheelhouse) -> Compiled:
    tree = uv.work / "source"
    job.progress(f"fetching {recipe.ref}")
    mirror = job.layout.cache / "git" / digest(recipe.repo)[:12]
    commit = source.check_out(order.address, order.commit or recipe.ref, mirror, tree)
    source.apply_patches(tree, recipe.patches)

    job.progress("resolving torch")
    family = choose.torch_family(uv, recipe, source.declared_torch(tree, recipe.accelerator))
    torch = house.gather(family.values())
    # Other changes, such as one more package, make a new release around the same compiled wheel.
    inputs = (commit, recipe.version, recipe.patches, recipe.build_requirements, recipe.build_env, lock.render(torch))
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
    tools = choose.build_tools(uv, recipe, source.build_requirements(tree, recipe.accelerator), torch)
    listing.write_text(lock.render(house.gather(tools.values())), encoding="utf-8")
    job.progress("installing torch and the build requirements")
    uv.install(venv, listing, house.folder)
    source.release_torch(tree, venv / "bin/python")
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
    if version := source.tagged_version(tree) or recipe.version:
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
