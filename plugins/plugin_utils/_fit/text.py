"""The answer as an owner reads it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils._core.findings import Finding
from ...module_utils._models.model import Model
from .._build.catalog import SPARK_DRIVER
from .._core import wording
from .._engine.plan import EnginePlan
from . import sparks
from .answer import Answer, Outcome, Row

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
    """Each once. In place of a host it names the numbers of nodes that it holds for, unless that is all."""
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
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    yield from ("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table)
    commands: dict[str, list[int]] = {}
    for nodes, engine in engines.items():
        commands.setdefault(_command(engine, answer.models), []).append(nodes)
    for command, counts in commands.items():
        yield from ("", f"With {_sparks(counts)}:", f"  {command}")


def _cells(row: Row, outcome: Outcome) -> list[str]:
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
    return [str(row.nodes), sparks.cabling(row.nodes), outcome.verdict, *numbers, row.vllm or "source", remark]


def _hosts(row: Row, outcome: Outcome) -> str:
    return "all" if len(outcome.hosts) == row.nodes else ",".join(outcome.hosts) or _UNKNOWN


def _source(model: Model) -> str:
    return model.origin or model.id


def _command(engine: EnginePlan, models: Mapping[str, Model]) -> str:
    """With each model as the owner named it, since no node has a copy."""
    served = models[engine.arguments[0]]
    is_pinned = served.commit and not served.key.endswith("@main")
    words = [*engine.arguments, *(["--revision", served.commit] if is_pinned else [])]
    for path, model in models.items():
        words = [word.replace(path, _source(model)) for word in words]
    env = [f"{name}={shlex.quote(value)}" for name, value in engine.env.items()]
    return " ".join([*env, shlex.join(["vllm", "serve", *words])])
