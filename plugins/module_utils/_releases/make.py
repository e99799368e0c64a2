"""The leader's job: make a release's sealed folder of wheels."""

from __future__ import annotations

import shutil
from collections.abc import Sequence

from .._core import files, jobs, records, tools
from .._core.digest import digest
from .._transfer import manifest
from . import choose, compiler, facts, lock, store, uv
from .recipe import Order, Outcome, Recipe
from .wheelhouse import Wheelhouse


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, Order, make)


def make(job: jobs.Job, order: Order) -> Outcome:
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
    return Outcome(contents=origin.contents, changed=True)


def _fill(job: jobs.Job, order: Order, recipe: Recipe, release: store.Release) -> store.Origin:
    job.progress("fetching uv")
    helpers = tools.ensure(job.layout, "uv", uv.REQUIREMENT) / "bin"
    resolver = uv.Uv(helpers / "uv", store.scratch_dir(job.layout))
    house = Wheelhouse(release.wheels, store.wheel_cache(job.layout), helpers / "python", job.progress)
    commit, vllm, torch = "", f"vllm=={recipe.version}", []
    if recipe.repo:
        compiled = compiler.from_source(job, order, recipe, resolver, house)
        commit, vllm = compiled.commit, house.requirement(compiled.vllm)
        torch = [house.requirement(pin) for pin in compiled.torch]

    job.progress("resolving the release's packages")
    pins = house.gather(choose.runtime(resolver, recipe, [vllm], torch, store.this_platform()).values())
    house.keep_only(pins)
    listing = lock.render(pins)
    (release.wheels / "requirements.txt").write_text(listing, encoding="utf-8")
    shutil.copy(resolver.program, release.wheels / "uv")  # so that followers need no index
    return store.Origin(recipe.key(), store.this_platform(), commit, facts.today(), digest(listing))
