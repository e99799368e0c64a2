"""A subnet for each lane and an address for each rail, clear of all that the nodes route."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from ...module_utils._core.errors import SparkError
from .._core.libraries import require
from .cabling import Lane

with suppress(ImportError):  # told by `require`, and only to a run that needs it
    from netaddr import IPNetwork, IPSet

# For each lane, each host's address with its prefix length.
Addresses = list[dict[str, str]]
Routes = Mapping[str, str]  # network: whose it is

_PREFIX = 24
_PRIVATE = ("192.168.0.0/16", "172.16.0.0/12", "10.0.0.0/8")
_FIRST = 100  # home routers take the low subnets of 192.168


def assign(lanes: Sequence[Lane], held: Addresses, routes: Routes, pool: str | None) -> Addresses:
    """`held` has the addresses that the rails have already. They stay, so that a new node renumbers nobody."""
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
    """The owner's own addresses, checked."""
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
