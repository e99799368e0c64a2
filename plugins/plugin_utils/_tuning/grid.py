"""The set-ups that a tune may start. Each is planned here, since the leader searches with no controller."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._core import codec
from ...module_utils._core.errors import SparkError
from ...module_utils._schema.deployment import Executor, Setup, with_safer
from ...module_utils._schema.tuning import Candidate, Option
from .._core.context import Context
from .._engine import choices, split
from .._engine.plan import EnginePlan
from .._placement.tenant import Tenant
from .._serve import setups
from .._serve.setups import Inputs
from .._serve.switches import History
from .._settings import flags
from .._settings.flags import Flags
from . import options as known

_SPECULATION = "speculative-config"
_MOST_PLANNED = 300
_GAIN_OF_GOING_BACK = 0.001


@dataclass(frozen=True)
class Grid:
    """`differences` has, for each candidate's set-up, the fields in which it differs from the present one."""

    present: Candidate
    options: list[Option]
    candidates: list[Candidate]
    differences: dict[str, dict[str, Any]]


def plan(ctx: Context, tenant: Tenant, inputs: Inputs, present: Setup) -> Grid:
    share = tenant.share(tenant.cache)
    situation = _situation(ctx, tenant, share.untuned)
    dimensions = _dimensions(known.applicable(situation), situation.given, share.untuned.executor)
    now = {name: _taken(tenant.tuned, options).name for name, options in dimensions.items()}
    layer, speculates = tenant.tuned or Candidate("", {}), _SPECULATION in _line(share.untuned)
    candidates, differences, fields = [replace(layer, setup=present.id, choices=now)], {}, codec.encode(present)
    for candidate in itertools.islice(_combinations(dimensions, now), 1, _MOST_PLANNED):
        with suppress(SparkError):
            engine, _ = share.tuned(candidate)
            line = _line(engine)
            # The plan turns its own speculation off where that no longer fits, and the trial would be misnamed.
            is_misnamed = _SPECULATION not in candidate.flags and (_SPECULATION in line) != speculates
            if not is_misnamed and not known.conflict(line, situation):
                setup = setups.make(ctx, replace(inputs, engine=engine, executor=engine.executor))[present.host]
                candidates.append(replace(candidate, setup=setup.id))
                own = codec.encode(setup)
                differences[setup.id] = {key: value for key, value in own.items() if value != fields[key]}
    possible = {name for candidate in candidates for name in candidate.choices.values()}
    options = [option for each in dimensions.values() for option in each if option.name in possible]
    return Grid(candidates[0], sorted(options, key=lambda option: -option.gain), candidates, differences)


def _line(engine: EnginePlan) -> Flags:
    return flags.from_words(engine.arguments[1:], "plan")


def _situation(ctx: Context, tenant: Tenant, untuned: EnginePlan) -> known.Situation:
    """A safer choice that is in force counts as the owner's: a start has shown that it is needed."""
    settings, model, nodes = ctx.settings.of(tenant.sizer.entry), tenant.sizer.model, len(tenant.hosts)
    owner = split.suited(choices.from_owner(settings), nodes)
    safer = good.safer if (good := History(ctx, tenant.name).good) else []
    pinned = flags.parse(dict.fromkeys(choice.flag for choice in safer if choice.flag), "owner")
    pinned = flags.from_words(with_safer([], safer, [choice.name for choice in safer]), "owner").over(pinned)
    return known.Situation(
        config=choices.config_of(model, owner),
        given=pinned.over(owner.over(_line(untuned))),
        version=tenant.sizer.release.vllm_version,
        gpu=settings.spark_accelerator == "cuda",
        nodes=nodes,
        tensor_sizes=untuned.tensor_parallel_sizes,
        chooses_executor=settings.spark_executor == "auto",
        has_mtp=model.has_mtp,
        has_draft=bool(model.draft_path),
        goal=settings.spark_tune_for,
        concurrency=max(settings.spark_bench_concurrency),
        lossy=settings.spark_tune_lossy,
    )


def _dimensions(options: Sequence[Option], given: Flags, executor: Executor) -> dict[str, list[Option]]:
    """Each one's options. The first is the plan's own, and adds no flag."""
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
    """The present one, and then those that the search is likeliest to reach: a large gain is likely to be kept."""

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
