"""Weighs all nodes' findings. The all-reduce is the work that the server will do, so it has the last word."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._core.findings import Finding
from ...module_utils._nccl.stored_proof import AllReduce
from ...module_utils._rdma.measure import Measurement

# A card stuck at 25 Gb/s or less cannot carry this over its two rails; a healthy single rail carries more.
_DEGRADED_BUS_GBS = 6.25


@dataclass(frozen=True)
class RailsResult:
    """Of roce_check. It has no `findings` if it could not run, and `msg` then says why."""

    findings: list[Finding] | None = None
    measurements: list[Measurement] = field(default_factory=list)
    msg: str = ""

    @property
    def found(self) -> list[Finding]:
        failed = Finding("perftest-failed", "warning", self.msg, "Run roce_check by itself to see more.")
        return [failed] if self.findings is None else self.findings


@dataclass(frozen=True)
class RankResult:
    """Of nccl_check."""

    findings: list[Finding]
    all_reduce: AllReduce = field(default_factory=AllReduce)
    nccl_version: str = ""
    log: str = ""


@dataclass(frozen=True)
class Verdict:
    findings: list[Finding]
    rails: dict[str, list[Measurement]]
    ranks: dict[str, RankResult]


def weigh(rails: Mapping[str, Sequence[Finding]], ranks: Mapping[str, RankResult]) -> list[Finding]:
    """`rails` has each host's findings of roce_check, if any."""
    findings = [
        replace(each, host=host)
        for host, rank in ranks.items()
        # The session's limit is not that of the probe or of the services, which have none.
        for each in (*(found for found in rails.get(host, ()) if found.id != "memlock-low"), *rank.findings)
    ]
    if all(rank.all_reduce.verified and rank.all_reduce.bus_bandwidth_gbs is not None for rank in ranks.values()):
        findings = [_after_success(finding, ranks[finding.host].all_reduce) for finding in findings]
    elif any(finding.severity == "error" and finding.id != "nccl-peer-failed" for finding in findings):
        findings = [finding for finding in findings if finding.id != "nccl-peer-failed"]
    return list(dict.fromkeys(findings))


def _after_success(finding: Finding, result: AllReduce) -> Finding:
    confirmed = {
        "nccl-socket-fallback": result.transport == "socket",
        "cx7-degraded-13g": result.transport == "ib" and (result.bus_bandwidth_gbs or 0) < _DEGRADED_BUS_GBS,
    }
    if finding.severity == "error" and not confirmed.get(finding.id):
        return replace(finding, severity="warning")
    return finding


def summary(rails: Sequence[Measurement], result: AllReduce, nccl_version: str) -> list[str]:
    """One node's figures."""
    lines = [f"{each.device} to {each.peer}: {each.bandwidth_gbps:g} Gb/s, {each.latency_us:g} us" for each in rails]
    if result.verified and result.bus_bandwidth_gbs is not None:
        library = f"NCCL {nccl_version}" if result.backend == "nccl" else "Gloo"
        way = {"ib": "RDMA", "socket": "TCP"}.get(result.transport, "an unknown transport")
        on = f" on {', '.join(result.devices)}" if result.devices else ""
        lines.append(f"{library} all-reduce over {way}{on}: sum right, {result.bus_bandwidth_gbs:g} GB/s")
    return lines
