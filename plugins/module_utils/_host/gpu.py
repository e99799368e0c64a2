"""The GPU, its driver and the CUDA compiler."""

from __future__ import annotations

import glob
import re
from dataclasses import dataclass
from pathlib import Path

from .._core import files, proc, systemd
from .._core.errors import SparkError

NVIDIA_SMI = "/usr/bin/nvidia-smi"
CLOCK_UNIT = "/etc/systemd/system/spark-gpu-clock.service"
_FIELDS = "name,driver_version,compute_cap,clocks.sm,power.draw,utilization.gpu"
_CSV = "--format=csv,noheader,nounits"
_PATIENCE = 20
_THROTTLES = ("sw_power_cap", "hw_power_brake_slowdown", "sw_thermal_slowdown", "hw_thermal_slowdown")
_ACTIVITY = ("clocks.sm", "power.draw", "utilization.gpu", "temperature.gpu")
_BUSY_PERCENT, _STUCK_MHZ, _STUCK_WATTS = 80, 900, 30


@dataclass(frozen=True)
class Gpu:
    """The GPU and its driver. `error` says why none can be used."""

    name: str = ""
    driver: str = ""
    cuda: str = ""
    capability: str = ""
    clock_mhz: float | None = None
    power_w: float | None = None
    utilization: float | None = None
    error: str = ""


@dataclass(frozen=True)
class Activity:
    """One sample of the GPU. `throttles` has those reasons to hold the clock down that the driver tells of."""

    clock_mhz: float | None
    power_w: float | None
    utilization: float | None
    temperature_c: float | None
    throttles: dict[str, bool]


def is_busy(now: Gpu | Activity) -> bool:
    return (now.utilization or 0) >= _BUSY_PERCENT


def is_stuck(now: Gpu | Activity) -> bool:
    """Return whether it is in the low power state that only a power cycle ends.

    Idle looks the same, so it must be busy.
    """
    return is_busy(now) and 0 < (now.clock_mhz or 0) <= _STUCK_MHZ and (now.power_w or 0) <= _STUCK_WATTS


def _number(text: str) -> float | None:
    """Return the number, or None. A GB10 answers [N/A] for much of what it is asked."""
    return float(text) if re.fullmatch(r"\d+(\.\d+)?", text) else None


def parse_gpu(row: str, banner: str) -> Gpu:
    name, driver, capability, clock, power, load = ([cell.strip() for cell in row.split(",")] + [""] * 6)[:6]
    cuda = re.search(r"CUDA (?:UMD )?Version\s*:\s*(\d+\.\d+)", banner)
    return Gpu(name, driver, cuda[1] if cuda else "", capability, _number(clock), _number(power), _number(load))


def read_gpu() -> Gpu:
    done = proc.run([NVIDIA_SMI, f"--query-gpu={_FIELDS}", _CSV], check=False, timeout=_PATIENCE)
    if done.returncode or not done.stdout.strip():
        said = " ".join(f"{done.stdout} {done.stderr}".split()) or "nvidia-smi lists no GPU"
        return Gpu(error=f"{NVIDIA_SMI} is missing" if done.returncode == proc.NOT_FOUND else said)
    return parse_gpu(done.stdout.splitlines()[0], proc.run([NVIDIA_SMI], check=False, timeout=_PATIENCE).stdout)


def read_activity() -> Activity:
    fields = [*_ACTIVITY, *(f"clocks_event_reasons.{reason}" for reason in _THROTTLES)]
    said = proc.run(["nvidia-smi", f"--query-gpu={','.join(fields)}", _CSV], timeout=_PATIENCE).stdout
    cells = [cell.strip() for cell in said.partition("\n")[0].split(",")]
    if len(cells) != len(fields):
        raise SparkError(f"nvidia-smi lists no GPU: {said.strip()[:200]}")
    clock, power, load, temperature = map(_number, cells[: len(_ACTIVITY)])
    states = zip(_THROTTLES, cells[len(_ACTIVITY) :], strict=True)
    throttles = {reason: state == "Active" for reason, state in states if state in ("Active", "Not Active")}
    return Activity(clock, power, load, temperature, throttles)


def read_clock_cap() -> int:
    """Return the MHz of our cap, if it is in force and will be after a reboot. Otherwise 0."""
    if not (cap := re.search(r"--lock-gpu-clocks=0,(\d+)", files.read(CLOCK_UNIT))):
        return 0
    (state,) = systemd.show(Path(CLOCK_UNIT).name).values()
    return int(cap[1]) if (state["ActiveState"], state["UnitFileState"]) == ("active", "enabled") else 0


def read_utilization() -> float | None:
    """Return the percentage of the last moment in which a kernel ran."""
    return _number(
        proc.run(["nvidia-smi", "--query-gpu=utilization.gpu", _CSV], check=False, timeout=_PATIENCE).stdout.strip()
    )


def parse_users(text: str) -> dict[int, int | None]:
    rows = re.findall(r"^\s*(\d+),\s*(\S+)", text, re.MULTILINE)
    return {int(pid): int(mib) << 20 if mib.isdigit() else None for pid, mib in rows}


def read_users() -> dict[int, int | None]:
    """Return the bytes of GPU memory by process, or None where the driver does not say. No resident size has them."""
    query = [NVIDIA_SMI, "--query-compute-apps=pid,used_memory", _CSV]
    return parse_users(proc.run(query, check=False, timeout=_PATIENCE).stdout)


def compat_folder(cuda: str) -> str:
    """Return where NVIDIA's package puts the forward-compatibility libraries of a CUDA version."""
    return f"/usr/local/cuda-{cuda}/compat"


def read_compat() -> list[str]:
    """Return the CUDA versions whose forward-compatibility libraries are installed."""
    found = glob.glob(f"{compat_folder('*')}/libcuda.so.1")
    return sorted(Path(path).parts[3].removeprefix("cuda-") for path in found)


def parse_nvcc(text: str) -> str:
    match = re.search(r"release \d+\.\d+, V(\d+\.\d+\.\d+)", text)
    return match[1] if match else ""


def read_nvcc(cuda_home: str) -> str:
    return parse_nvcc(proc.run([f"{cuda_home}/bin/nvcc", "--version"], check=False, timeout=_PATIENCE).stdout)
