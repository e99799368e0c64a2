"""The routes between rails that are tried, and what is stored once they work."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...module_utils._fabric.facts import FabricRecord
from ...module_utils._fabric.reach import Route
from ...module_utils._ops.fabric import Checked
from .plan import FabricPlan, Rail


def peers_in_turn(fabric: FabricPlan, host: str, rail: Rail) -> list[str]:
    """The peers on a rail in rank order, starting after this host."""
    rank = fabric.order.index(host)
    return [peer for peer in fabric.order[rank + 1 :] + fabric.order[:rank] if peer in rail.peers]


def routes(fabric: FabricPlan, listeners: Mapping[str, Checked], host: str) -> Iterator[Route]:
    """From each rail to each peer on it."""
    for rail in fabric.nodes[host].rails:
        for peer in peers_in_turn(fabric, host, rail):
            there = next(end.netdev for end in fabric.nodes[peer].rails if end.lane == rail.lane)
            source, target = listeners[host].addresses.get(rail.netdev), listeners[peer].addresses.get(there)
            if source and target:
                yield Route(rail.netdev, source, peer, there, target, rail.mtu, listeners[peer].ports[target])


def record(fabric: FabricPlan, listeners: Mapping[str, Checked], hosts: list[str], host: str) -> FabricRecord:
    """`hosts` are in the inventory's order, which is what a rerun compares before it has traced any cable."""
    first: dict[str, Route] = {}
    for route in routes(fabric, listeners, host):
        first.setdefault(route.netdev, replace(route, port=0))
    survey = fabric.nodes[host].survey
    return FabricRecord(fabric.layout, hosts, fabric.digest, fabric.adopted, list(first.values()), survey)
