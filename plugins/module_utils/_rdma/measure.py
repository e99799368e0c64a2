"""Measures rails with perftest: one end listens, and the other writes to it."""

from __future__ import annotations

import errno
import re
import shutil
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface

from .._core import detached, files, proc
from .._core.errors import Finding, SparkError
from .health import POWER_CYCLE, Gid, Port
from .links import HEADERS, ping

_LISTENER = "perftest-"
_START_LIMIT_S = 30
_CLIENT_SLACK_S = 30
_CONNECT_LIMIT_S = 5
_PINGS = 4
# A card that was cabled after boot gives 8 to 25 Gb/s, whatever rate it reports.
_DEGRADED_GBPS = 30

# Its table is read, since its JSON has no unit and can be invalid.
_GBPS_PER_UNIT = {"Gb/sec": 1.0, "MiB/sec": 8 * 2**20 / 1e9, "MB/sec": 8 * 2**20 / 1e9}  # its "MB" is 2**20 too
_COLUMN = re.compile(r"#bytes|#iterations|(?<!\S)([^\[\]#\s][^\[\]#]{0,40})\[([^\[\]]{1,16})\]")
_NUMBER = re.compile(r"[0-9]{1,15}(\.[0-9]{1,15})?")


@dataclass(frozen=True)
class Method:
    """What the two ends must agree on."""

    tcp_port: int
    seconds: int

    def tests(self) -> list[tuple[int, list[str]]]:
        # A Spark must never be given a size over 65536.
        bandwidth = ["ib_write_bw", "--size=65536", "--qp=4", f"--duration={self.seconds}", "--report_gbits"]
        return [(self.tcp_port, bandwidth), (self.tcp_port + 1, ["ib_write_lat", "--size=2", "--iters=1000"])]


@dataclass(frozen=True)
class Limits:
    min_bandwidth_gbps: float
    max_latency_us: float


@dataclass(frozen=True)
class Peer:
    address: IPv4Address
    device: str = ""  # the rail to take; empty for the one in the peer's subnet


@dataclass(frozen=True)
class Measurement:
    device: str
    peer: str
    bandwidth_gbps: float
    latency_us: float


def listen(rails: Sequence[Port], method: Method, limit_s: int) -> list[str]:
    """Start servers that each take one client, and return their addresses once all of them listen."""
    bind = _bind_option()
    stop_listening()
    servers = [
        (detached.Detached.named(f"{_LISTENER}{gid.address}-{tcp_port}"), gid.address, tcp_port, argv)
        for rail in rails
        for gid in rail.gids
        for tcp_port, argv in _commands(method, rail, gid, bind)
    ]
    try:
        for server, address, tcp_port, argv in servers:
            if _listening(address, tcp_port):
                raise SparkError(
                    f"TCP port {tcp_port} of {address} is in use.", fix="Set another tcp_port, at both ends."
                )
            server.start(argv, limit_s)
        deadline = time.monotonic() + _START_LIMIT_S
        for server, address, tcp_port, argv in servers:
            while not _listening(address, tcp_port):
                if not server.running() or time.monotonic() > deadline:
                    raise SparkError(
                        f"`{' '.join(argv)}` did not start to listen: {_last_words(server.log())}",
                        fix="Run that command by hand, and check that the package ibverbs-providers is installed.",
                    )
                time.sleep(detached.POLL_S)
    except SparkError:
        stop_listening()
        raise
    return sorted({address for _, address, _, _ in servers})


def stop_listening() -> None:
    for server in detached.all_named(_LISTENER):
        server.remove()


def measure(
    rails: Sequence[Port], peers: Sequence[Peer], method: Method, limits: Limits
) -> tuple[list[Measurement], list[Finding]]:
    """Measure the way to each listening peer, one at a time, so that no test slows another."""
    bind = _bind_option()
    measurements: list[Measurement] = []
    findings: list[Finding] = []
    for peer in peers:
        route = _route(rails, peer)
        if not route:
            findings.append(
                Finding(
                    "qp-peer-unreachable",
                    "error",
                    f"No working rail {peer.device + ' ' if peer.device else ''}is in the subnet of {peer.address}.",
                    "Give the two ends of each rail addresses in one subnet.",
                )
            )
            continue
        rail, gid = route
        outcome = _check_path(rail, str(peer.address)) or _run_clients(rail, gid, str(peer.address), method, bind)
        if isinstance(outcome, Finding):
            findings.append(outcome)
        else:
            measurements.append(outcome)
            findings.extend(judge(outcome, rail, limits))
    return measurements, findings


def judge(measured: Measurement, rail: Port, limits: Limits) -> Iterator[Finding]:
    way = f"{rail.label} to {measured.peer}"
    if measured.bandwidth_gbps < limits.min_bandwidth_gbps:
        evidence = (
            f"{way} measures {measured.bandwidth_gbps:g} Gb/s on a link that reports {rail.rate_gbps or 0:g}; "
            f"a healthy rail gives {limits.min_bandwidth_gbps:g} or more."
        )
        # A link that only negotiated a low rate is no degraded card.
        if measured.bandwidth_gbps < min(_DEGRADED_GBPS, (rail.rate_gbps or 0) / 3):
            yield Finding("cx7-degraded-13g", "error", evidence, f"On both nodes: {POWER_CYCLE}")
        else:
            yield Finding("rail-slow", "warning", evidence, "Measure again on idle nodes, then check cable and switch.")
    if measured.latency_us > limits.max_latency_us:
        yield Finding(
            "rail-latency-high",
            "warning",
            f"{way} takes {measured.latency_us:g} us; a healthy rail stays under {limits.max_latency_us:g}.",
            "Measure again on idle nodes, then check for congestion on the switch.",
        )


