"""The rails' addresses: assigned clear of all that the nodes route, given by the owner, or adopted as they are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from ipaddress import IPv4Interface
from itertools import chain

from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._fabric.facts import FabricFacts
from ...module_utils._fabric.netplan import OUR_FILE
from ...module_utils._fabric.rails import RailState, is_link_local
from .._core.resources import require
from .cabling import Cabling, Lane

with suppress(ImportError):  # told by `require`, and only to a run that needs it
    from netaddr import IPNetwork, IPSet

# For each lane, each host's address with its prefix length.
Addresses = list[dict[str, str]]
Routes = Mapping[str, str]  # network: whose it is

_PREFIX = 24
_PRIVATE = ("192.168.0.0/16", "172.16.0.0/12", "10.0.0.0/8")
_FIRST = 100  # home routers take the low subnets of 192.168


def assign(lanes: Sequence[Lane], held: Addresses, routes: Routes, pool: str | None) -> Addresses:
    """Return an address for each rail. Those in `held` stay, so that a new node renumbers nobody."""
    require("netaddr")
    limit = IPNetwork(pool).cidr if pool else None
    subnets: list[IPNetwork | None] = []
    for addresses in held:
        used = Counter(IPNetwork(address).cidr for address in addresses.values())
        fitting = (net for net, _ in used.most_common() if net not in subnets and (limit is None or net in limit))
        subnets.append(next(fitting, None))
    kept = [subnet for subnet in subnets if subnet is not None]
    for own in kept:
        _refuse_clash(own, routes, "Set cx7_netplan_pool to a network that nobody uses, such as 10.77.0.0/16.")
    taken = IPSet([*routes, *kept])
    free = (subnet for subnet in _candidates(limit, len(lanes)) if taken.isdisjoint(IPSet([subnet])))
    result = []
    for lane, addresses, subnet in zip(lanes, held, subnets, strict=True):
        if subnet is None and (subnet := next(free, None)) is None:
            if limit is not None:
                _refuse_clash(limit, routes, "Choose another cx7_netplan_pool, or leave it at auto.")
            raise SparkError(
                f"The pool has no {len(lanes)} free subnets. Set a larger cx7_netplan_pool.", id="subnet-clash"
            )
        result.append(_number(list(lane), addresses, subnet))
    return result


def _candidates(pool: IPNetwork | None, lanes: int) -> Iterator[IPNetwork]:
    if pool is not None:
        return iter(pool.subnet(min(max(_PREFIX, pool.prefixlen + (lanes - 1).bit_length()), 30)))
    home, *others = map(IPNetwork, _PRIVATE)
    return chain(list(home.subnet(_PREFIX))[_FIRST:], *(network.subnet(_PREFIX) for network in others))


def _number(hosts: Sequence[str], held: Mapping[str, str], subnet: IPNetwork) -> dict[str, str]:
    kept = {address: host for host, address in reversed(list(held.items())) if IPNetwork(address).cidr == subnet}
    own = {host: address for address, host in kept.items()}
    free = (address for ip in subnet.iter_hosts() if (address := f"{ip}/{subnet.prefixlen}") not in kept)
    addresses = {host: own.get(host) or next(free, "") for host in hosts}
    if not all(addresses.values()):
        raise SparkError(f"{subnet} is too small for {len(hosts)} nodes. Set a larger cx7_netplan_pool.")
    return addresses


def given(lanes: Sequence[Lane], typed: Mapping[str, Sequence[str]], routes: Routes) -> Addresses:
    """Return the owner's own addresses, checked."""
    require("netaddr")
    by_netdev = {}
    for host, addresses in typed.items():
        links = sorted((lane[host] for lane in lanes if host in lane), key=lambda link: link.port)
        netdevs = [link.netdev for link in links]
        if len(addresses) != len(netdevs):
            raise SparkError(
                f"cx7_netplan_addresses of {host} has {len(addresses)} entries. "
                f"Give every node one for each cabled rail, here {', '.join(netdevs)}, or give none."
            )
        for netdev, address in zip(netdevs, addresses, strict=True):
            by_netdev[host, netdev] = IPNetwork(address)
    result: Addresses = []
    seen = IPSet()
    for lane in lanes:
        own = {host: by_netdev[host, link.netdev] for host, link in lane.items()}
        said = ", ".join(f"{host} {address}" for host, address in own.items())
        subnet, *others = {address.cidr for address in own.values()}
        usable = {address.ip for address in own.values()} - {subnet.network, subnet.broadcast}
        if others or len(usable) < len(own):
            raise SparkError(f"The ends of one rail need different host addresses in one subnet, and have {said}.")
        if not seen.isdisjoint(IPSet([subnet])):
            raise SparkError(
                f"Two rails are in {subnet}, which halves the bandwidth. Give each its own.", id="rail-misaddressed"
            )
        _refuse_clash(subnet, routes, "Choose other cx7_netplan_addresses, or leave them out.")
        seen.add(subnet)
        result.append({host: str(address) for host, address in own.items()})
    return result


