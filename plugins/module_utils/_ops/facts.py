"""All that the plan needs from a node, in one call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from .._core import lease
from .._core.call import Call, Result
from .._core.errors import SparkError
from .._fabric import facts as fabric
from .._fabric.cables import Survey
from .._fabric.facts import FabricFacts
from .._host import host
from .._host.host import SystemFacts
from .._models import facts as models
from .._models.facts import ModelFacts, ModelRequest
from .._monitoring import services as monitoring
from .._monitoring.services import MonitoringFacts
from .._nccl import stored_proof
from .._nccl.stored_proof import StoredProof
from .._releases import facts as releases
from .._releases.facts import ReleaseFacts, ReleaseRequest
from . import client_view, deployment_facts
from .client_view import ClientView
from .deployment_facts import ServingFacts

T = TypeVar("T")


@dataclass(frozen=True)
class FactsRequest:
    """What to read. With `lease`, the node's lease is taken first, from the dead run that it names, if any."""

    brief: bool  # nothing beyond this node is asked
    probe: bool  # the server is asked for a token
    cuda_home: str
    packages: list[str]
    download_env: dict[str, str]
    release: ReleaseRequest | None
    models: ModelRequest | None
    logins: list[str] = field(default_factory=list)
    reached_at: str = ""
    lease: str | None = None
    shares_lease: bool = False


@dataclass(frozen=True)
class NodeFacts:
    """All that is known of a node. A subject is empty if it was not asked for, or if `faults` has why it is unread."""

    system: SystemFacts = field(default_factory=SystemFacts)
    fabric: FabricFacts = field(default_factory=FabricFacts)
    survey: Survey | None = None
    build: ReleaseFacts = field(default_factory=ReleaseFacts)
    models: ModelFacts = field(default_factory=ModelFacts)
    proof: StoredProof | None = None
    serve: ServingFacts = field(default_factory=ServingFacts)
    monitoring: MonitoringFacts = field(default_factory=MonitoringFacts)
    faults: dict[str, str] = field(default_factory=dict)
    client_view: ClientView | None = None


@dataclass(frozen=True)
class Gathered(Result):
    """The result of a look.

    `holder` is another run that has the lease, or a share of it. There are no `facts` if that keeps this one out.
    """

    facts: NodeFacts | None = None
    holder: lease.Holder | None = None


def gather(call: Call, request: FactsRequest) -> Gathered:
    if request.lease is not None and (holder := lease.take(call.run, request.lease, is_shared=request.shares_lease)):
        return Gathered(holder=holder)
    layout, login, env, faults = call.layout, host.find_login(request.logins), request.download_env, {}

    def attempt(subject: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except (SparkError, OSError) as error:
            faults[subject] = str(error)
        except Exception as error:  # a crash would pass for a node that does not answer
            faults[subject] = f"Reading it ended in {error!r:.300}."
        return None

    release, wanted, brief = request.release, request.models, request.brief
    machine = host.read_system(
        layout, login=login, reached_at=request.reached_at, cuda_home=request.cuda_home, packages=request.packages
    )
    facts = NodeFacts(
        system=machine,
        fabric=attempt("fabric", lambda: fabric.read(layout, reached_at=request.reached_at, brief=brief))
        or FabricFacts(),
        build=(release and attempt("build", lambda: releases.read(layout, release, env))) or ReleaseFacts(),
        models=(wanted and attempt("models", lambda: models.read(layout, wanted, login, env))) or ModelFacts(),
        proof=attempt("proof", lambda: stored_proof.load(layout)),
        serve=attempt("serve", lambda: deployment_facts.read(layout, probe=request.probe)) or ServingFacts(),
        monitoring=attempt("serve", lambda: monitoring.read(layout)) or MonitoringFacts(),
        faults=faults,
    )
    if request.probe and facts.serve.gateway.is_running and (record := facts.serve.gateway.record):
        address = machine.management.address
        view = attempt("serve", lambda: client_view.take(layout, record, address))
        facts = replace(facts, client_view=view)
    return Gathered(facts, lease.other_holder(call.run))
