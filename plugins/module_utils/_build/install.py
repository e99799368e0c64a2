"""Every node's job: install a release from its wheels, with no network, and verify it."""

from __future__ import annotations

import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._core import files, jobs
from .._core.errors import SparkError
from .._transfer import manifest
from . import lock, store, verify
from .uv import Uv


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, install)


def install(job: jobs.Job) -> dict[str, Any]:
    release = store.Release(job.layout.releases / job.spec["id"])
    work = store.workshop(job.layout)
    origin = files.load_record(release.origin, store.FORMAT)
    if not origin or not manifest.is_whole(release.wheels):
        raise SparkError(f"{release.wheels} is missing or incomplete. Run with --tags vllm_build again.")
    listing = release.wheels / "requirements.txt"
    pins = lock.parse(listing.read_text(encoding="utf-8"))
    before = files.load_record(release.record, store.FORMAT)
    with store.cleared_on_failure(job.layout, release, release.venv):
        work.mkdir(exist_ok=True)
        release.path.chmod(0o755)  # a copy makes it private, and an owner may want to use the venv
        if not before:  # one that has been verified may be serving, so it is repaired in place
            shutil.rmtree(release.venv, ignore_errors=True)
            store.need_room(work, _unpacked_size(release.wheels) - _size(work), "install the release")
        release.kernels.unlink(missing_ok=True)
        job.progress(f"installing {len(pins)} packages")
        uv = Uv(Path(shutil.copyfile(release.wheels / "uv", work / "uv-program")), work)
        uv.program.chmod(0o755)
        uv.install(
            release.venv, listing, release.wheels, afresh=bool(before and before["contents"] != origin["contents"])
        )
        job.progress("verifying the release")
        found, findings = verify.verify(release.venv, pins, job.spec["accelerator"], job.spec["gpu"], work)
        if errors := [finding for finding in findings if finding.severity == "error"]:
            said = "\n".join(f"[{error.id}] {error.evidence}\n{error.fix}" for error in errors)
            raise SparkError(
                f"Release {release.path.name} failed its verification, so it does not become current.\n{said}",
                findings=[error.public() for error in errors],
            )
        files.save_record(release.record, {**origin, "versions": found, "installed": release.installed()}, store.FORMAT)
    shutil.rmtree(work)
    if not job.spec["leader"]:
        shutil.rmtree(release.wheels)  # the leader's copy serves repairs and new nodes
    return {"changed": True, "versions": found, "findings": [finding.public() for finding in findings]}


def _unpacked_size(wheels: Path) -> int:
    total = 0
    for path in wheels.glob("*.whl"):
        with zipfile.ZipFile(path) as wheel:
            total += sum(member.file_size for member in wheel.infolist())
    return total


def _size(folder: Path) -> int:
    """What a compile has unpacked already."""
    return sum(path.lstat().st_size for path in folder.rglob("*"))