def _refuse_clash(subnet: IPNetwork, routes: Routes, fix: str) -> None:
    for network, whose in routes.items():
        if subnet in (routed := IPNetwork(network)) or routed in subnet:
            raise SparkError(f"The rails' {subnet} overlaps {network}, which {whose}. {fix}", id="subnet-clash")


Facts = Mapping[str, FabricFacts]
_REPLACE = "Run with -e cx7_netplan_existing=replace, which keeps a backup."
_JUMBO = 9000


def our_addresses(facts: FabricFacts) -> dict[str, str]:
    """Return what our own file gives each netdev."""
    addresses = facts.files[str(OUR_FILE)].addresses if str(OUR_FILE) in facts.files else {}
    return {netdev: found[0] for netdev, found in addresses.items() if found}


def foreign_files(facts: FabricFacts, netdev: str) -> list[str]:
    return [path for path, file in facts.files.items() if path != str(OUR_FILE) and file.addresses.get(netdev)]


def _sources(facts: FabricFacts, link: RailState) -> list[str]:
    """Return what, other than us, has addressed a rail."""
    unexplained = link.ipv4 if link.netdev not in our_addresses(facts) else []
    return foreign_files(facts, link.netdev) or [f"{address} on {link.netdev}" for address in unexplained]


def owners(cabling: Cabling, facts: Facts) -> list[str]:
    found = (f"{host}: {one}" for lane in cabling.lanes for host in lane for one in _sources(facts[host], lane[host]))
    return sorted(set(found))


def _shared(lane: Lane, taken: Addresses) -> dict[str, str]:
    """Return each end's address in a subnet that all ends have, and that no earlier lane of these hosts is in."""
    networks = [{IPv4Interface(address).network: address for address in link.ipv4} for link in lane.values()]
    used = {IPv4Interface(address).network for earlier in taken for address in earlier.values()}
    for network in sorted(networks[0], key=lambda network: network.is_link_local):
        if network not in used and all(network in own for own in networks):
            addresses = {host: own[network] for host, own in zip(lane, networks, strict=True)}
            if len(set(addresses.values())) == len(lane):
                return addresses
    return {}


def adopt(cabling: Cabling, facts: Facts) -> Addresses:
    """Return the addresses in use. A lane that does not work has none."""
    addresses: Addresses = []
    for cable in cabling.cables:
        for lane in cable:
            addresses.append(_shared(lane, addresses))
        if not any(addresses[-len(cable) :]):
            seen = "; ".join(
                f"{host} {link.netdev} has {', '.join(link.ipv4) or 'no address'}"
                for lane in cable
                for host, link in lane.items()
            )
            raise SparkError(
                f"Something else has set up the rails ({'; '.join(owners(cabling, facts))}), and their ends share "
                f"no subnet of their own: {seen}.\nMend that set-up, or let this role replace it. {_REPLACE}",
                id="fabric-foreign",
            )
    return addresses


def adoption_findings(cabling: Cabling, addresses: Addresses, facts: Facts) -> Iterator[Finding]:
    yield Finding(
        "fabric-adopted", "info", f"The rails stay as they are set up ({'; '.join(owners(cabling, facts))}).", ""
    )
    for lane, own in zip(cabling.lanes, addresses, strict=True):
        names = ", ".join(f"{host} {link.netdev}" for host, link in lane.items())
        mtus = {link.mtu for link in lane.values()}
        if not own:
            evidence = f"One rail ({names}) has no subnet of its own. It goes unused, and half the bandwidth with it."
            yield Finding("rail-misaddressed", "warning", evidence, _REPLACE)
        elif len(mtus) > 1:
            said = ", ".join(f"{host} {link.netdev} has {link.mtu}" for host, link in lane.items())
            evidence = f"The ends of one rail differ in MTU, so large packets are lost: {said}."
            yield Finding("rdma-retry-exceeded", "error", evidence, f"Give both ends the same MTU. Or: {_REPLACE}")
        elif min(mtus) < _JUMBO:
            evidence = f"One rail ({names}) has MTU {min(mtus)}, and is faster at {_JUMBO}."
            yield Finding("rail-mtu-low", "warning", evidence, _REPLACE)
        for host, address in own.items():
            netdev = lane[host].netdev
            lasting = any(file.addresses.get(netdev) for file in facts[host].files.values())
            if not lasting and not is_link_local(address):
                evidence = f"No netplan file gives {netdev} its {address}, so it may be gone after a reboot."
                yield Finding("fabric-ip-lost", "warning", evidence, _REPLACE, host)
