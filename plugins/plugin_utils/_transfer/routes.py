"""Who offers which folders on which addresses, and who asks for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._fabric.plan import FabricNode

Nodes = Mapping[str, FabricNode]


@dataclass(frozen=True)
class Transfer:
    path: str
    hosts: list[str]
    source: str
    partly: bool = False


def addresses(nodes: Nodes, source: str, target: str) -> list[str]:
    """The source's address on each rail that joins the two."""
    return [rail.address for rail in nodes[source].rails if target in rail.peers]


def offer(nodes: Nodes, transfers: Sequence[Transfer], source: str) -> tuple[list[str], list[str], list[str]]:
    """The folders that `source` must offer, its addresses to offer them on, and those of its peers."""
    own = [transfer for transfer in transfers if transfer.source == source and transfer.hosts]
    targets = {target for transfer in own for target in transfer.hosts}
    return (
        [transfer.path for transfer in own],
        sorted({address for target in targets for address in addresses(nodes, source, target)}),
        sorted({address for target in targets for address in addresses(nodes, target, source)}),
    )
