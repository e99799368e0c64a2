"""The tuned layer that holds for each deployment, and the set-ups that a tune may start."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core import codec
from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._schema.deployment import Executor, Setup, Task, with_safer
from ...module_utils._schema.tuning import Candidate, Option, Scope, Tuned
from ...module_utils._tune.load import LEAST_LONG_CONTEXT
from ...module_utils._tune.record import TuneOrder
from .._config import flags
from .._config.flags import Flags
from .._engine import command_line
from .._engine.plan import EnginePlan
from . import setups, tuning_options, tuning_traits
from .history import ServingCluster
from .plan import DeploymentPlan
from .setups import SetupInputs
from .sizing import Placement, flags_of


@dataclass(frozen=True)
class TunePlan:
    """One deployment's tune.

    With neither an `order` nor a `refusal`, the run joins a tune that is under way. `others` are the replicas.
    """

    hosts: list[str]
    others: list[str]
    refusal: str = ""
    order: TuneOrder | None = None
    differences: dict[str, dict[str, Any]] = field(default_factory=dict)
    load_seconds: float = 0


def plan(
    cluster: ServingCluster,
    chosen: Collection[str],
    placements: Sequence[Placement],
    deployments: Mapping[str, DeploymentPlan],
    inputs: Mapping[str, SetupInputs],
) -> dict[str, TunePlan]:
    """Plan a tune of one replica of each model that generates text. They share the time."""

    def is_tuning(placement: Placement) -> bool:
        return cluster.facts[placement.hosts[0]].serve.of(placement.name).is_tuning

    picked: dict[str, Placement] = {}
    for placement in sorted(placements, key=lambda one: not is_tuning(one)):
        if placement.name in chosen and (target := deployments[placement.name].target) and target.task is Task.GENERATE:
            picked.setdefault(placement.sizer.spec.name, placement)
    plans = {}
    for placement in picked.values():
        tune = TunePlan(placement.hosts, [name for name in placement.sizer.spec.deployments if name != placement.name])
        if not is_tuning(placement):
            seconds = 60 * cluster.settings.spark_tune_minutes // len(picked)
            tune = _new(cluster, tune, placement, deployments[placement.name], inputs[placement.name], seconds)
        plans[placement.name] = tune
    return plans


def _new(
    cluster: ServingCluster,
    tune: TunePlan,
    placement: Placement,
    deployment: DeploymentPlan,
    inputs: SetupInputs,
    seconds: int,
) -> TunePlan:
    settings, history, present = (
        cluster.settings,
        cluster.history(placement.name),
        deployment.setups[placement.hosts[0]],
    )
    leader = cluster.facts[present.host].serve.of(placement.name)
    if not settings.spark_use_tuned:
        return replace(tune, refusal="spark_use_tuned is false, so the next run would drop the winner. Remove it.")
    if not set(placement.hosts) <= set(history.running) or leader.restarts.gave_up:
        return replace(tune, refusal="It does not serve, so there is nothing to compare with. Run site.yml first.")
    if leader.slots.good != present.id or not (leader.slots.active == present.id or leader.slots.is_on_trial):
        return replace(tune, refusal="It serves another set-up than the inventory now gives. Run site.yml first.")
    if settings.spark_tune_for == "agents" and present.max_model_len < LEAST_LONG_CONTEXT:
        said = f"A tune for agents needs a context of {LEAST_LONG_CONTEXT} tokens, and it has {present.max_model_len}."
        fix = f"Raise {placement.sizer.spec.variables['max_model_len']}, or remove spark_tune_for."
        return replace(tune, refusal=f"{said} {fix}")
    found = _grid(cluster, placement, inputs, present)
    if not found.differences:
        return replace(tune, refusal="Your own flags and settings leave nothing to try. Remove those that may vary.")
    order = TuneOrder(
        scope=scope(placement),
        present=found.present,
        options=found.options,
        candidates=found.candidates,
        goal=settings.spark_tune_for,
        concurrency=max(settings.spark_bench_concurrency) if settings.spark_tune_for == "throughput" else 1,
        output_tokens=settings.spark_bench_output_tokens,
        seconds=seconds,
    )
    load_seconds = leader.vllm.status.load_seconds if leader.vllm.status else 0
    return replace(tune, order=order, differences=found.differences, load_seconds=load_seconds)


_SPECULATION = "speculative-config"
_MOST_PLANNED = 300
_GAIN_OF_GOING_BACK = 0.001


@dataclass(frozen=True)
class Grid:
    """The set-ups to try.

    `differences` has, for each candidate's set-up, the fields in which it differs from the present one.
    """

    present: Candidate
    options: list[Option]
    candidates: list[Candidate]
    differences: dict[str, dict[str, Any]]


def _grid(cluster: ServingCluster, placement: Placement, inputs: SetupInputs, present: Setup) -> Grid:
    share = placement.share(placement.cache)
    situation = _situation(cluster, placement, share.untuned)
    dimensions = _dimensions(tuning_options.applicable(situation), situation.given, share.untuned.executor)
    now = {name: _taken(placement.tuned, options).name for name, options in dimensions.items()}
    layer, speculates = placement.tuned or Candidate("", {}), _SPECULATION in _line(share.untuned)
    candidates, differences, fields = [replace(layer, setup=present.id, choices=now)], {}, codec.encode(present)
    for candidate in itertools.islice(_combinations(dimensions, now), 1, _MOST_PLANNED):
        with suppress(SparkError):
            engine, _ = share.tuned(candidate)
            line = _line(engine)
            # The plan turns its own speculation off where that no longer fits, and the trial would be misnamed.
            is_misnamed = _SPECULATION not in candidate.flags and (_SPECULATION in line) != speculates
            if not is_misnamed and not tuning_options.conflict(line, situation):
                setup = setups.make(cluster, replace(inputs, engine=engine, executor=engine.executor))[present.host]
                candidates.append(replace(candidate, setup=setup.id))
                own = codec.encode(setup)
                differences[setup.id] = {key: value for key, value in own.items() if value != fields[key]}
    possible = {name for candidate in candidates for name in candidate.choices.values()}
    options = [option for each in dimensions.values() for option in each if option.name in possible]
    return Grid(candidates[0], sorted(options, key=lambda option: -option.gain), candidates, differences)


def _line(engine: EnginePlan) -> Flags:
    return flags.from_words(engine.arguments[1:], "plan")


def _situation(cluster: ServingCluster, placement: Placement, untuned: EnginePlan) -> tuning_traits.Situation:
    """Return what the tuner knows. A safer choice in force counts as the owner's: a start has shown the need for it."""
    settings, spec = cluster.settings, placement.sizer.spec
    model, nodes = placement.sizer.model, len(placement.hosts)
    owner = command_line.for_nodes(command_line.from_owner(spec), nodes)
    safer = good.safer if (good := cluster.history(placement.name).good) else []
    pinned = flags.parse(dict.fromkeys(choice.flag for choice in safer if choice.flag), "owner")
    pinned = flags.from_words(with_safer([], safer, [choice.name for choice in safer]), "owner").over(pinned)
    return tuning_traits.Situation(
        config=command_line.config_of(model, owner),
        given=pinned.over(owner.over(_line(untuned))),
        version=placement.sizer.release.vllm_version,
        gpu=settings.spark_accelerator == "cuda",
        nodes=nodes,
        tensor_sizes=untuned.tensor_parallel_sizes,
        chooses_executor=spec.executor == "auto",
        has_mtp=model.has_mtp,
        has_draft=bool(model.draft_path),
        goal=settings.spark_tune_for,
        concurrency=max(settings.spark_bench_concurrency),
        lossy=settings.spark_tune_lossy,
    )


