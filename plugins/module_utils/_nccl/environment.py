"""Holds a rank's environment against the devices and interfaces that are there, by NCCL's own rules."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._core import files
from .._core.errors import Finding
from .._rdma.health import Port, read_ports
from .._rdma.links import Interface, read_interfaces

_PORT = re.compile(r"\s*[+-]?[0-9]{1,9}")
_ANY_PORT = -1

SYSTEM_FILE = Path("/etc/nccl.conf")


@dataclass(frozen=True)
class SelectorEntry:
    name: str
    port: int
    exact: bool

    def matches(self, name: str, port: int = _ANY_PORT) -> bool:
        named = name == self.name if self.exact else name.startswith(self.name)
        return named and (_ANY_PORT in (port, self.port) or port == self.port)


@dataclass(frozen=True)
class Selector:
    """The value of NCCL_IB_HCA or NCCL_SOCKET_IFNAME, as NCCL reads it: `[^][=]name[:port],...`."""

    entries: tuple[SelectorEntry, ...]
    negated: bool

    @classmethod
    def parse(cls, text: str) -> Selector:
        # Both marks count at the very start only, and spaces are part of a name.
        rest = text.removeprefix("^")
        exact = rest.startswith("=")
        entries = []
        for item in rest.removeprefix("=").split(","):
            name, _, port = item.partition(":")
            if name:
                entries.append(SelectorEntry(name, _port(port), exact))
        return cls(tuple(entries), text.startswith("^"))

    def selects(self, name: str, port: int = _ANY_PORT) -> bool:
        listed = not self.entries or any(entry.matches(name, port) for entry in self.entries)
        return listed != self.negated


def _port(text: str) -> int:
    # Newer releases allow more fields, as in name:port:rail, and an empty one.
    field = text.partition(":")[0]
    if not field:
        return _ANY_PORT
    number = _PORT.match(field)
    return int(number[0]) if number else 0  # as atoi reads it


def inspect_environment(env: Mapping[str, str], rdma: bool = True, nccl: bool = True) -> list[Finding]:
    """Check this machine. `rdma`: TCP is not acceptable. Without `nccl`, only what Gloo reads is checked."""
    interfaces = read_interfaces()
    findings = list(check_gloo(env, interfaces))
    if nccl:
        effective = {**read_file(SYSTEM_FILE), **read_file(_user_file(env)), **env}
        findings.extend(check_bootstrap(effective, interfaces))
        if rdma:
            findings.extend(check_rdma(effective, read_ports(interfaces=interfaces), _has_libibverbs()))
    return findings


def read_file(path: Path) -> dict[str, str]:
    """Read a file of settings as NCCL does: nothing is stripped, and a name's first value wins."""
    settings: dict[str, str] = {}
    for line in files.read(path).splitlines():
        name, equals, value = line.partition("=")
        if equals and not name.startswith("#"):
            settings.setdefault(name, value)
    return settings


def check_system_file(ports: Sequence[Port]) -> Iterator[Finding]:
    return check_file(SYSTEM_FILE, ports, read_interfaces())


def check_file(path: Path, ports: Sequence[Port], interfaces: Sequence[Interface]) -> Iterator[Finding]:
    """Report stale settings in a file that every NCCL program reads."""
    settings = read_file(path)
    found = list(check_bootstrap(settings, interfaces))
    if settings and any(port.active for port in ports):
        # A port's lost address is no fault of the file.
        found.extend(each for each in check_rdma(settings, ports) if each.id != "fabric-ip-lost")
    for finding in found:
        # A rank's environment overrides the file, and usually sets all of these but the GID index.
        severity = finding.severity if finding.id == "gid-index-stale" else "warning"
        yield replace(
            finding, severity=severity, evidence=f"{path}: {finding.evidence}", fix=f"Remove that line from {path}."
        )


def check_bootstrap(env: Mapping[str, str], interfaces: Sequence[Interface]) -> Iterator[Finding]:
    value = env.get("NCCL_SOCKET_IFNAME", "")
    usable = _usable(interfaces)
    if value and not any(map(Selector.parse(value).selects, usable)):
        yield _no_interface(f"NCCL_SOCKET_IFNAME={value} selects no interface", usable)


def check_gloo(env: Mapping[str, str], interfaces: Sequence[Interface]) -> Iterator[Finding]:
    value = env.get("GLOO_SOCKET_IFNAME", "")
    usable = _usable(interfaces)
    if value and not set(value.split(",")) <= set(usable):
        yield _no_interface(f"GLOO_SOCKET_IFNAME={value} takes plain, whole names, and one is of no interface", usable)


def _usable(interfaces: Sequence[Interface]) -> list[str]:
    return [each.name for each in interfaces if each.running and (each.ipv4 or each.ipv6)]


