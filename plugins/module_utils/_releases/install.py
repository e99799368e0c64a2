"""Every node's job: install a release from its wheels, with no network, and verify it."""

from __future__ import annotations

import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from .._core import files, jobs, records
from .._core.errors import SparkError
from .._core.findings import raise_errors
from .._transfer import manifest
from . import lock, store, verify
from .recipe import Order, Outcome
from .uv import Uv


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, Order, install)


def install(job: jobs.Job, order: Order) -> Outcome:
    release = store.Release(job.layout.releases / order.id)
    work = store.scratch_dir(job.layout)
    origin = records.load(release.origin, store.Origin, store.FORMAT)
    if not origin or not manifest.is_whole(release.wheels):
        raise SparkError(f"{release.wheels} is missing or incomplete. Run with --tags vllm_build again.")
    listing = release.wheels / "requirements.txt"
    pins = lock.parse(listing.read_text(encoding="utf-8"))
    before = records.load(release.record, store.Verified, store.FORMAT)
    with store.cleared_on_failure(job.layout, release, release.venv):
        work.mkdir(exist_ok=True)
        release.path.chmod(0o755)  # a copy makes it private, and an owner may want to use the venv
        if not before:  # one that has been verified may be serving, so it is repaired in place
            files.remove(release.venv)
            store.need_room(work, _unpacked_size(release.wheels) - _size(work), "install the release")
        for passed in (release.kernels, release.models):
            passed.unlink(missing_ok=True)
        job.progress(f"installing {len(pins)} packages")
        uv = Uv(Path(shutil.copyfile(release.wheels / "uv", work / "uv-program")), work)
        uv.program.chmod(0o755)
        uv.install(release.venv, listing, release.wheels, afresh=bool(before and before.contents != origin.contents))
        job.progress("verifying the release")
        found, findings = verify.verify(release.venv, pins, order.accelerator, order.gpu, work)
        raise_errors(findings, f"Release {release.path.name} failed its verification, so it does not become current.")
        verified = store.Verified(**vars(origin), versions=found, installed=release.installed())
        records.save(release.record, verified, store.FORMAT)
    shutil.rmtree(work)
    if not order.leader:
        shutil.rmtree(release.wheels)  # the leader's copy serves repairs and new nodes
    return Outcome(versions=found, findings=findings, changed=True)


def _unpacked_size(wheels: Path) -> int:
    total = 0
    for path in wheels.glob("*.whl"):
        with zipfile.ZipFile(path) as wheel:
            total += sum(member.file_size for member in wheel.infolist())
    return total


def _size(folder: Path) -> int:
    """Return the bytes that a compile has unpacked already."""
    return sum(path.lstat().st_size for path in folder.rglob("*"))