def _dimensions(options: Sequence[Option], given: Flags, executor: Executor) -> dict[str, list[Option]]:
    """Return each dimension's options. The first is the plan's own, and adds no flag."""
    found = {}
    for dimension in dict.fromkeys(option.dimension for option in options):
        own = [option for option in options if option.dimension == dimension]
        alike = [one for one in own if _is_planned(one, given, executor)]
        usual = Option(f"{dimension} as planned", dimension, f"the plan's own {dimension}", gain=_GAIN_OF_GOING_BACK)
        others = [one for one in own if one not in alike]
        found[dimension] = [replace(alike[0], flags={}, executor="") if alike else usual, *others]
    return found


def _is_planned(option: Option, given: Flags, executor: Executor) -> bool:
    wanted = flags.parse(option.flags)

    def meaning(line: Flags, name: str) -> object:
        return line.mapping(name) or [flag.words[1:] for flag in line.flags if flag.name == name and flag.words]

    has_its_flags = all(meaning(wanted, flag.name) == meaning(given, flag.name) for flag in wanted.flags)
    return has_its_flags and option.executor in ("", executor.value)


def _taken(layer: Candidate | None, options: Sequence[Option]) -> Option:
    names = layer.choices.values() if layer else ()
    return next((option for option in options if option.name in names), options[0])


