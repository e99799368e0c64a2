"""What a deployment's services have logged on one node."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core import systemd
from .._core.call import Call, Result
from .._core.redact import redact, secrets_in
from .._deploy import secrets, status
from .._deploy.store import Deployment
from .._schema.status import Phase, Service

_LONGEST = 1 << 19


@dataclass(frozen=True)
class Span:
    name: str
    since: float


@dataclass(frozen=True)
class Logged(Result):
    """A deployment's log on one node. `waits` has what its services are held up by now."""

    text: str = ""
    waits: list[str] = field(default_factory=list)


def read(call: Call, span: Span) -> Logged:
    deployment, held = Deployment(call.layout, span.name), secrets.load(call.layout)
    known = [held.key, held.token, *(one for setup in deployment.setups().values() for one in secrets_in(setup.env))]
    text = systemd.journal(*deployment.units, since=f"@{span.since:.3f}", with_systemds=False)
    running = filter(None, (status.read(deployment, service) for service in Service))
    waits = [f"{one.phase.value} {one.detail}" for one in running if one.phase in (Phase.WAITING, Phase.FAILED)]
    return Logged(redact(text[-_LONGEST:], known), waits)
