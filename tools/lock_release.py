"""Lock a vLLM release for a Spark, and write down what its wheel holds. `make lock-vllm VERSION=...` runs this."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import wheel_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import packages, wheelhouse
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.packages import Pin, render_lock
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.recipe import AUDIO
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.uv import Package, Uv
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import recipe_of as release_recipe
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import recipe_screening
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog, data, families, releases

# Some of vLLM's packages bring a compiler, whose PTX must be no newer than the Spark's driver.
_BOUNDS = [f"nvidia-{name}=={catalog.SPARK_DRIVER.cuda}.*" for name in ("cuda-cccl", "cuda-crt", "cuda-nvcc", "nvvm")]


def resolve(version: str, work: Path) -> dict[str, Package]:
    """Return a release's packages. An existing lock's versions stay, since others would rename the release on nodes."""
    recipe = release_recipe(parse({"vllm_build_version": version}))
    uv = Uv(Path(sys.executable).with_name("uv"), work, (*catalog.LOCK_TARGET, "--no-build"))
    return packages.resolve_release(uv, recipe, [f"vllm=={recipe.version}", *AUDIO], [], catalog.LOCK_PLATFORM, _BOUNDS)


def _without_defaults(record: catalog.Option | catalog.Choices) -> dict[str, Any]:
    usual = vars(catalog.Option() if isinstance(record, catalog.Option) else catalog.Choices([]))
    return {name: value for name, value in vars(record).items() if value != usual[name]}


def render(wheel: catalog.Wheel) -> str:
    """Return a wheel's facts as JSON with one line for each flag, so that two releases can be compared."""
    lines = [f'  "{name}": {json.dumps(each, default=_without_defaults)}' for name, each in wheel.options.items()]
    text = json.dumps({**asdict(wheel), "options": None}, indent=1)
    return text.replace('"options": null', '"options": {\n' + ",\n".join(lines) + "\n }") + "\n"


def unclaimed(wheel: catalog.Wheel, flag: str) -> list[str]:
    """Return its parsers of this kind that have neither a family nor a reason for having none."""
    used = {name for family in families.all_families() for name in family.parsers(flag)}
    return sorted(set(wheel.choices[flag]) - used - set(data.load("parsers")["unused"][flag]))


def write(version: str, facts_only: bool) -> None:
    with tempfile.TemporaryDirectory() as work:
        packages = resolve(version, Path(work))
        pins = [Pin(each.name, each.version, each.wheels[0].sha256) for each in packages.values()]
        if unhashed := [pin.name for pin in pins if not pin.sha256]:
            raise SparkError(f"The index gives no hash for {', '.join(unhashed)}.")
        vllm = packages["vllm"]
        (path,) = wheelhouse.fetch_all(vllm.wheels[:1], Path(work, "wheels"), print)
        wheel = wheel_facts.read(path, vllm.version, vllm.wheels[0].sha256)
    catalog.facts_path(wheel.version).write_text(render(wheel), encoding="utf-8")
    if not facts_only:
        text = f"# Written by tools/lock_release.py.\n{render_lock(pins)}"
        catalog.lock_path(wheel.version).write_text(text, encoding="utf-8")
    refused = ", ".join(wheel.refused(catalog.SPARK_DRIVER)) or "none"
    print(f"Wrote vLLM {wheel.version} to {catalog.FOLDER.resolve()}. Kernels that a Spark's driver refuses: {refused}")
    for flag in (releases.TOOLS, releases.REASONING):
        if names := unclaimed(wheel, flag):
            print(f"No family in families.yml has --{flag} {', '.join(names)}.")
    if names := recipe_screening.unreviewed(wheel):
        print(f"No recipe can set these until _knowledge/recipe_rules.yml has a verdict on them: {', '.join(names)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version")
    parser.add_argument("--facts-only", action="store_true", help="write no lock, so that the plan never chooses it")
    try:
        write(**vars(parser.parse_args()))
    except SparkError as error:
        sys.exit(error.message)