def _combinations(dimensions: dict[str, list[Option]], now: dict[str, str]) -> Iterator[Candidate]:
    """Yield the present one, and then those that the search is likeliest to reach: it tends to keep a large gain."""

    def remoteness(picked: Sequence[Option]) -> float:
        gains = sorted(option.gain for option in picked if option.name != now[option.dimension])
        return -math.prod(min(gain, 0.9) for gain in gains[1:]) if gains else -math.inf

    for picked in sorted(itertools.product(*dimensions.values()), key=remoteness):
        yield Candidate(
            setup="",
            choices={option.dimension: option.name for option in picked},
            flags={name: value for option in picked for name, value in option.flags.items()},
            executor=next((option.executor for option in picked if option.executor), ""),
        )


_NOT_APPLIED = "tuned-not-applied"
_AGAIN = "Run --tags tune again."


def scope(placement: Placement) -> Scope:
    return Scope(placement.sizer.model.id, placement.sizer.model.path, placement.sizer.release.id, placement.hosts)


def assign_layers(cluster: ServingCluster, placements: Sequence[Placement]) -> list[Finding]:
    """Give each placement the stored layer that holds for it. Replicas take one that was found on any of them."""
    findings: list[Finding] = []
    for placement in placements if cluster.settings.spark_use_tuned else ():
        replicas = [one for one in placements if one.sizer.spec is placement.sizer.spec]
        stored = (one for facts in cluster.facts.values() for own in replicas for one in facts.serve.of(own.name).tuned)
        layers = sorted(stored, key=lambda layer: -layer.time)
        scopes = [scope(one) for one in replicas if len(one.hosts) == len(placement.hosts)]
        placement.tuned = next((layer.winner for layer in layers if layer.scope in scopes), None)
        if layers and not placement.tuned and placement is replicas[0]:
            findings += placement.sizer.spec.about(_out_of_scope(cluster, placement, layers))
    return findings


def _out_of_scope(cluster: ServingCluster, placement: Placement, layers: Sequence[Tuned]) -> Iterator[Finding]:
    now, serving = scope(placement), cluster.history(placement.name).good
    if not (then := next((layer.scope for layer in layers if layer.scope.model == now.model), None)):
        if serving and serving.model in (layer.scope.model for layer in layers):
            yield Finding(_NOT_APPLIED, "info", f"The tuned flags are for {serving.model}, and are kept for it.", "")
        return
    changes = {
        "other files of this model": then.folder != now.folder,
        f"the release {then.release}": then.release != now.release,
        ", ".join(then.hosts): then.hosts != now.hosts,
    }
    evidence = f"The tuned flags no longer apply. They are for {' and '.join(filter(changes.get, changes))}."
    yield Finding(_NOT_APPLIED, "warning", evidence, _AGAIN)


def final_engine(placement: Placement) -> tuple[EnginePlan, list[Finding]]:
    """Return the command line that it is to serve with. From here on, it has a layer only if that holds."""
    spec, told = placement.sizer.spec, []
    planned, findings, obstacle = placement.engine(placement.cache)
    if obstacle:
        told.append(Finding(_NOT_APPLIED, "warning", f"The tuned flags no longer apply. {obstacle}", _AGAIN))
        placement.tuned = None
    elif layer := placement.tuned:
        owner = command_line.from_owner(spec)
        taken = [f"--{flag.name}" for flag in flags_of(layer).flags if owner.origin(flag.name) == "owner"]
        if layer.executor and spec.executor not in ("auto", layer.executor):
            taken.append("executor")
        if taken:
            evidence = f"Your own {', '.join(taken)} takes the place of the tuned one."
            told.append(Finding(_NOT_APPLIED, "info", evidence, ""))
    return planned, [*findings, *spec.about(told)]
