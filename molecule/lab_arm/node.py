"""An emulated Spark, on which the collection's own jobs install and check a locked release for the goal model."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec, files, records
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.records import digest
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import store, uv
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.packages import render_lock, resolve_release
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.recipe import ReleaseJobResult, ReleaseOrder
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.wheelhouse import Wheelhouse
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import recipe_of as release_recipe
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import runtime
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import ClusterPlan
from lab import goal
from lab.host import CACHE, TOOLS, LabError, making, run

from . import system


class Node:
    """The leader of two Sparks. `root` becomes a copy of the aarch64 system, in hard links."""

    def __init__(self, root: Path, version: str) -> None:
        planned = goal.plan(goal.sparks(), vllm_build_version=version)
        self.root, self.plan, self.rank = root, codec.decode(ClusterPlan, planned), goal.ranks(planned)[0]
        assert self.plan.release
        self.release, self.layout = self.plan.release, replace(self.plan.layout, user="root")
        run("cp", "--archive", "--link", system.ensure(), root)
        for folder in self.layout.folders():
            self.path(folder).mkdir(parents=True, exist_ok=True)
        files.write(self.path(self.layout.runtime), runtime.archive())
        files.write(self.path(self.rank.runtime), runtime.archive())

    def path(self, inside: str | Path) -> Path:
        return self.root / Path(inside).relative_to("/")

    def receive_wheels(self) -> None:
        """Put the sealed wheels there, as a leader does for a follower. They are resolved and fetched natively."""
        recipe = release_recipe(parse({"vllm_build_version": self.release.vllm_version}))
        release = store.Release(self.path(self.release.path))
        release.wheels.mkdir(parents=True)
        resolver = uv.Uv(TOOLS / "uv", self.root / "tmp/resolve", catalog.LOCK_TARGET)
        packages = resolve_release(resolver, recipe, [f"vllm=={recipe.version}"], [], catalog.LOCK_PLATFORM)
        house = Wheelhouse(release.wheels, CACHE / "arm-wheels", Path(sys.executable), lambda _: None)
        listing = render_lock(house.gather(packages.values()))
        (release.wheels / "requirements.txt").write_text(listing)
        os.link(_native_uv(), release.wheels / "uv")
        origin = store.Origin(recipe.key(), catalog.LOCK_PLATFORM, contents=digest(listing))
        records.save(release.origin, origin, store.FORMAT)
        manifest.seal(release.wheels)

    def job(self, program: str, order: ReleaseOrder) -> ReleaseJobResult:
        """Run one of a release's jobs to its end, in a rank's environment."""
        folder = Path("/tmp", program)
        self.path(folder).mkdir(exist_ok=True)
        given = {"spec": order, "secret": "", "env": self.rank.setup.env, "layout": self.layout}
        command = self.layout.command(program, str(folder))
        log = system.enter(self.root, *command, stdin=json.dumps(codec.encode(given))).stdout
        outcome = json.loads(self.path(folder / "outcome.json").read_text())
        if outcome["error"]:
            raise LabError(f"{log[-6000:]}\n{outcome['error']}")
        return codec.decode(ReleaseJobResult, outcome["result"])

    def python(
        self, script: Path, *arguments: str, env: Mapping[str, str] | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Run a script under the release's Python, in the environment of vLLM's service."""
        files.write(self.root / "srv" / script.name, script.read_bytes())
        command = (f"{self.release.venv}/bin/python", f"/srv/{script.name}", *arguments)
        return system.enter(self.root, *command, env={**self.rank.vllm_environment, **(env or {})}, check=check)


def _native_uv() -> Path:
    """Return a uv for x86-64 that needs no library. Emulated, it would unpack the wheels for many minutes."""
    folder = CACHE / f"static-{uv.REQUIREMENT.strip()}"
    if not folder.exists():
        with making(folder) as draft:
            options = ("--python", sys.executable, "--python-platform", "x86_64-unknown-linux-musl", "--target", draft)
            run(TOOLS / "uv", "pip", "install", "--no-cache", *options, uv.REQUIREMENT.strip())
    return folder / "bin/uv"
