"""What vLLM cannot tell of itself: each deployment's phase and incidents, and the use by key."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from .._core import files
from .._core.layout import Layout
from .._deploy import certificate, incident_log, status, store, units, usage
from .._deploy.gateway_files import GatewayFiles
from .._deploy.store import Deployment
from .._deploy.usage import Usage
from .._schema.deployment import Cause
from .._schema.status import Phase, Service
from .exposition import Metric, Sample

_PHASE = Metric("sparks_deployment_phase", "1 for the phase that the deployment is in, as its leader sees it.")
_INCIDENTS = Metric("sparks_deployment_restarts_total", "Starts and servers that ended unasked, by cause.")
_REQUESTS = Metric("sparks_key_requests_total", "Requests that a model worked on, by the key's name.")
_TOKENS = Metric("sparks_key_tokens_total", "Tokens of those requests.")
_EXPIRY = Metric("sparks_certificate_expiry_timestamp_seconds", "When the gateway's certificate expires.")

# With no supervisor: by --tags stop, or else.
_STOPPED, _DOWN = "stopped", "down"
_PHASES = (*(phase.value for phase in Phase if phase is not Phase.FORMED), _STOPPED, _DOWN)


def of_deployments(layout: Layout) -> Iterator[Sample]:
    """Yield the phase and the incidents of each deployment that this node leads.

    Every series is there from the start, so that its first rise shows.
    """
    for deployment in store.deployments(layout):
        setup = deployment.setup(deployment.slots().active)
        if not setup or setup.rank:
            continue
        now, counts = _phase(deployment), incident_log.read(deployment).counts
        yield from (_PHASE(phase == now, deployment=deployment.name, phase=phase) for phase in _PHASES)
        for cause in (cause for cause in Cause if cause.reported is cause):
            yield _INCIDENTS(counts.get(cause.value, 0), deployment=deployment.name, cause=cause.value)


def _phase(deployment: Deployment) -> str:
    if not (units.FOLDER / "multi-user.target.wants" / deployment.unit(Service.VLLM)).is_symlink():
        return _STOPPED
    if deployment.slots().is_on_trial:
        return Phase.TUNING.value
    if running := status.read(deployment, Service.VLLM):
        return running.phase.value
    return Phase.FAILED.value if status.restarts(deployment).gave_up else _DOWN


def of_keys(layout: Layout, names: Iterable[str]) -> Iterator[Sample]:
    for key, used in usage.summed(dict.fromkeys(names, Usage()), usage.read(layout)).items():
        yield _REQUESTS(used.requests, key=key)
        yield _TOKENS(used.prompt_tokens, key=key, kind="prompt")
        yield _TOKENS(used.completion_tokens, key=key, kind="completion")


def of_certificate(layout: Layout) -> Iterator[Sample]:
    """Yield when the gateway's certificate expires. A run that cannot put one in force puts the old file back."""
    paths = GatewayFiles(layout)
    if (gateway := paths.load()) and gateway.has_tls:
        yield _EXPIRY(certificate.read(files.read(paths.certificate)).expires)


def targets(layout: Layout) -> str:
    """Return the gateway's back ends for Prometheus's file discovery. So it follows a rollback as the gateway does."""
    gateway = GatewayFiles(layout).load()
    names = {f"{one.address}:{one.port}": one.deployment for one in reversed(gateway.backends if gateway else [])}
    return json.dumps([{"targets": [at], "labels": {"deployment": name}} for at, name in sorted(names.items())])
