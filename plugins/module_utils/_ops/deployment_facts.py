"""What a node has stored for serving, and what its services are doing."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from .._core import systemd
from .._core.errors import Finding, SparkError
from .._core.layout import Layout
from .._core.records import DamagedFileError
from .._core.safe_text import printable
from .._deploy import activity, format_1, gateway, presence, readiness, secrets, status, store, trials, tuned
from .._deploy.activity import Hour, Usage
from .._deploy.gateway_files import GatewayFiles
from .._deploy.secrets import PublicAccess
from .._deploy.status import Incident
from .._deploy.store import Deployment
from .._host import firewall
from .._runtime.probes.api import Api
from .._runtime.probes.tasks import probe_of
from .._schema.deployment import DEFAULT, Policy, Setup, SetupSummary, Slots
from .._schema.gateway import Gateway
from .._schema.status import Phase, Restarts, Service, Status
from .._schema.tuning import Tuned

_KV_USAGE = "kv_cache_usage_perc"
_PROBE_S = 5


@dataclass(frozen=True)
class Unit:
    state: str = "inactive"
    enabled: bool = False
    status: Status | None = None

    @property
    def is_active(self) -> bool:
        return self.state in ("active", "activating")

    @property
    def phase(self) -> Phase | None:
        return self.status.phase if self.status else None

    def runs(self, setup_id: str) -> bool:
        return bool(self.enabled and self.status and self.status.setup == setup_id)


@dataclass(frozen=True)
class Load:
    running: float = 0
    waiting: float = 0
    kv_usage: float = 0
    answers: bool = False


@dataclass(frozen=True)
class DeploymentFacts:
    """What a node has of one deployment. `is_stale`: the model's files have been replaced since the ranks were started.

    `is_format_1`: it has something of 0.1.0's, which is not read until a stop has migrated it.
    """

    slots: Slots = field(default_factory=Slots)
    setups: dict[str, SetupSummary] = field(default_factory=dict)
    policy: Policy | None = None
    vllm: Unit = field(default_factory=Unit)
    ray: Unit = field(default_factory=Unit)
    restarts: Restarts = field(default_factory=Restarts)
    load: Load | None = None
    is_stale: bool = False
    problems: list[Finding] = field(default_factory=list)
    contents_stamp: str = ""
    is_tuning: bool = False
    tuned: list[Tuned] = field(default_factory=list)
    last_hour: Hour = field(default_factory=Hour)
    incidents: list[Incident] = field(default_factory=list)
    is_format_1: bool = False

    @property
    def is_on(self) -> bool:
        return any(unit.is_active or unit.enabled for unit in (self.vllm, self.ray))


@dataclass(frozen=True)
class GatewayFacts:
    """What a node has of the gateway. `record` is None where it is damaged."""

    record: Gateway | None = None
    is_on: bool = False
    is_running: bool = False
    stamp: str = ""


@dataclass(frozen=True)
class ServingFacts:
    """What a node has for serving.

    `key`, `token` and `access` are fingerprints. `model_folders` are those of the set-ups that the slots name.
    """

    deployments: dict[str, DeploymentFacts] = field(default_factory=dict)
    key: str = ""
    token: str = ""
    now: float = 0
    model_folders: list[str] = field(default_factory=list)
    access: str = ""
    gateway: GatewayFacts = field(default_factory=GatewayFacts)
    usage: dict[str, Usage] = field(default_factory=dict)
    key_names: list[str] = field(default_factory=list)
    public: PublicAccess = field(default_factory=PublicAccess)
    lacks_firewall: bool = False

    def of(self, name: str = DEFAULT) -> DeploymentFacts:
        return self.deployments.get(name) or DeploymentFacts()


def read(layout: Layout, *, probe: bool) -> ServingFacts:
    held = secrets.load_all(layout)
    found = {deployment.name: _read(deployment, held.key, probe) for deployment in store.deployments(layout)}
    folders = sorted({folder for setup in store.setups_in_use(layout) for folder in setup.model_folders})
    return ServingFacts(
        deployments=found,
        key=secrets.fingerprint(held.key),
        token=secrets.fingerprint(held.token),
        now=time.time(),
        model_folders=folders,
        access=held.access.fingerprint if held.access else "",
        gateway=_gateway(layout),
        usage=activity.read_usage(layout) if probe else {},
        key_names=sorted(held.access.keys) if held.access else [],
        public=held.access.public if held.access else PublicAccess(),
        lacks_firewall=probe and _lacks_firewall(found.values()),
    )


def _lacks_firewall(deployments: Iterable[DeploymentFacts]) -> bool:
    """Return whether the table is gone. A service loads it before it reports any phase but `failed`."""
    running = (
        own.setups.get(unit.status.setup)
        for own in deployments
        for unit in (own.vllm, own.ray)
        if unit.status and unit.phase is not Phase.FAILED
    )
    return any(setup and setup.firewall for setup in running) and not firewall.is_loaded()


def _gateway(layout: Layout) -> GatewayFacts:
    record = None
    with suppress(DamagedFileError):
        if not (record := GatewayFiles(layout).load()):
            return GatewayFacts()
    if stamp := gateway.stamp(layout):
        return GatewayFacts(record, is_on=True, is_running=True, stamp=stamp)
    states = [state["ActiveState"] for state in systemd.show(*gateway.unit_names()).values()]
    return GatewayFacts(record, is_on=set(states) != {"inactive"}, is_running=set(states) == {"active"})


def _read(deployment: Deployment, key: str, probe: bool) -> DeploymentFacts:
    states = systemd.show(*deployment.units)
    vllm, ray = (
        Unit(state["ActiveState"], state.get("UnitFileState") == "enabled", status.read(deployment, service))
        for service, state in zip((Service.VLLM, Service.RAY), states.values(), strict=True)
    )
    slots, policy, stored = Slots(vllm.status.setup if vllm.status else ""), None, deployment.setups()
    with suppress(DamagedFileError):
        slots = deployment.slots()
    with suppress(DamagedFileError):
        policy = deployment.policy()
    problems = [*readiness.damaged_records(deployment), *readiness.full_disks(deployment)]
    layers, is_tuning = [], trials.is_tuning(deployment)
    try:
        layers = tuned.load(deployment)
    except DamagedFileError as error:
        fix = "The model is planned without its tuned flags. Run --tags tune to find them again."
        problems.append(Finding("tuned-not-applied", "warning", error.evidence, fix))
    require_key = (policy or Policy()).require_key
    load, is_stale = None, False
    if active := stored.get(slots.active):
        problems += readiness.damaged_secrets(deployment, active, require_key=require_key and not slots.ray_only)
        stamp = vllm.status.model_stamp if vllm.status else ""
        is_stale = bool(stamp) and readiness.model_stamp(active) not in ("", stamp)
        if probe and vllm.phase is Phase.SERVING and active.rank == 0 and not is_tuning:
            load = _load(Api(active, lambda: key))
    summaries = {name: summary(setup, slots) for name, setup in stored.items()}
    restarts, contents = status.restarts(deployment), presence.stamp(deployment)
    facts = DeploymentFacts(
        slots, summaries, policy, vllm, ray, restarts, load, is_stale, problems, contents, is_tuning, layers
    )
    facts = replace(facts, is_format_1=format_1.is_present(deployment))
    if not probe:
        return facts
    return replace(facts, last_hour=activity.last_hour(deployment), incidents=status.incidents(deployment).latest)


def summary(setup: Setup, slots: Slots) -> SetupSummary:
    """Return a set-up as the facts have it."""
    return replace(
        setup.summary(),
        safer=[choice for choice in setup.safer_choices if choice.name in slots.safer.get(setup.id, [])],
        obstacles=[replace(one, evidence=printable(one.evidence)) for one in readiness.changed_models(setup)],
    )


def _load(api: Api) -> Load | None:
    """Return the server's load, or None if it refuses the key.

    `answers` is judged by tokens: one that is asked for, or others that are made meanwhile.
    """
    try:
        before = api.metrics()
        try:
            probe_of(api).ask(_PROBE_S)
            answers = True
        except SparkError as error:
            if error.details.get("status") == 401:
                raise
            now = api.metrics()
            signs = ("prompt_tokens_total", "generation_tokens_total", _KV_USAGE)
            answers = any(now.get(name) != before.get(name) for name in signs)
    except SparkError as error:
        return None if error.details.get("status") == 401 else Load()
    running, waiting, cache = (
        before.get(name, 0) for name in ("num_requests_running", "num_requests_waiting", _KV_USAGE)
    )
    return Load(running, waiting, cache, answers)
