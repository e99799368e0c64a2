"""Showing that an installed release works on this node."""

from __future__ import annotations

import json
import pkgutil
import signal
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .._core import codec, proc, versions
from .._core.findings import Finding, Severity
from .._nccl.library import NO_ARM_DEADLOCK
from . import console
from .lock import Pin
from .recipe import NCCL

OUT_OF_MEMORY = "out of memory"  # as CUDA and torch say it
_PATIENCE = 900
_TORCH_FIX = (
    "Leave vllm_build_torch_index at auto, which has torch for CUDA 13.0, and take vLLM 0.20 or later from wheels."
)


@dataclass(frozen=True)
class Report:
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
    report = codec.decode(Report, json.loads(output.read_bytes()))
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


def judge(report: Report, pins: Mapping[str, Pin], accelerator: str) -> Iterator[Finding]:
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
