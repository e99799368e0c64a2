"""How what serves differs from the inventory.

It compares what the nodes have stored with what a run would store: each set-up's fingerprints, the policy and the
gateway's record. So it needs neither the Hub nor the cable.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._ops.deployment_facts import DeploymentFacts
from .._cluster import system
from .._config import fingerprints
from .._config.settings import ModelSpec
from .._core import runtime
from . import gateway, setups
from .history import ServingCluster, leader_of

# The fields of the gateway's record that are not the policy's, with the variable that gives each.
_OF_GATEWAY = {
    "host": "vllm_serve_host",
    "port": "vllm_serve_port",
    "has_tls": "vllm_serve_tls",
    "allowed_origins": "vllm_serve_allowed_origins",
}


def differences(cluster: ServingCluster, given_key: str) -> list[str] | None:
    """Return a line for each, or None if nothing serves or the leader does not answer.

    `given_key` is the fingerprint of vllm_serve_api_key.
    """
    facts, settings = cluster.facts, cluster.settings
    served = {name for node in facts.values() for name, own in node.serve.deployments.items() if own.slots.active}
    if cluster.leader not in facts or not served:
        return None
    if unread := sorted({problem.name for own in cluster.node_settings.values() for problem in own.cluster.problems}):
        return [f"{', '.join(unread)} cannot be read; --tags plan says why"]
    specs = {name: spec for spec in settings.models for name in spec.deployments}
    found = [f"{name} is not in the inventory" for name in sorted(served - set(specs))]
    for name, spec in specs.items():
        own = facts[leader_of(cluster.hosts, facts, name)].serve.of(name)
        if own.slots.active in own.setups:
            found += _of_deployment(cluster, spec, own, f"{name}: " if len(served) > 1 else "")
        elif len(facts) == len(cluster.hosts):
            found.append(f"{name} is not set up yet")
    if changed := list(dict.fromkeys([*_of_gateway(cluster, given_key), *_of_nodes(cluster)])):
        found.append(f"changed: {', '.join(changed)}")
    return list(dict.fromkeys(found))


def _of_deployment(cluster: ServingCluster, spec: ModelSpec, own: DeploymentFacts, label: str) -> Iterator[str]:
    setup, slots = own.setups[own.slots.good if own.slots.is_on_trial else own.slots.active], own.slots
    wanted = setups.fingerprints_of(cluster, spec)
    # Another version may take its fingerprints in another way.
    if setup.planner_digest != runtime.planner_digest() or not setup.runtime.endswith(cluster.layout.runtime.name):
        yield f"{label}set up by another version of the collection"
    elif changed := fingerprints.differing(setup.fingerprints, wanted):
        yield f"{label}changed: {', '.join(fingerprints.written_as(name, spec) for name in changed)}"
    # Tuned flags and updates make a new set-up from the same settings.
    elif (left := own.setups.get(slots.rolled_back_from, setup)) is not setup and not fingerprints.differing(
        left.fingerprints, wanted
    ):
        yield f"{label}rolled back to an earlier set-up"
    policy = vars(setups.policy_of(cluster.settings))
    if own.policy and (names := [name for name, value in policy.items() if getattr(own.policy, name) != value]):
        yield f"changed: {', '.join(f'vllm_serve_{name}' for name in names)}"


def _of_gateway(cluster: ServingCluster, given_key: str) -> Iterator[str]:
    settings, leader = cluster.settings, cluster.facts[cluster.leader].serve
    if not (record := leader.gateway.record):
        return
    wanted = gateway.record_of(cluster)
    yield from (name for field, name in _OF_GATEWAY.items() if getattr(record, field) != getattr(wanted, field))
    agreements = {
        "vllm_serve_tls": (record.own_networks is None) == (wanted.own_networks is None),
        "vllm_serve_keys": set(leader.key_names) == set(settings.vllm_serve_keys or []),
        "vllm_serve_hostnames": leader.public.hostnames == settings.vllm_serve_hostnames,
        "vllm_serve_api_key": given_key in ("", leader.key),
    }
    yield from (name for name, agrees in agreements.items() if not agrees)


def _of_nodes(cluster: ServingCluster) -> Iterator[str]:
    if cluster.facts[cluster.leader].monitoring.is_present != cluster.settings.spark_monitoring:
        yield "spark_monitoring"
    for host, facts in cluster.facts.items():
        if system.changes_clock(facts.system, cluster.host_settings(host)):
            yield "spark_gpu_clock_mhz"
