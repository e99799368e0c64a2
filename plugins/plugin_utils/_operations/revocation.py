"""A run that lacks a follower can still revoke keys, since the leader's gateway alone checks them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._core.errors import Finding
from .._cluster import system
from .._cluster.cluster import Cluster
from .._core import wording
from .._deployments import keys
from .._deployments.access_changes import Revoked
from .._deployments.gateway import GatewayPlan
from .._deployments.rollout import Rollout
from .._planner import ClusterPlan

REVOKE = "revoke"


def _absent(cluster: Cluster) -> list[str]:
    return [host for host in cluster.followers if host not in cluster.facts]


def is_possible(cluster: Cluster, stoppers: Sequence[Finding]) -> bool:
    """Return whether absent followers are all that stops the run, and the gateway is the leader's."""
    if not stoppers or any(finding.host not in _absent(cluster) for finding in stoppers):
        return False
    return keys.last_leader(cluster) == cluster.leader and bool(cluster.facts[cluster.leader].serve.gateway.record)


def planned(cluster: Cluster, plan: ClusterPlan, revoked: Revoked, *, check_mode: bool) -> ClusterPlan:
    """Return the plan with one rollout, which keeps the gateway as it is stored. Its `refusal` ends the run."""
    record, absent = cluster.facts[cluster.leader].serve.gateway.record, ", ".join(_absent(cluster))
    assert record
    errors = wording.error_ids(finding for finding in plan.findings if finding.host in _absent(cluster))
    done, rest = ("A real run would revoke", "would be") if check_mode else ("Revoked", "was")
    own, needed = (
        plan.system.nodes[cluster.leader],
        system.packages(cluster.node_settings[cluster.leader], ["vllm_serve"], leader=True, alone=True),
    )
    is_upgraded = own.needs_runtime and cluster.facts[cluster.leader].serve.gateway.is_on
    closing = [
        f"{done} {revoked} at the gateway on {cluster.leader}.",
        *(["That takes this version's gateway, in place of the earlier one."] if is_upgraded else []),
        *(["The new main key is in the env file."] if revoked.has_main_key and not check_mode else []),
        f"Nothing else {rest} changed, since the run has to do without {absent} ({errors}: see above).",
        f"Run site.yml on all nodes once you can. That applies the rest, and replaces the old keys on {absent}.",
    ]
    gateway = GatewayPlan(cluster.leader, record, record)
    # After an upgrade of the collection, the gateway's new configuration can need a package.
    nodes = {cluster.leader: replace(own, packages=[name for name in own.packages if name in needed])}
    rollouts = {REVOKE: Rollout(gateway=gateway, refusal="\n".join(closing))}
    return replace(plan, system=replace(plan.system, nodes=nodes), rollouts=rollouts)