def _route(rails: Sequence[Port], peer: Peer) -> tuple[Port, Gid] | None:
    for rail in rails:
        for own in map(IPv4Interface, rail.addresses):
            for gid in rail.gids:
                if gid.address == str(own.ip) and peer.address in own.network and peer.device in ("", rail.device):
                    return rail, gid
    return None


def _check_path(rail: Port, peer: str) -> Finding | None:
    """Tell a dead path from one that drops large frames: to perftest both are a timeout."""
    if not shutil.which("ping") or not rail.mtu:
        return None
    if ping(rail.netdev, peer, rail.mtu, _PINGS):
        return None
    if ping(rail.netdev, peer, tries=_PINGS):
        return Finding(
            "rdma-retry-exceeded",
            "error",
            f"{peer} answers a small ping on {rail.label}, but not an unfragmented one of {rail.mtu - HEADERS} bytes.",
            f"Set MTU {rail.mtu} at the other end, and on any switch between them.",
        )
    return Finding(
        "qp-peer-unreachable",
        "error",
        f"{peer} does not answer a ping on {rail.label}.",
        "Check that the peer has this address on the rail at the other end of this cable.",
    )


def _run_clients(rail: Port, gid: Gid, peer: str, method: Method, bind: str) -> Measurement | Finding:
    figures = []
    readers = (parse_bandwidth_gbps, parse_latency_us)
    for (tcp_port, argv), read in zip(_commands(method, rail, gid, bind), readers, strict=True):
        done = proc.run([*argv, peer], check=False, timeout=method.seconds + _CLIENT_SLACK_S)
        figure = read(done.stdout)
        if figure is None:
            return _explain_failure(f"{argv[0]} on {rail.label}", f"{done.stdout}\n{done.stderr}", peer, tcp_port)
        figures.append(figure)
    return Measurement(rail.device, peer, *figures)


def _explain_failure(test: str, output: str, peer: str, tcp_port: int) -> Finding:
    with socket.socket() as attempt:
        attempt.settimeout(_CONNECT_LIMIT_S)
        error = attempt.connect_ex((peer, tcp_port))
    if error not in (0, errno.ECONNREFUSED):
        return Finding(
            "firewall-blocks-peer",
            "error",
            f"{test} cannot open TCP port {tcp_port} of {peer}, which answers a ping.",
            "Allow this node's fabric addresses in the peer's firewall (ufw or nftables).",
        )
    if "Couldn't connect" in output:
        fix = f"Run roce_check with listener=started on {peer} first: a listener takes one client, and expires."
    else:
        fix = "Use the same tcp_port, seconds and perftest version at both ends, and allow UDP port 4791 between them."
    return Finding("perftest-failed", "error", f"{test} to {peer} gave no result: {_last_words(output)}", fix)


def _commands(method: Method, rail: Port, gid: Gid, bind: str) -> list[tuple[int, list[str]]]:
    # --CPU-freq: cores that change their clock are no reason to stop.
    own = [f"--ib-dev={rail.device}", f"--ib-port={rail.port}", f"--gid-index={gid.index}", "--CPU-freq"]
    return [(port, [*argv, *own, f"--port={port}", f"{bind}={gid.address}"]) for port, argv in method.tests()]


def _bind_option() -> str:
    """Return this perftest's option for its own address, which keeps a listener off other networks."""
    if not shutil.which("ib_write_bw"):
        raise SparkError("ib_write_bw is missing, so no rail can be measured.", fix="Install the package perftest.")
    usage = proc.run(["ib_write_bw", "--help"], check=False).stdout
    for option in ("--bind_source_ip", "--source_ip"):
        if option in usage:
            return option
    raise SparkError(
        "This perftest cannot bind to one address, so it cannot tell rails apart.", fix="Install a newer one."
    )


def _listening(address: str, tcp_port: int) -> bool:
    # To connect would use up a server's one client.
    table = files.read("/proc/net/tcp")
    own = int.from_bytes(IPv4Address(address).packed, sys.byteorder)
    return any(f" {bound:08X}:{tcp_port:04X} 00000000:0000 0A " in table for bound in (own, socket.INADDR_ANY))


def _last_words(output: str) -> str:
    lines = [" ".join(line.split()) for line in output.splitlines() if line.strip(" -*")]
    return " / ".join(lines[-4:]) or "it printed nothing"


def parse_bandwidth_gbps(text: str) -> float | None:
    """Return the average bandwidth. The peak reads 0.00 on a healthy link in timed runs."""
    value, unit = _column(text, "BW average")
    return round(value * _GBPS_PER_UNIT[unit], 2) if unit in _GBPS_PER_UNIT else None


def parse_latency_us(text: str) -> float | None:
    value, unit = _column(text, "t_avg")
    return value if unit == "usec" else None


def _column(text: str, name: str) -> tuple[float, str]:
    """Return the last row's value under a heading, with the heading's unit; no unit if there is none."""
    found = (0.0, "")
    columns: list[tuple[str, str]] = []
    for line in text.splitlines():
        cells = line.split()
        if cells[:1] == ["#bytes"]:
            columns = _COLUMN.findall(line)
        elif len(cells) == len(columns) and all(map(_NUMBER.fullmatch, cells)):
            for (heading, unit), cell in zip(columns, cells, strict=True):
                if heading == name:
                    found = (float(cell), unit)
    return found
