"""The planner's answer for each number of described Sparks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._core.findings import Finding
from ...module_utils._models.facts import ModelFacts
from ...module_utils._models.model import Model
from .._engine.plan import EnginePlan
from .._engine.verdicts import MOST_NODES
from .._preflight import planner
from .._preflight.planner import ClusterPlan
from .._settings.settings import Settings
from .._sizing.fit import Verdict
from . import sparks

_NO_SAY_IN_ENGINE = ("", "serve", "bench", "tune")
_FIXES = {"model-unset": "Add a Hub id or a folder to the command, as in: -e spark_model=Qwen/Qwen2.5-7B-Instruct"}


@dataclass(frozen=True)
class Outcome:
    """One deployment. It has no `engine` where the settings do not suit the number of nodes."""

    verdict: Verdict
    hosts: list[str] = field(default_factory=list)
    engine: EnginePlan | None = None


@dataclass(frozen=True)
class Row:
    """`findings` has each finding once, with the hosts that it is about."""

    nodes: int
    vllm: str
    release_why: str
    kernels: str
    deployments: dict[str, Outcome]
    findings: dict[Finding, list[str]]
    monitoring: str = ""

    @property
    def is_planned(self) -> bool:
        return any(one.engine for one in self.deployments.values())


@dataclass(frozen=True)
class Answer:
    """`models` go by their folders on the nodes. Unless `is_answered`, only the rows' findings mean anything."""

    memory_gib: float
    models: dict[str, Model]
    rows: list[Row]
    is_answered: bool


def ask(settings: Settings, models: ModelFacts, known_hosts: Sequence[str], earlier: Sequence[Finding]) -> Answer:
    """`earlier` has what reading the settings found."""
    # The planner would go on with a default in place of these, and answer another question.
    held_up = [replace(one, part="engine") if one.part in _NO_SAY_IN_ENGINE else one for one in settings.problems]
    settings = replace(settings, problems=held_up)

    def row(nodes: int) -> Row:
        return _row(settings, models, sparks.names(known_hosts, nodes), earlier)

    rows = [row(nodes) for nodes in settings.spark_fit_nodes]
    can_plan = bool(settings.entries and not settings.problems and not models.problems)
    # Settings that suit another number of nodes have the answer "cannot". Those that suit none are a mistake.
    is_answered = can_plan and (
        any(one.is_planned for one in rows) or any(row(nodes).is_planned for nodes in range(1, MOST_NODES + 1))
    )
    stored = {str(settings.layout.models / model.folder): model for model in models.models.values()}
    return Answer(settings.spark_fit_memory_gib, stored, rows, is_answered)


def _row(settings: Settings, models: ModelFacts, hosts: list[str], earlier: Sequence[Finding]) -> Row:
    ctx = sparks.context(settings, hosts, models)
    ctx.findings += earlier
    plan = planner.make(ctx)
    return Row(
        nodes=len(hosts),
        vllm=plan.release.vllm_version if plan.release else "",
        release_why=plan.release.why if plan.release else "",
        kernels=plan.kernels.summary if plan.kernels else "",
        deployments={name: _outcome(plan, name) for entry in settings.entries for name in entry.deployments},
        findings=_findings(plan, models),
        monitoring=plan.monitoring.summary if plan.monitoring else "",
    )


def _outcome(plan: ClusterPlan, name: str) -> Outcome:
    planned = plan.deployments.get(name)
    if not (planned and planned.engine):
        return Outcome("cannot")
    # The engine's verdict is about a share of memory, which a node may not have to give.
    lacks_share = any(one.id == "node-overfull" and one.host in planned.setups for one in plan.findings)
    return Outcome("cannot" if lacks_share else planned.engine.verdict, list(planned.setups), planned.engine)


def _findings(plan: ClusterPlan, models: ModelFacts) -> dict[Finding, list[str]]:
    found: dict[Finding, list[str]] = {}
    for one in (one for one in plan.findings if one.id not in sparks.UNFOUNDED):
        hosts = found.setdefault(replace(one, fix=_FIXES.get(one.id, one.fix), host="", blocks=()), [])
        # The planner takes the models' problems for the leader's, and here they are the controller's.
        if one.host and all(one.evidence != problem.evidence for problem in models.problems):
            hosts.append(one.host)
    return found