def _no_interface(problem: str, usable: Sequence[str]) -> Finding:
    return Finding(
        "socket-ifname-missing",
        "error",
        f"{problem} that is up and has an address, so the ranks cannot meet. Usable: {', '.join(usable) or 'none'}.",
        "Name this node's own cabled interface, which may differ from the other nodes'.",
    )


def check_rdma(env: Mapping[str, str], ports: Sequence[Port], libibverbs: bool = True) -> Iterator[Finding]:
    active = [port for port in ports if port.active]
    value = env.get("NCCL_IB_HCA", "")
    selector = Selector.parse(value)
    selected = [port for port in active if selector.selects(port.device, port.port)]

    if obstacle := _obstacle(env, active, selected, libibverbs):
        problem, fix = obstacle
        if env.get("NCCL_NET", "").upper().startswith("IB"):
            yield Finding("nccl-no-rdma-device", "error", f"{problem}, so NCCL will refuse to start.", fix)
        else:
            yield Finding("nccl-socket-fallback", "error", f"{problem}, so NCCL will use TCP in silence.", fix)
        return
    if value and not selector.negated:
        yield from _check_entries(value, selector, active, selected)
    for port in selected:
        if port.link_layer == "Ethernet" and not port.gids:
            yield Finding(
                "fabric-ip-lost",
                "error" if value or not any(other.gids for other in selected) else "warning",
                f"NCCL would use {port.label}, which has no IPv4 address or no RoCE v2 GID for it.",
                "Give it a static address, or leave it out of NCCL_IB_HCA.",
            )
    if "NCCL_IB_GID_INDEX" in env:
        yield _pinned_gid(env["NCCL_IB_GID_INDEX"], selected)


def _obstacle(
    env: Mapping[str, str], active: Sequence[Port], selected: Sequence[Port], libibverbs: bool
) -> tuple[str, str] | None:
    """Return what keeps NCCL from RDMA altogether, and its fix."""
    disabled = env.get("NCCL_IB_DISABLE", "").strip()
    if disabled.lstrip("+-0")[:1].isdecimal():
        return f"NCCL_IB_DISABLE={disabled} turns RDMA off", "Set NCCL_IB_DISABLE=0."
    if env.get("NCCL_NET", "").lower() == "socket":
        return "NCCL_NET=Socket turns RDMA off", "Set NCCL_NET=IB."
    if not active:
        return "No RDMA port is active", "Connect the cable, and bring its interfaces up."
    if not selected:
        names = ",".join(dict.fromkeys(port.device for port in [each for each in active if each.gids] or active))
        return f"NCCL_IB_HCA={env['NCCL_IB_HCA']} selects no active RDMA port", f"Set NCCL_IB_HCA to '={names}'."
    if not libibverbs:
        return "libibverbs.so.1 is missing", "Install the packages libibverbs1 and ibverbs-providers."
    return None


def _check_entries(
    value: str, selector: Selector, active: Sequence[Port], selected: Sequence[Port]
) -> Iterator[Finding]:
    listed = {entry.name for entry in selector.entries}
    problems = []
    for entry in selector.entries:
        matched = {port.device for port in active if entry.matches(port.device, port.port)}
        if not matched:
            problems.append(f"'{entry.name}' matches no active port")
        elif entry.name in matched and matched - listed:
            problems.append(f"'{entry.name}', as a prefix, also matches {', '.join(sorted(matched - listed))}")
    problems.extend(
        f"{port.device}, the other rail of the cable, is left out"
        for port in active
        if port.gids and port not in selected and any(map(port.shares_cable, selected))
    )
    if problems:
        yield Finding(
            "nccl-hca-mismatch",
            "warning",
            f"NCCL_IB_HCA={value}: {'; '.join(problems)}.",
            "List exactly this node's cabled devices, with one '=' before the first.",
        )


def _pinned_gid(value: str, selected: Sequence[Port]) -> Finding:
    index = int(value) if value.strip().isdecimal() and len(value) < 10 else None
    wrong = [
        f"{port.device} has it at {port.gids[0].index}"
        for port in selected
        if port.gids and index is not None and index not in [gid.index for gid in port.gids]
    ]
    problem = f"is not the RoCE v2 IPv4 GID: {', '.join(wrong)}" if wrong else "pins what moves when addresses change"
    return Finding(
        "gid-index-stale",
        "error" if wrong else "warning",
        f"NCCL_IB_GID_INDEX={value} {problem}.",
        f"Unset it, also in {SYSTEM_FILE} and ~/.nccl.conf. NCCL finds the GID by itself.",
    )


def _user_file(env: Mapping[str, str]) -> Path:
    return Path(env.get("NCCL_CONF_FILE") or f"{env.get('HOME', '')}/.nccl.conf")


def _has_libibverbs() -> bool:
    try:
        ctypes.CDLL("libibverbs.so.1")
    except OSError:
        return False
    return True
