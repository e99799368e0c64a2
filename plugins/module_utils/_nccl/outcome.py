"""What a probe's log proves."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass

from .._core import codec
from .._core.findings import Finding
from .library import check_library
from .log import Transport, read_transport
from .probe import MARK

# The findings that only say that the probe did not finish. Its log may name the cause.
UNEXPLAINED = ("nccl-probe-failed", "nccl-probe-timeout")


@dataclass(frozen=True)
class Wanted:
    python: str
    backend: str
    rdma: bool
    master: str  # address:port, or empty if only the library was asked for
    min_bus_bandwidth_gbs: float
    arch: str
    env: dict[str, str]  # the NCCL and Gloo settings


@dataclass(frozen=True)
class Reports:
    """What the probe has reported, as far as it came."""

    torch_version: str | None = None
    nccl_version: str | None = None
    nccl_library: str | None = None
    met: bool = False
    verified: bool | None = None
    bus_bandwidth_gbs: float | None = None
    error: str = ""
    peer_failed: str = ""
    timed_out: float = 0


def read_reports(log: str) -> Reports:
    reports: dict[str, object] = {}
    for line in log.splitlines():
        if line.startswith(MARK):
            try:
                # Another thread's output can follow on the same line.
                reports.update(json.JSONDecoder().raw_decode(line, len(MARK))[0])
            except (ValueError, TypeError, RecursionError):
                continue
    return codec.decode(Reports, reports)


def judge(log: str, wanted: Wanted) -> tuple[dict[str, object], list[Finding]]:
    """Return the module's figures and the findings."""
    reports = read_reports(log)
    versions = ("torch_version", "nccl_version", "nccl_library")
    figures = {name: found for name in versions if (found := getattr(reports, name)) is not None}
    findings: list[Finding] = []
    if wanted.backend == "nccl":
        if reports.nccl_version == "":
            evidence = f"{wanted.python} has torch {reports.torch_version}, which was built without NCCL."
            return figures, [Finding("wrong-cuda-wheel", "error", evidence, "Install torch's CUDA 13 build.")]
        findings.extend(check_library(reports.nccl_version or "", wanted.arch, wanted.env))
    if (reports.bus_bandwidth_gbs if wanted.master else reports.torch_version) is None:
        findings.append(_unfinished(reports, log, wanted))
    if wanted.master:
        if wanted.backend == "nccl":
            path = read_transport(log)
            findings.extend(_check_path(path, reports.bus_bandwidth_gbs, wanted))
        else:
            path = Transport("socket", list(filter(None, wanted.env.get("GLOO_SOCKET_IFNAME", "").split(","))))
        if reports.verified is False:
            evidence = "The all-reduce gave a wrong sum, so a model split over these nodes would answer nonsense."
            fix = "Give all ranks the same all_reduce options and libraries. If it persists, suspect the hardware."
            findings.append(Finding("nccl-wrong-sum", "error", evidence, fix))
        figures["all_reduce"] = {
            "backend": wanted.backend,
            "transport": path.transport,
            "devices": path.devices,
            "verified": bool(reports.verified),
            "bus_bandwidth_gbs": reports.bus_bandwidth_gbs,
        }
    return figures, findings


def _unfinished(reports: Reports, log: str, wanted: Wanted) -> Finding:
    if reports.error:
        evidence = f"The probe failed in {wanted.python}: {' '.join(reports.error.split())[:600]}"
    elif reports.peer_failed:
        evidence = f"The all-reduce was given up, because {reports.peer_failed} failed."
        return Finding("nccl-peer-failed", "error", evidence, "See that rank's findings.")
    elif reports.timed_out:
        limit = f"within {reports.timed_out} s"
        if not reports.torch_version:
            evidence, fix = f"torch was not imported {limit}.", "Raise the time limit."
        elif not reports.met:
            evidence = f"The ranks did not meet at {wanted.master} {limit}."
            fix = "See whether every rank started, and whether a firewall closes that port."
        else:
            evidence = f"The ranks met, but the all-reduce did not finish {limit}."
            fix = "Check each rail with roce_check, and that no firewall stands between the nodes."
        return Finding("nccl-probe-timeout", "error", evidence, fix)
    else:
        last = log.strip().rpartition("\n")[2][:300] or "nothing"
        evidence = f"The probe in {wanted.python} ended without a result. Its last line was: {last}"
    return Finding("nccl-probe-failed", "error", evidence, "The returned log has the rest.")


def _check_path(path: Transport, bandwidth: float | None, wanted: Wanted) -> Iterator[Finding]:
    if not wanted.rdma:
        return
    if path.transport == "socket":
        yield Finding(
            "nccl-socket-fallback",
            "error",
            f"NCCL's log says that it used TCP over {', '.join(path.devices) or 'a socket'}, not RDMA.",
            "Name this node's active devices in NCCL_IB_HCA, and install libibverbs1 and ibverbs-providers.",
        )
    elif bandwidth is None:
        return
    elif path.transport == "unknown":
        yield Finding(
            "nccl-transport-unknown",
            "warning",
            "The all-reduce finished, but NCCL's log names neither its RDMA nor its socket network.",
            "Set NCCL_NET=IB, which makes anything but RDMA an error.",
        )
    elif bandwidth < wanted.min_bus_bandwidth_gbs:
        yield Finding(
            "nccl-slow",
            "warning",
            f"The bus bandwidth over {', '.join(path.devices)} is {bandwidth:g} GB/s, "
            f"and should be {wanted.min_bus_bandwidth_gbs:g} or more.",
            "Measure each rail with roce_check, and list both rails of the cable in NCCL_IB_HCA.",
        )
