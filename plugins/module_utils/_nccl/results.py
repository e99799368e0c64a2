"""What a probe's log proves: which network NCCL chose, how far it came, and what is known against the version."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from .._core import codec, versions
from .._core.errors import Finding
from .probe import MARK

_COLOUR = re.compile(r"(?:\x1b|\^\[|\\x1b|\\u001b|\\033|#033)\[[0-9;]{0,32}[A-Za-z]")
_NAME = r"[\w.@-]{1,64}"

# These decide. A plugin's name can hold spaces.
_CHOSEN = re.compile(r"(?:via NET/|Using network (?!interface)|Assigned NET plugin )(NCCL RDMA Plugin|\w{1,64})")
_RDMA_NETWORK = re.compile(r"IB|IBext\w*|NCCL RDMA Plugin")

# These count in an excerpt without a deciding line.
_VERBS_AT_WORK = re.compile(
    r"ibv_(?:modify_qp|create_qp|create_cq|reg_mr|reg_dmabuf_mr|post_send|post_recv)\w{0,8} failed"
    r"|NET/IB ?: Got (?:completion|async)|IBV_WC_[A-Z_]{1,32}ERR"
)
_REFUSED = re.compile(r"Failed to initialize any NET plugin|[Nn]etwork \w{1,64} not found")

_RDMA_IN_USE = re.compile(rf"\[\d{{1,3}}\] ?({_NAME}):\d{{1,3}}/(?:RoCE|IB)")
_RDMA_MENTIONED = re.compile(
    rf"\[\d{{1,3}}\] ({_NAME}):uverbs\d"
    r"|Made virtual device \[\d{1,3}\] name=([\w.@+-]{1,256})"
    rf"|\bon dev ({_NAME}):\d"
    rf"|\bhca ({_NAME})"
    rf"|NET/IB ?: ({_NAME}):\d{{1,3}} (?:Got )?async"
)
_SOCKET_LIST = re.compile(rf"NET/Socket ?: Using((?: \[\d{{1,3}}\]{_NAME}:\S{{0,128}}){{1,64}})")
_SOCKET_ENTRY = re.compile(rf" \[\d{{1,3}}\]({_NAME})")

NO_ARM_DEADLOCK = (2, 29, 3)
_SUBNET_AWARE = (2, 30, 0)
_UPGRADE = "Install nvidia-nccl-cu13 2.30.4 or later into the same environment, after torch."

# The findings that only say that the probe did not finish. Its log may name the cause.
UNEXPLAINED = ("nccl-probe-failed", "nccl-probe-timeout")


@dataclass(frozen=True)
class Transport:
    transport: str  # ib, socket or unknown
    devices: list[str]  # RDMA devices for ib, network interfaces for socket


def read_transport(log: str) -> Transport:
    """Read one rank's log, or several ranks' together: one of them on TCP makes it socket."""
    # As one line, so that prefixes and re-wrapping do not matter.
    text = " ".join(_COLOUR.sub("", log).split())
    chosen = set(_CHOSEN.findall(text))
    netdevs = _distinct(name for entries in _SOCKET_LIST.findall(text) for name in _SOCKET_ENTRY.findall(entries))
    # "NET/IB : Using" proves nothing by itself: a fallback prints it too, with no device.
    devices = _distinct(_RDMA_IN_USE.findall(text))

    if chosen:
        socket, rdma = "Socket" in chosen, any(map(_RDMA_NETWORK.fullmatch, chosen))
    elif _REFUSED.search(text):
        socket = rdma = False
    else:
        at_work = bool(_VERBS_AT_WORK.search(text))
        socket, rdma = bool(netdevs) and not at_work, bool(devices) or at_work

    if socket:
        return Transport("socket", netdevs)
    if rdma:
        mentioned = (name for groups in _RDMA_MENTIONED.findall(text) for name in "".join(groups).split("+"))
        return Transport("ib", devices or _distinct(mentioned))
    return Transport("unknown", [])


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))


def check_library(version: str, arch: str, env: Mapping[str, str]) -> Iterator[Finding]:
    if not (numbers := versions.numbers(version)):
        return
    if arch == "aarch64" and numbers < NO_ARM_DEADLOCK:
        yield Finding(
            "nccl-arm-deadlock", "warning", f"torch loads NCCL {version}, which can deadlock on Arm.", _UPGRADE
        )
    if env.get("NCCL_IB_SUBNET_AWARE_ROUTING") == "1" and numbers < _SUBNET_AWARE:
        yield Finding(
            "qp-peer-unreachable",
            "error",
            f"torch loads NCCL {version}, which ignores NCCL_IB_SUBNET_AWARE_ROUTING, "
            "and so pairs devices that no cable joins.",
            _UPGRADE,
        )


@dataclass(frozen=True)
class ProbeRequest:
    python: str
    backend: str
    rdma: bool
    master: str  # address:port, or empty if only the library was asked for
    min_bus_bandwidth_gbs: float
    arch: str
    env: dict[str, str]  # the NCCL and Gloo settings


@dataclass(frozen=True)
class ProbeProgress:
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


def read_reports(log: str) -> ProbeProgress:
    reports: dict[str, object] = {}
    for line in log.splitlines():
        if line.startswith(MARK):
            try:
                # Another thread's output can follow on the same line.
                reports.update(json.JSONDecoder().raw_decode(line, len(MARK))[0])
            except (ValueError, TypeError, RecursionError):
                continue
    return codec.decode(ProbeProgress, reports)


def judge(log: str, wanted: ProbeRequest) -> tuple[dict[str, object], list[Finding]]:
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


def _unfinished(reports: ProbeProgress, log: str, wanted: ProbeRequest) -> Finding:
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


def _check_path(path: Transport, bandwidth: float | None, wanted: ProbeRequest) -> Iterator[Finding]:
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
