"""What keeps a rank from starting until someone mends it: damaged settings, a full disk, changed model files."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .._core.errors import Finding, SparkError
from .._core.records import DamagedFileError, digest
from .._schema.deployment import Executor, Setup
from .._transfer import manifest
from . import secrets
from .store import Deployment

_FULL_BYTES = 4 << 20
_REWRITE = "Run site.yml, which writes it anew."
_REPLACE = "Run site.yml, which checks it, and replaces it if there is a sound copy."


def damaged(evidence: str) -> Finding:
    return Finding("settings-damaged", "error", evidence, _REWRITE)


def damaged_records(deployment: Deployment) -> Iterator[Finding]:
    readers: list[Callable[[], object]] = [deployment.slots, deployment.policy]
    readers += [partial(deployment.setup, name) for name in deployment.setup_ids()]
    for read in readers:
        try:
            read()
        except DamagedFileError as error:
            yield damaged(error.evidence)


def damaged_secrets(deployment: Deployment, setup: Setup, *, require_key: bool) -> Iterator[Finding]:
    """Yield an error for each secret that this rank needs and lacks."""
    held = secrets.load(deployment.layout)
    lacking = {
        secrets.KEY: require_key and setup.rank == 0 and not held.key,
        secrets.TOKEN: setup.executor is not Executor.SINGLE and not held.token,
    }
    for name in filter(lacking.get, lacking):
        yield damaged(f"{secrets.path(deployment.layout, name)} is missing, empty or damaged.")


def full_disks(deployment: Deployment) -> Iterator[Finding]:
    layout = deployment.layout
    for folder in filter(Path.is_dir, (layout.logs, layout.cache, layout.home)):
        if shutil.disk_usage(folder).free < _FULL_BYTES:
            evidence = f"The disk of {folder} is full: there is no space left for Ray's and vLLM's logs and caches."
            yield Finding("disk-full", "error", evidence, "Free some space there.")
            return


def changed_models(setup: Setup) -> Iterator[Finding]:
    for folder in map(Path, setup.model_folders):
        try:
            listed = manifest.read(folder)
            changed = [folder / name for name, entry in listed.items() if not entry.matches(folder / name)]
            evidence = f"{changed[0]} is missing, or its size or time differs from the manifest." if changed else ""
            evidence = evidence if listed else f"{folder} is missing, or has no manifest."
        except SparkError as error:
            evidence = error.message
        if evidence:
            yield Finding("model-files-bad", "error", evidence, _REPLACE)


def model_stamp(setup: Setup) -> str:
    """Return a digest that changes when a model's file is replaced, or nothing while one differs from its manifest."""
    try:
        listed = [manifest.read(Path(folder)).values() for folder in setup.model_folders]
    except SparkError:
        return ""
    times = [sorted((entry.name, entry.mtime_ns) for entry in entries) for entries in listed]
    return "" if any(changed_models(setup)) else digest(times)[:12]
