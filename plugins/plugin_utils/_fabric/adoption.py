"""Rails that something else has set up: whether they work as they are, and what they leave on the table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from ipaddress import IPv4Interface

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding
from ...module_utils._fabric.facts import FabricFacts
from ...module_utils._fabric.netplan import OUR_FILE
from ...module_utils._fabric.rails import Link
from ...module_utils._fabric.resolve import is_link_local
from .addressing import Addresses
from .cabling import Cabling, Lane

Facts = Mapping[str, FabricFacts]
_REPLACE = "Run with -e cx7_netplan_existing=replace, which keeps a backup."
_JUMBO = 9000


def our_addresses(facts: FabricFacts) -> dict[str, str]:
    """What our own file gives each netdev."""
    addresses = facts.files[str(OUR_FILE)].addresses if str(OUR_FILE) in facts.files else {}
    return {netdev: found[0] for netdev, found in addresses.items() if found}


def foreign_files(facts: FabricFacts, netdev: str) -> list[str]:
    return [path for path, file in facts.files.items() if path != str(OUR_FILE) and file.addresses.get(netdev)]


def _sources(facts: FabricFacts, link: Link) -> list[str]:
    """What, other than us, has addressed a rail."""
    unexplained = link.ipv4 if link.netdev not in our_addresses(facts) else []
    return foreign_files(facts, link.netdev) or [f"{address} on {link.netdev}" for address in unexplained]


def owners(cabling: Cabling, facts: Facts) -> list[str]:
    found = (f"{host}: {one}" for lane in cabling.lanes for host in lane for one in _sources(facts[host], lane[host]))
    return sorted(set(found))


def _shared(lane: Lane, taken: Addresses) -> dict[str, str]:
    """Each end's address in a subnet that all ends have, and that no earlier lane of these hosts is in."""
    networks = [{IPv4Interface(address).network: address for address in link.ipv4} for link in lane.values()]
    used = {IPv4Interface(address).network for earlier in taken for address in earlier.values()}
    for network in sorted(networks[0], key=lambda network: network.is_link_local):
        if network not in used and all(network in own for own in networks):
            addresses = {host: own[network] for host, own in zip(lane, networks, strict=True)}
            if len(set(addresses.values())) == len(lane):
                return addresses
    return {}


def adopt(cabling: Cabling, facts: Facts) -> Addresses:
    """The addresses in use. A lane that does not work has none."""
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


def findings(cabling: Cabling, addresses: Addresses, facts: Facts) -> Iterator[Finding]:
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
