"""From what the nodes heard of each other to the layout of their cables, and the bonds that are in the way."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._fabric.cables import Survey
from ...module_utils._fabric.facts import FabricFacts
from ...module_utils._fabric.rails import RailState

Port = tuple[str, int]
# One rail of a cable or of the switch, with each host's netdev on it. It gets a subnet of its own.
Lane = dict[str, RailState]

_LARGEST_RING = 4
_SUPPORTED = "Use one cable for two nodes, a switch for any number, or a ring for three or four: see docs/cabling.md."


@dataclass(frozen=True)
class Cabling:
    layout: str  # pair, switch or ring
    order: list[str]  # of the ranks
    cables: list[list[Lane]]
    spare: bool = False  # more cables are plugged in than are used

    @property
    def lanes(self) -> list[Lane]:
        return [lane for cable in self.cables for lane in cable]


def trace(rails: Mapping[str, Sequence[RailState]], surveys: Mapping[str, Survey]) -> Cabling:
    """Return the layout of the cables. `rails` has the hosts in the inventory's order, the leader first."""
    hosts = list(rails)
    segments = _segments(rails, surveys)
    if whole := [segment for segment in segments if {host for host, _ in segment} == set(hosts)]:
        # Of two cables, the one that is in use stays in use.
        best = max(whole, key=lambda segment: sum(_addressed(rails, port) for port in segment))
        spare = len(whole) > 1 or len(best) > len(hosts)
        return Cabling("pair" if len(hosts) == 2 else "switch", hosts, [_lanes(rails, best)], spare)
    pairs = {frozenset(host for host, _ in segment) for segment in segments}
    if len(hosts) == len(segments) <= _LARGEST_RING and (order := _around(hosts, pairs)):
        return Cabling("ring", order, [_lanes(rails, segment) for segment in segments])
    seen = "\n".join(_describe(rails, surveys, segments))
    if alone := [host for host in hosts if not any(host in pair for pair in pairs)]:
        named = ", ".join(alone)
        raise SparkError(
            f"No cable joins {named} to another node. The cabling is:\n{seen}\n{_SUPPORTED}", id="cable-missing"
        )
    raise SparkError(
        f"The cables make no pair, switch or ring of up to four. The cabling is:\n{seen}\n{_SUPPORTED}",
        id="cabling-unsupported",
    )


def _around(hosts: Sequence[str], pairs: set[frozenset[str]]) -> list[str]:
    """Return the hosts along the ring that `pairs` make, if any, from the leader to its first-listed neighbour."""
    order = [hosts[0]]
    while onward := [host for host in hosts if host not in order and frozenset((order[-1], host)) in pairs]:
        order.append(onward[0])
    ring = set(map(frozenset, zip(order, order[1:] + order[:1], strict=True)))
    return order if len(ring) == len(hosts) and ring == pairs else []


def _segments(rails: Mapping[str, Sequence[RailState]], surveys: Mapping[str, Survey]) -> list[list[Port]]:
    """Return the ports that hear each other.

    Both rails of a port are on one wire, so a frame does not tell them apart.
    """
    port_of = {(host, link.netdev): (host, link.port) for host, links in rails.items() for link in links}
    groups = {port: {port} for port in port_of.values()}
    for host, survey in surveys.items():
        for netdev, peer, peer_netdev in survey.heard:
            here, there = port_of.get((host, netdev)), port_of.get((peer, peer_netdev))
            if here and there and groups[here] is not groups[there]:
                groups[here].update(groups[there])
                groups.update(dict.fromkeys(groups[there], groups[here]))
    distinct = {id(group): group for group in groups.values() if len(group) > 1}
    return [[port for port in groups if port in group] for group in distinct.values()]


def _addressed(rails: Mapping[str, Sequence[RailState]], port: Port) -> int:
    return sum(bool(link.ipv4) for link in rails[port[0]] if link.port == port[1])


def _lanes(rails: Mapping[str, Sequence[RailState]], segment: Sequence[Port]) -> list[Lane]:
    ends = {}
    for host in dict.fromkeys(host for host, _ in segment):
        _, number = max((port for port in segment if port[0] == host), key=lambda port: _addressed(rails, port))
        ends[host] = [link for link in rails[host] if link.port == number]
    return [dict(zip(ends, links, strict=True)) for links in zip(*ends.values(), strict=False)]


def _describe(
    rails: Mapping[str, Sequence[RailState]], surveys: Mapping[str, Survey], segments: Sequence[Sequence[Port]]
) -> Iterator[str]:
    for host, links in rails.items():
        for number in sorted({link.port for link in links}):
            own = [link for link in links if link.port == number]
            reached = [port for segment in segments if (host, number) in segment for port in segment if port[0] != host]
            if reached:
                state = "reaches " + ", ".join(f"{peer} port {there}" for peer, there in reached)
            elif any(link.netdev in surveys[host].carriers for link in own):
                state = "has a link, and no node of the inventory answers there"
            else:
                state = "has no cable" if any(link.enabled for link in own) else "is switched off, or has no cable"
            yield f"  {host} port {number} ({own[0].netdev}) {state}"


def bond_findings(host: str, facts: FabricFacts, needed: Collection[str]) -> Iterator[Finding]:
    """Yield an error for each bond that has any of the netdevs `needed`."""
    for name in dict.fromkeys(bond.name for bond in facts.bonds if {bond.name, *bond.rails} & set(needed)):
        same = [bond for bond in facts.bonds if bond.name == name]
        members = ", ".join(dict.fromkeys(rail for bond in same for rail in bond.rails if rail != name))
        files = ", ".join(bond.file for bond in same if bond.file)
        which, where = f" ({members})" if members else "", f", which {files} defines" if files else ""
        evidence = (
            f"The rails{which} are in {name}{where}. "
            "Each rail needs an address of its own, and a member of a bond or a bridge has none."
        )
        if not files:
            fix = f"Remove {name} where it was made (see `nmcli connection`), or run: sudo ip link delete {name}"
        elif any(not bond.file for bond in same):
            fix = f"Take {name} out of {files}, and run: sudo netplan apply; sudo ip link delete {name}"
        else:
            fix = f"Take {name} out of {files}, and run again."
        yield Finding("rail-bonded", "error", evidence, fix, host)
