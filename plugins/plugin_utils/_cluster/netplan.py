"""Our netplan file for one node, and whether putting it in force is needed and safe."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml

from ...module_utils._core.errors import SparkError
from ...module_utils._fabric.change import Addressing, NetworkChange
from ...module_utils._fabric.facts import FabricFacts
from ...module_utils._fabric.netplan import LASTING, LINK_LOCAL, NETWORK_MANAGER
from ...module_utils._fabric.rails import RailState, is_link_local
from ...module_utils._ops.facts import NodeFacts
from .addressing import foreign_files, our_addresses

_HEADER = "# Managed by dgx_spark.vllm. --tags uninstall removes it, and puts back what it replaced.\n"


def render(addresses: Mapping[str, str], mtu: int, renderer: str) -> str:
    ethernets = {}
    for netdev, address in addresses.items():
        own: dict[str, Any] = {"renderer": renderer, "dhcp4": False, "dhcp6": False, "mtu": mtu, "optional": True}
        own.update({"link-local": ["ipv4"]} if address == LINK_LOCAL else {"link-local": [], "addresses": [address]})
        if renderer == NETWORK_MANAGER:
            # Above the DHCP profile that NetworkManager makes for each new port.
            passed = {"connection.autoconnect-priority": "100"}
            if address == LINK_LOCAL:
                passed["ipv4.method"] = "link-local"
            own["networkmanager"] = {"passthrough": passed}
        ethernets[netdev] = own
    return _HEADER + yaml.safe_dump({"network": {"version": 2, "ethernets": ethernets}}, sort_keys=False)


def _meaning(text: str) -> dict[str, list[Any]]:
    """Return what a file gives each netdev.

    Deleting any connection makes libnetplan rewrite all files in its own way.
    """
    try:
        network = yaml.safe_load(text)["network"]
        ethernets = network["ethernets"]
        renderer = ethernets.pop("renderer", network.get("renderer"))
        return {
            netdev: [
                own.get("renderer", renderer),
                own.get("mtu"),
                own.get("addresses", []),
                own.get("dhcp4", False),
                "ipv4" in own.get("link-local", ()),
                own.get("networkmanager", {}).get("passthrough", {}),
            ]
            for netdev, own in ethernets.items()
        }
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        return {}  # absent or damaged, so it is written anew


def _in_force(link: RailState, address: str, mtu: int) -> bool:
    present = [LINK_LOCAL if is_link_local(one) else one for one in link.ipv4]
    return bool(link.enabled and link.mtu == mtu and present == [address])


def plan(
    host: str, facts: NodeFacts, addresses: Mapping[str, str], mtu: int, revert_after: int
) -> NetworkChange | None:
    """Return the change that gives each cabled netdev its address, or None if all is in force."""
    fabric, management = facts.fabric, facts.system.management.interface
    links = {link.netdev: link for link in fabric.rails}
    text = render(addresses, mtu, fabric.renderer)
    replaces = sorted({path for netdev in addresses for path in foreign_files(fabric, netdev)})
    wrong = [netdev for netdev, address in addresses.items() if not _in_force(links[netdev], address, mtu)]
    if _meaning(text) == _meaning(fabric.our_text) and not replaces and not wrong:
        return None
    ours = our_addresses(fabric)
    released = [netdev for netdev in ours if netdev not in addresses]
    rewritten = [netdev for netdev, address in addresses.items() if ours.get(netdev) != address]
    theirs = [netdev for path in replaces for netdev in fabric.files[path].addresses]
    touches = [netdev for netdev in links if netdev in (*wrong, *rewritten, *released, *theirs)]
    _refuse_lockout(host, fabric, management, addresses, touches, replaces)
    rails = {netdev: Addressing(address, mtu) for netdev, address in addresses.items()}
    return NetworkChange(text, fabric.renderer, management, rails, touches, replaces, revert_after)


def _refuse_lockout(
    host: str,
    fabric: FabricFacts,
    management: str,
    addresses: Mapping[str, str],
    touches: list[str],
    replaces: list[str],
) -> None:
    def refuse(why: str, fix: str) -> SparkError:
        return SparkError(f"{host}: {why}, so the rails are left alone. {fix}", id="fabric-lockout")

    if management in touches:
        raise refuse(f"{management} is a rail and also the management interface", "Connect the node's 10G port.")
    for link in fabric.rails:
        for address in link.ipv4 if link.netdev in touches else ():
            if address.partition("/")[0] == fabric.came_in_by and addresses.get(link.netdev) != address:
                why = f"Ansible came in by {address} on {link.netdev}, which would be renumbered"
                raise refuse(why, "Set ansible_host to the node's management address.")
    for path in replaces:
        if besides := fabric.files[path].besides:
            why = f"{path} would have to go, and it also defines {', '.join(besides)}"
            raise refuse(why, "Move the rails' definitions to a file of their own, or delete them there.")
        if not path.startswith(f"{LASTING}/"):
            raise refuse(f"{path} is not under {LASTING}, and whatever wrote it would write it again", "Remove it.")
