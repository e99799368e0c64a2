"""The fabric as a deployment on some of the nodes sees it, and what has no path on a ring of four."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._fabric.rails import is_link_local
from ...module_utils._schema.deployment import Executor
from .._config.values import VariableNames
from .fabric import FabricNode, FabricPlan, digest_of, on_rails, single

_NO_PATH = "ring-no-path"
_TCP = "set spark_transport=tcp, which sends all traffic over the management network"


def of(fabric: FabricPlan, hosts: Collection[str], transport: str) -> FabricPlan:
    """Return the fabric as a deployment on these hosts sees it."""
    order = [host for host in fabric.order if host in hosts]
    if order == fabric.order:
        return fabric
    if len(order) == 1:
        return single(order[0])
    nodes = {host: _among(fabric.nodes[host], order) for host in order}
    layout = "pair" if len(order) == 2 else fabric.layout
    if not _all_joined(fabric, order):
        if transport != "tcp":
            raise _no_path(fabric, order)
        layout = fabric.layout
    elif fabric.layout == "ring":
        nodes = {host: on_rails(node.rails, transport) for host, node in nodes.items()}
    return replace(fabric, layout=layout, order=order, nodes=nodes, digest=digest_of(layout, nodes))


def _among(node: FabricNode, hosts: Collection[str]) -> FabricNode:
    rails = [replace(rail, peers={peer: at for peer, at in rail.peers.items() if peer in hosts}) for rail in node.rails]
    return replace(node, rails=[rail for rail in rails if rail.peers])


def _all_joined(fabric: FabricPlan, hosts: Sequence[str]) -> bool:
    return all(any(two in rail.peers for rail in fabric.nodes[one].rails) for one, two in combinations(hosts, 2))


def _no_path(fabric: FabricPlan, hosts: Sequence[str]) -> SparkError:
    apart = next(pair for pair in combinations(hosts, 2) if not _all_joined(fabric, pair))
    pairs = "; ".join(" and ".join(pair) for pair in candidates(fabric, 2, fabric.order))
    return SparkError(
        f"{', '.join(hosts)} cannot serve one model together: no cable of the ring joins {' and '.join(apart)}. "
        f"Choose one node, all four, or two neighbours ({pairs}). Or {_TCP}.",
        id=_NO_PATH,
    )


def candidates(fabric: FabricPlan, size: int, preferred: Sequence[str]) -> Iterator[list[str]]:
    """Return the sets of `size` hosts that have a path over the rails, best first. On a switch, the best alone."""
    if fabric.layout != "ring":
        return iter([list(preferred[:size])] if size <= len(preferred) else [])
    sets = map(list, combinations(preferred, size))
    return (hosts for hosts in sets if size == len(fabric.order) or _all_joined(fabric, hosts))


def has_diagonals(fabric: FabricPlan) -> bool:
    """Return whether every two nodes share a rail."""
    return _all_joined(fabric, fabric.order)


def refusals(
    fabric: FabricPlan,
    transport: str,
    variables: VariableNames,
    *,
    executor: Executor,
    stages: int,
    ranks: int,
    replicas: int,
    expert_parallel: bool,
) -> Iterator[Finding]:
    """Yield what has no path on a ring of four. The sizes are those of tensor, pipeline and data parallelism."""
    if transport == "tcp" or has_diagonals(fabric):
        return

    def refusal(why: str, fix: str) -> Finding:
        evidence = f"On a ring of four, no cable joins opposite nodes, and {why}."
        return Finding(_NO_PATH, "error", evidence, f"{fix}. Or use a switch, or {_TCP}.")

    if executor is Executor.RAY:
        fix = f"Set {variables['executor']}=native, or leave it at auto"
        yield refusal("Ray does not number the ranks in cable order", fix)
    if (ranks, stages, replicas) != (len(fabric.order), 1, 1):
        yield refusal(
            "only tensor parallelism over all four is known to stay between neighbours, while this model would get "
            f"tensor parallelism {ranks}, pipeline parallelism {stages} and data parallelism {replicas}",
            "Use tensor parallelism 4 alone, or give the model two neighbours as its hosts",
        )
    if expert_parallel:
        yield refusal("expert parallelism sends from each node to every other", "Leave out --enable-expert-parallel")


def address_for(fabric: FabricPlan, host: str, peer: str) -> str:
    """Return the fixed address of `host` on a rail that it shares with `peer`, or nothing."""
    shared = (rail.address for rail in fabric.nodes[host].rails if peer in rail.peers)
    return next((address for address in shared if address and not is_link_local(address)), "")
