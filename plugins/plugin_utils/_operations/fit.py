"""The planner's answer for each number of described Sparks, as text and as sparks-fit.json."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core.errors import Finding
from ...module_utils._core.safe_text import redact
from ...module_utils._models.facts import ModelFacts
from ...module_utils._models.model import Model
from .. import _planner
from .._config.settings import Settings
from .._core import wording
from .._core.resources import ROOT
from .._engine.memory import MOST_NODES
from .._engine.plan import EnginePlan
from .._knowledge.catalog import SPARK_DRIVER
from .._planner import ClusterPlan
from .._sizing import fit
from .._sizing.fit import Verdict
from . import fit_inputs

_NO_SAY_IN_ENGINE = ("", "serve", "bench", "tune")
_FIXES = {"model-unset": "Add a Hub id or a folder to the command, as in: -e spark_model=Qwen/Qwen2.5-7B-Instruct"}


@dataclass(frozen=True)
class DeploymentFit:
    """One deployment. It has no `engine` where the settings do not suit the number of nodes."""

    verdict: Verdict
    hosts: list[str] = field(default_factory=list)
    engine: EnginePlan | None = None


@dataclass(frozen=True)
class Row:
    """The answer for one number of nodes. `findings` has each finding once, with the hosts that it is about."""

    nodes: int
    vllm: str
    release_why: str
    kernels: str
    deployments: dict[str, DeploymentFit]
    findings: dict[Finding, list[str]]
    monitoring: str = ""

    @property
    def is_planned(self) -> bool:
        return any(one.engine for one in self.deployments.values())


@dataclass(frozen=True)
class Answer:
    """The whole answer.

    `models` go by their folders on the nodes. Unless `is_answered`, only the rows' findings mean anything.
    """

    memory_gib: float
    models: dict[str, Model]
    rows: list[Row]
    is_answered: bool


def ask(settings: Settings, models: ModelFacts, known_hosts: Sequence[str], earlier: Sequence[Finding]) -> Answer:
    """Plan for each number of nodes. `earlier` has what reading the settings found."""
    asked = settings.cluster
    # The planner would go on with a default in place of these, and answer another question.
    held_up = [replace(one, part="engine") if one.part in _NO_SAY_IN_ENGINE else one for one in asked.problems]
    settings = settings.with_cluster(problems=held_up)

    def row(nodes: int) -> Row:
        return _row(settings, models, fit_inputs.names(known_hosts, nodes), earlier)

    rows = [row(nodes) for nodes in asked.spark_fit_nodes]
    can_plan = bool(asked.models and not asked.problems and not models.problems)
    # Settings that suit another number of nodes have the answer "cannot". Those that suit none are a mistake.
    is_answered = can_plan and (
        any(one.is_planned for one in rows) or any(row(nodes).is_planned for nodes in range(1, MOST_NODES + 1))
    )
    stored = {str(asked.layout.models / model.folder): model for model in models.models.values()}
    return Answer(asked.spark_fit_memory_gib, stored, rows, is_answered)


def _row(settings: Settings, models: ModelFacts, hosts: list[str], earlier: Sequence[Finding]) -> Row:
    plan = _planner.make(fit_inputs.context(settings, hosts, models), earlier)
    return Row(
        nodes=len(hosts),
        vllm=plan.release.vllm_version if plan.release else "",
        release_why=plan.release.why if plan.release else "",
        kernels=plan.kernels.summary if plan.kernels else "",
        deployments={name: _outcome(plan, name) for entry in settings.cluster.models for name in entry.deployments},
        findings=_findings(plan, models),
        monitoring=plan.monitoring.summary if plan.monitoring else "",
    )


def _outcome(plan: ClusterPlan, name: str) -> DeploymentFit:
    planned = plan.deployments.get(name)
    if not (planned and planned.engine):
        return DeploymentFit("cannot")
    # The engine's verdict is about a share of memory, which a node may not have to give.
    lacks_share = any(one.id == "node-overfull" and one.host in planned.setups for one in plan.findings)
    return DeploymentFit("cannot" if lacks_share else planned.engine.verdict, list(planned.setups), planned.engine)


def _findings(plan: ClusterPlan, models: ModelFacts) -> dict[Finding, list[str]]:
    found: dict[Finding, list[str]] = {}
    for one in (one for one in plan.findings if one.id not in fit_inputs.UNFOUNDED):
        hosts = found.setdefault(replace(one, fix=_FIXES.get(one.id, one.fix), host="", blocks=()), [])
        # The planner takes the models' problems for the leader's, and here they are the controller's.
        if one.host and all(one.evidence != problem.evidence for problem in models.problems):
            hosts.append(one.host)
    return found


FILE = "sparks-fit.json"


def record(answer: Answer) -> dict[str, Any]:
    row = answer.rows[0]
    findings = [{**one.public(), "hosts": row.findings[one]} for one in wording.worst_first(row.findings)]
    if not answer.is_answered:
        return {"findings": findings, "deployments": {}}
    deployments = {name: _deployment_record(row, outcome) for name, outcome in row.deployments.items()}
    return {"nodes": row.nodes, "memory_gib": answer.memory_gib, "findings": findings, "deployments": deployments}


def _gib(size: int) -> float:
    return round(max(size, 0) / fit.GIB, 2)


def _deployment_record(row: Row, outcome: DeploymentFit) -> dict[str, Any]:
    """Return one deployment's part of the file. Null stands for what is not known."""
    engine = outcome.engine
    node = fit.worst(engine.nodes) if engine else None
    return {
        "verdict": outcome.verdict,
        "vllm": row.vllm or None,
        "hosts": outcome.hosts,
        "tensor_parallel_size": engine and engine.tensor_parallel_size,
        "pipeline_parallel_size": engine and engine.pipeline_parallel_size,
        "max_model_len": engine and engine.max_model_len,
        "longest_context": engine and engine.longest_context,
        "ceiling_tokens_per_second": engine and engine.ceiling_tokens_per_second,
        "speculative_ceiling_tokens_per_second": engine and engine.speculative_ceiling_tokens_per_second,
        "kv_free_gib": _gib(node.room) if node else None,
        "kv_need_gib": _gib(node.need) if node and (node.need or node.safe) else None,
        "arguments": engine.arguments[1:] if engine else [],
        "env": engine.env if engine else {},
    }


