"""Findings about who reaches the models: clients that cannot, and strangers that can."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from datetime import datetime, timezone

from cryptography import x509

from ...module_utils._core.errors import Finding
from ...module_utils._ops.client_view import Answer, ClientView
from ...module_utils._ops.deployment_facts import Load
from ...module_utils._ops.facts import NodeFacts

# Under the 30 days at which ACME clients renew, so that a certificate which is looked after never warns.
WARNING_DAYS = 21
_SEE_LOGS = "Run site.yml. --tags logs shows the cause."


def _renewal(is_ours: bool) -> str:
    if is_ours:
        return "Run site.yml, which issues a new one."
    return "Put a new one in vllm_serve_tls and run site.yml, or set vllm_serve_tls=auto."


def of_expiry(expires: float, now: float, *, is_ours: bool) -> Iterator[Finding]:
    when = f"{datetime.fromtimestamp(expires, timezone.utc):%Y-%m-%d %H:%M} UTC"
    if expires <= now:
        evidence = f"The gateway's certificate expired on {when}, so clients refuse it."
        yield Finding("certificate-expired", "error", evidence, _renewal(is_ours))
    elif expires - now < WARNING_DAYS * 86400:
        evidence = f"The gateway's certificate expires on {when}. From then on, clients refuse it."
        yield Finding("certificate-expiring", "warning", evidence, _renewal(is_ours))


def of_owners_certificate(chain: str) -> Iterator[Finding]:
    """Yield a warning if the certificate that a run is to install expires soon."""
    leaf = x509.load_pem_x509_certificate(chain.encode())
    end = getattr(leaf, "not_valid_after_utc", None) or leaf.not_valid_after.replace(tzinfo=timezone.utc)
    yield from of_expiry(end.timestamp(), time.time(), is_ours=False)


def of_gateway(view: ClientView, now: float, serving: Mapping[str, list[Load | None]]) -> Iterator[Finding]:
    """Yield what a client has met. `serving` has, for each model that should answer, the load of each replica."""
    if view.expires is not None:
        yield from of_expiry(view.expires, now, is_ours=view.is_ours)
        if view.expires <= now:
            return
    if view.rejection:
        evidence = f"Clients refuse the gateway's certificate: {view.rejection}."
        yield Finding("certificate-refused", "error", evidence, _renewal(view.is_ours))
    elif view.listing.failure:
        evidence = f"The gateway runs, and does not serve a client that calls {view.name}: {view.listing.failure}."
        yield Finding("gateway-down", "error", evidence, _SEE_LOGS)
    else:
        for model, loads in serving.items():
            answer = view.models.get(model, Answer("it has no route there"))
            if answer.is_late and any(load and (load.running or load.waiting) for load in loads):
                evidence = f"{model} is busy, and a new request has to wait: {answer.failure}."
                yield Finding("model-busy", "warning", evidence, "If that is usual, add a replica or send less.")
            elif answer.failure:
                evidence = f"{model} serves, and not through the gateway: {answer.failure}."
                yield Finding("gateway-down", "error", evidence, _SEE_LOGS)


def of_firewalls(facts: Mapping[str, NodeFacts]) -> Iterator[Finding]:
    for host, node in facts.items():
        lacking = {"Ray's and vLLM's": node.serve.lacks_firewall, "monitoring's": node.monitoring.lacks_firewall}
        for whose in filter(lacking.get, lacking):
            evidence = f"The firewall table is gone, so {whose} ports are open to the network, with no key."
            fix = "Run site.yml, which loads it again. `nft flush ruleset` removes it, as does a restart of nftables."
            yield Finding("firewall-missing", "error", evidence, fix, host)
