"""Every node's job: install a release from its wheels, with no network, and show that it works."""

from __future__ import annotations

import json
import pkgutil
import shutil
import signal
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._core import codec, files, jobs, proc, records, versions
from .._core.errors import Finding, Severity, SparkError, raise_errors
from .._nccl.results import NO_ARM_DEADLOCK
from .._transfer import manifest
from . import console, packages, store
from .packages import Pin
from .recipe import NCCL, ReleaseJobResult, ReleaseOrder
from .uv import Uv

OUT_OF_MEMORY = "out of memory"  # as CUDA and torch say it
_PATIENCE = 900
_TORCH_FIX = (
    "Leave vllm_build_torch_index at auto, which has torch for CUDA 13.0, and take vLLM 0.20 or later from wheels."
)


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, ReleaseOrder, install)


def install(job: jobs.Job, order: ReleaseOrder) -> ReleaseJobResult:
    release = store.Release(job.layout.releases / order.id)
    work = store.scratch_dir(job.layout)
    origin = records.load(release.origin, store.Origin, store.FORMAT)
    if not origin or not manifest.is_whole(release.wheels):
        raise SparkError(f"{release.wheels} is missing or incomplete. Run with --tags vllm_build again.")
    listing = release.wheels / "requirements.txt"
    pins = packages.parse_lock(listing.read_text(encoding="utf-8"))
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
        found, findings = verify(release.venv, pins, order.accelerator, order.gpu, work)
        raise_errors(findings, f"Release {release.path.name} failed its verification, so it does not become current.")
        verified = store.Verified(**vars(origin), versions=found, installed=release.installed())
        records.save(release.record, verified, store.FORMAT)
    shutil.rmtree(work)
    if not order.leader:
        shutil.rmtree(release.wheels)  # the leader's copy serves repairs and new nodes
    return ReleaseJobResult(versions=found, findings=findings, changed=True)


def _unpacked_size(wheels: Path) -> int:
    total = 0
    for path in wheels.glob("*.whl"):
        with zipfile.ZipFile(path) as wheel:
            total += sum(member.file_size for member in wheel.infolist())
    return total


def _size(folder: Path) -> int:
    """Return the bytes that a compile has unpacked already."""
    return sum(path.lstat().st_size for path in folder.rglob("*"))


@dataclass(frozen=True)
class ImportReport:
    """What probe.py has found. `errors` has why each module that does not import fails."""

    packages: dict[str, str]
    errors: dict[str, str]
    cuda: str
    nccl: str
    nccl_path: str = ""
    python: str = ""


@dataclass(frozen=True)
class Crash:
    """Why a script failed. A lack of memory is no fault of the release: a running server may hold all of it."""

    reason: str
    lacked_memory: bool


def verify(
    venv: Path, pins: Mapping[str, Pin], accelerator: str, gpu: bool, work: Path
) -> tuple[dict[str, str], list[Finding]]:
    """Return the versions that really load, and what is wrong."""
    output = work / "probe.json"
    output.unlink(missing_ok=True)
    if crash := run_script(venv, "probe.py", work, str(output)):
        return {}, [
            Finding("release-broken", "error", f"Importing the release crashed: {crash.reason}", "See the log.")
        ]
    report = codec.decode(ImportReport, json.loads(output.read_bytes()))
    findings = list(judge(report, pins, accelerator))
    if not (venv / "bin/ray").exists():
        findings.append(Finding("ray-missing", "error", "There is no ray command.", "Check vllm_build_exclude."))
    if gpu and not findings and (crash := run_script(venv, "probe_kernel.py", work)):
        findings.append(judge_kernel(crash))
    named = {name: report.packages.get(name, "") for name in ("vllm", "torch", "triton", "ray", "transformers")}
    return {**named, "cuda": report.cuda, "nccl": report.nccl, "python": report.python}, findings


def run_script(venv: Path, name: str, work: Path, *arguments: str) -> Crash | None:
    """Run a script of ours under the release's Python. Returns why it failed, if it did."""
    script = work / name  # Triton reads a kernel's source, so it must be a real file
    script.write_bytes(pkgutil.get_data(__name__, name) or b"")
    done = proc.run([venv / "bin/python", script, *arguments], check=False, timeout=_PATIENCE, cwd=work)
    console.note(f"== {name}\n{done.stdout}{done.stderr}")
    if done.returncode == -signal.SIGKILL:
        return Crash("Killed, out of memory", lacked_memory=True)
    if done.returncode < 0:  # what it printed before a signal is seldom the cause
        return Crash(f"{signal.strsignal(-done.returncode)}", lacked_memory=False)
    said = console.first_error(done.stderr.splitlines())
    return Crash(said or f"exit {done.returncode}", OUT_OF_MEMORY in said) if done.returncode else None


def judge(report: ImportReport, pins: Mapping[str, Pin], accelerator: str) -> Iterator[Finding]:
    installed = {versions.package_name(name): version for name, version in report.packages.items()}
    if wrong := [pin for name, pin in pins.items() if installed.get(name) != pin.version]:
        said = ", ".join(f"{pin.name} is {installed.get(pin.name, 'missing')}, not {pin.version}" for pin in wrong)
        yield Finding("release-broken", "error", f"{said}.", "Run with --tags vllm_build again.")
    for module, error in report.errors.items():
        yield _judge_import(module, error, accelerator)
    if accelerator == "cuda" and "torch" not in report.errors and not report.cuda.startswith("13."):
        built_for = f"CUDA {report.cuda}" if report.cuda else "the CPU"
        yield Finding("wrong-cuda-wheel", "error", f"torch {installed.get('torch')} is for {built_for}.", _TORCH_FIX)
    nccl = pins[NCCL].version if NCCL in pins else ""
    if nccl and report.nccl and versions.numbers(nccl) != versions.numbers(report.nccl):
        yield Finding(
            "nccl-arm-deadlock" if versions.numbers(report.nccl) < NO_ARM_DEADLOCK else "release-broken",
            "error",
            f"torch loads NCCL {report.nccl} from {report.nccl_path}, and not the release's {nccl}.",
            "Remove that copy from the library path, or use a torch that takes NCCL from its wheel.",
        )


def _judge_import(module: str, error: str, accelerator: str) -> Finding:
    evidence = f"{module} does not import: {error}"
    if "libcuda.so.1" in error:
        severity: Severity = "error" if accelerator == "cuda" else "warning"
        return Finding("driver-mismatch", severity, evidence, "These kernels need NVIDIA's driver.")
    if "undefined symbol" in error:
        fix = "It was compiled against another torch, or a kernel was left out. Check vllm_build_torch and the patches."
        return Finding("build-undefined-symbol", "error", evidence, fix)
    if "libcudart.so" in error or "libtorch_cuda.so" in error:
        return Finding("wrong-cuda-wheel", "error", evidence, _TORCH_FIX)
    fix = "Check vllm_build_exclude and vllm_build_overrides. A missing library belongs in vllm_build_apt_packages."
    return Finding("ray-missing" if module == "ray" else "release-broken", "error", evidence, fix)


def judge_kernel(crash: Crash) -> Finding:
    evidence = f"A Triton kernel did not run: {crash.reason}"
    if crash.lacked_memory:  # a running server must not block its own upgrade
        return Finding("free-memory-startup", "warning", evidence, "The server's first request will try Triton again.")
    if "sm_121a" in crash.reason:
        return Finding("ptxas-sm121a", "error", evidence, "Set vllm_build_triton=latest, and check spark_cuda_home.")
    return Finding("release-broken", "error", evidence, "Check the driver with --tags doctor, then vllm_build_triton.")