_HEAD = ("Sparks", "Cabling", "Verdict", "Split", "Context", "Longest", "Ceiling", "Speculative", "vLLM", "")
_UNKNOWN = "-"


def summary(answer: Answer) -> Iterator[str]:
    yield f"For Sparks with {answer.memory_gib:g} GiB each and driver {SPARK_DRIVER.version}. No node was contacted."
    names = list(answer.rows[0].deployments)
    for name in names:
        yield ""
        yield from _deployment(answer, name, is_alone=len(names) == 1)
    yield ""
    yield "Context is what the arguments ask for, and Longest what the model and the memory allow, in tokens."
    yield "Ceiling is the most tokens/s that memory bandwidth allows one stream. A real server is slower."
    yield "Speculative is that ceiling where the arguments turn speculation on, if every drafted token were accepted."
    row = next((row for row in answer.rows if row.is_planned), answer.rows[0])
    if row.release_why:
        yield f"Release: vLLM {row.vllm}, because {row.release_why}"
    if row.kernels:
        yield f"Kernels: {row.kernels}"
    if row.monitoring:
        yield f"Monitoring: {row.monitoring}"


def findings(answer: Answer) -> list[Finding]:
    """Return each finding once. In place of a host it names the numbers of nodes that it holds for, unless all."""
    found = []
    # What is taken from a recipe differs between counts only in the split, which the table has.
    told = min(answer.rows, key=lambda row: bool(wording.error_ids(row.findings)))
    for finding in dict.fromkeys(one for row in answer.rows for one in row.findings):
        if finding.id == "recipe-taken" and finding not in told.findings:
            continue
        rows = [row for row in answer.rows if finding in row.findings]
        where = [f"With {_sparks([row.nodes for row in rows])}"] if len(rows) < len(answer.rows) else []
        hosts = list(dict.fromkeys(host for row in rows for host in row.findings[finding]))
        # All nodes are alike, unless they serve different models.
        if hosts and len(rows[0].deployments) > 1:
            where.append(f"on {', '.join(hosts)}" if where else ", ".join(hosts))
        found.append(replace(finding, host=", ".join(where)))
    return wording.worst_first(found)


