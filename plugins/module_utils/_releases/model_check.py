"""Every node's job: show that a release imports the code of the models that it is to serve."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._core import codec, jobs, records
from .._core.layout import Layout
from . import install, store
from .recipe import ReleaseJobResult, ReleaseOrder


def main(argv: Sequence[str]) -> int:
    def work(job: jobs.Job, order: ReleaseOrder) -> ReleaseJobResult:
        job.progress(f"importing {', '.join(order.models)}")
        return check(job.layout, order)

    return jobs.work(argv, ReleaseOrder, work)


def check(layout: Layout, order: ReleaseOrder) -> ReleaseJobResult:
    """Return the error of each architecture that does not import. The others are remembered."""
    release = store.Release(layout.releases / order.id)
    models = json.dumps(codec.encode(order.models))
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "errors.json")
        crash = install.run_script(release.venv, "probe_models.py", Path(folder), str(output), models)
        errors = dict.fromkeys(order.models, crash.reason) if crash else json.loads(output.read_bytes())
    lacked_memory = crash.lacked_memory if crash else any(install.OUT_OF_MEMORY in error for error in errors.values())
    if lacked_memory:  # a running server must not block its own upgrade
        return ReleaseJobResult(skipped_because="no memory is free")
    passed = {*release.imported(), *(order.models.keys() - errors.keys())}
    records.save(release.models, store.ImportedModels(sorted(passed)), store.FORMAT)
    return ReleaseJobResult(refused=errors)
