"""How what serves differs from the inventory. Nothing is planned for it, so it needs neither the Hub nor the cable."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields

from ...module_utils._deploy.secrets import fingerprint
from ...module_utils._ops.deployment_facts import DeploymentFacts, ServingFacts
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._schema.deployment import Policy
from .._config import fingerprints
from .._config.gateway_readers import has_tls
from .._config.model_spec import Entry
from .._config.settings import Settings
from .status import leader_of


def differences(
    settings: Settings, api_key: str, hosts: Sequence[str], facts: Mapping[str, NodeFacts]
) -> list[str] | None:
    """None where there is nothing to compare, or the leader does not answer."""
    served = {name for node in facts.values() for name, own in node.serve.deployments.items() if own.slots.active}
    if hosts[0] not in facts or not served:
        return None
    if unread := sorted({problem.name for problem in settings.problems}):
        return [f"{', '.join(unread)} cannot be read; --tags plan says why"]
    entries = {name: entry for entry in settings.entries for name in entry.deployments}
    found = [f"{name} is not in the inventory" for name in sorted(served - set(entries))]
    for name, entry in entries.items():
        own = facts[leader_of(hosts, facts, name)].serve.of(name)
        if own.slots.active in own.setups:
            found += _of_deployment(settings, entry, hosts, own, f"{name}: " if len(served) > 1 else "")
        elif len(facts) == len(hosts):
            found.append(f"{name} is not set up yet")
    changed = list(_of_gateway(settings, api_key, facts[hosts[0]].serve))
    changed += ["spark_monitoring"] if facts[hosts[0]].monitoring.is_present != settings.spark_monitoring else []
    if changed:
        found.append(f"changed: {', '.join(changed)}")
    return list(dict.fromkeys(found))


def _of_deployment(
    settings: Settings, entry: Entry, hosts: Sequence[str], own: DeploymentFacts, label: str
) -> Iterator[str]:
    setup, slots = own.setups[own.slots.good if own.slots.is_on_trial else own.slots.active], own.slots
    wanted = fingerprints.with_nodes(settings.fingerprints.get(entry.name, {}), hosts)
    changed = fingerprints.differing(setup.fingerprints, wanted) if setup.fingerprints else []
    if changed:
        yield f"{label}changed: {entry.reworded(', '.join(changed))}"
    if setup.runtime != str(settings.layout.runtime):
        yield f"{label}set up by another version of the collection"
    # Tuned flags and updates make a new set-up from the same settings.
    left = own.setups.get(slots.rolled_back_from)
    if left and left is not setup and not changed and not fingerprints.differing(left.fingerprints, wanted):
        yield f"{label}rolled back to an earlier set-up"
    names = [f"vllm_serve_{field.name}" for field in fields(Policy)] if own.policy else []
    if timers := [name for name in names if getattr(settings, name) != getattr(own.policy, name[len("vllm_serve_") :])]:
        yield f"changed: {', '.join(timers)}"


def _of_gateway(settings: Settings, api_key: str, leader: ServingFacts) -> Iterator[str]:
    if not (record := leader.gateway.record):
        return
    tls = settings.vllm_serve_tls
    agreements = {
        "vllm_serve_host": record.host == settings.vllm_serve_host,
        "vllm_serve_port": record.port == settings.vllm_serve_port,
        "vllm_serve_tls": (record.has_tls, record.own_networks is not None) == (has_tls(tls), tls == "unset"),
        "vllm_serve_allowed_origins": record.allowed_origins == settings.vllm_serve_allowed_origins,
        "vllm_serve_keys": set(leader.key_names) == set(settings.vllm_serve_keys or []),
        "vllm_serve_hostnames": leader.public.hostnames == settings.vllm_serve_hostnames,
        "vllm_serve_api_key": fingerprint(api_key) in ("", leader.key),
    }
    yield from (name for name, agrees in agreements.items() if not agrees)