def _sparks(counts: Sequence[int]) -> str:
    *others, last = map(str, counts)
    return f"{', '.join(others)} or {last} Sparks" if others else f"{last} Spark{'s' * (last != '1')}"


def _deployment(answer: Answer, name: str, *, is_alone: bool) -> Iterator[str]:
    engines = {row.nodes: engine for row in answer.rows if (engine := row.deployments[name].engine)}
    model = next((answer.models[engine.arguments[0]] for engine in engines.values()), None)
    about = [f"{_source(model)}, {wording.gib(model.weight_bytes)} of weights"] if model else []
    yield f"== {': '.join(about if about and is_alone else [name, *about])}"
    table = [[*_HEAD], *(_cells(row, row.deployments[name]) for row in answer.rows)]
    if not is_alone or any(0 < len(row.deployments[name].hosts) < row.nodes for row in answer.rows):
        hosts = ["Hosts", *(_hosts(row, row.deployments[name]) for row in answer.rows)]
        table = [[*cells[:-1], own, cells[-1]] for cells, own in zip(table, hosts, strict=True)]
    yield from wording.text_table(table)
    commands: dict[str, list[int]] = {}
    for nodes, engine in engines.items():
        commands.setdefault(_command(engine, answer.models), []).append(nodes)
    for command, counts in commands.items():
        yield from ("", f"With {_sparks(counts)}:", f"  {command}")


def _cells(row: Row, outcome: DeploymentFit) -> list[str]:
    numbers = [_UNKNOWN] * 5
    if engine := outcome.engine:
        stages = f" x PP {engine.pipeline_parallel_size}" if engine.pipeline_parallel_size > 1 else ""
        ceilings = engine.ceiling_tokens_per_second, engine.speculative_ceiling_tokens_per_second
        numbers = [
            f"TP {engine.tensor_parallel_size}{stages}",
            str(engine.max_model_len),
            _UNKNOWN if engine.longest_context is None else str(engine.longest_context),
            *(f"{ceiling:g}" if ceiling and outcome.verdict != "cannot" else _UNKNOWN for ceiling in ceilings),
        ]
    # Memory may suffice, and the start fail all the same.
    errors = wording.error_ids(row.findings)
    remark = f"stopped by {errors}" if errors else ""
    return [str(row.nodes), fit_inputs.cabling(row.nodes), outcome.verdict, *numbers, row.vllm or "source", remark]


def _hosts(row: Row, outcome: DeploymentFit) -> str:
    return "all" if len(outcome.hosts) == row.nodes else ",".join(outcome.hosts) or _UNKNOWN


def _source(model: Model) -> str:
    return model.origin or model.id


def _command(engine: EnginePlan, models: Mapping[str, Model]) -> str:
    """Return the command line with each model as the owner named it, since no node has a copy."""
    served = models[engine.arguments[0]]
    is_pinned = served.commit and not served.key.endswith("@main")
    words = [*engine.arguments, *(["--revision", served.commit] if is_pinned else [])]
    for path, model in models.items():
        words = [word.replace(path, _source(model)) for word in words]
    env = [f"{name}={shlex.quote(value)}" for name, value in engine.env.items()]
    return " ".join([*env, shlex.join(["vllm", "serve", *words])])


def command(inventories: Iterable[str], extra_vars: Iterable[str]) -> str:
    """Return the command that asks fit.yml the same, without any -e that may hold a secret or is about logging in."""
    is_clone = (ROOT / "collections").is_dir()
    words = ["ansible-playbook", str(ROOT / "fit.yml") if is_clone else "dgx_spark.vllm.fit"]
    words += [word for source in inventories for word in ("-i", source)]
    harmless = (text for text in extra_vars if redact(text, ()) == text and "ansible_" not in text)
    return shlex.join([*words, *(word for text in harmless for word in ("-e", text))])
