"""What the tuner tries for a deployment, by falling expected gain. The options are listed in options.yml."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ...module_utils._schema.tuning import Option
from .._core.specs import load_yaml
from .._engine import choices, speculation, split
from .._engine.workload import BATCH, BATCH_TOKENS, SEQUENCES
from .._settings.flags import Flags, merged
from .conflicts import DEPTH, conflict, depth, suits_mtp
from .situation import Situation, backend, method, traits

__all__ = ["Situation", "applicable", "conflict", "known"]

Entry = Mapping[str, Any]
_DEFAULT_SIZES = {BATCH: BATCH_TOKENS, "max-num-seqs": SEQUENCES}
# The share of its predecessor's gain that is expected of a further rung, and of the first one downward.
_NEXT_RUNG, _RUNG_DOWN = 0.5, 0.4


@cache
def known() -> dict[str, Any]:
    return dict(load_yaml(Path(__file__).with_name("options.yml")))


def applicable(situation: Situation) -> list[Option]:
    """By falling gain, so that each option follows the one that it comes `after`."""
    owners = {flag.name for flag in situation.given.flags if flag.origin == "owner"}
    has = traits(situation)
    entries: dict[str, Entry] = {}
    for entry in known()["options"]:
        holds = all(has[trait] for trait in entry.get("when", ()))
        if holds and not any(has[trait] for trait in entry.get("unless", ())):
            entries.setdefault(entry["name"], entry)
    found = [
        option
        for entry in entries.values()
        if _for_goal(entry["gain"], situation) and owners.isdisjoint(known()["dimensions"][entry["dimension"]])
        for option in _options(entry, situation)
    ]
    return sorted(found, key=lambda option: -option.gain)


def _for_goal(figures: Mapping[str, float], situation: Situation) -> float:
    """Return 0 where there is none. An agent is one stream, unless it has a figure of its own."""
    return figures.get(situation.goal, figures.get("stream", 0) if situation.goal == "agents" else 0)


def _options(entry: Entry, situation: Situation) -> Iterator[Option]:
    if "depths" in entry:
        yield from _ladder(entry, situation)
    elif (flags := _changes(entry, situation)) or "executor" in entry:
        gain = _for_goal(entry["gain"], situation)
        yield Option(
            entry["name"], entry["dimension"], entry["description"], flags, entry.get("executor", ""), gain, ""
        )


def _changes(entry: Entry, situation: Situation) -> dict[str, Any]:
    """Empty where the untuned command line has all that the entry would give it."""
    given = situation.given
    if "tensor" in entry:
        return _split(entry["tensor"] == "more", situation)
    found: dict[str, Any] = {}
    for flag, least in entry.get("raises", {}).items():
        size = situation.concurrency if least == "concurrency" else least
        if choices.number(given, flag, _DEFAULT_SIZES[flag]) < size:
            found[flag] = size
    for flag, value in entry.get("flags", {}).items():
        if isinstance(value, Mapping):
            found[flag] = merged(given.mapping(flag), value)
        elif _has(given, flag) if value is None else _differs(given, flag, value):
            found[flag] = value
    return found


def _differs(given: Flags, flag: str, value: object) -> bool:
    return not given.switch(flag) if value is True else backend(given, flag) != str(value)


def _has(given: Flags, name: str) -> bool:
    return any(flag.name == name and flag.words for flag in given.flags)


def _split(more: bool, situation: Situation) -> dict[str, Any]:
    """The most tensor parallelism that the model allows, or the next size below the planned one."""
    given, nodes = situation.given, situation.nodes
    if choices.number(given, "data-parallel-size", 1) > 1:
        return {}
    planned, _ = split.choose(given, nodes, situation.tensor_sizes)
    sizes = [size for size in situation.tensor_sizes if nodes % size == 0]
    ranks = max((size for size in sizes if (size > planned if more else size < planned)), default=0)
    if not ranks:
        return {}
    return {"tensor-parallel-size": ranks, "pipeline-parallel-size": nodes // ranks if ranks < nodes else None}


def _ladder(entry: Entry, situation: Situation) -> Iterator[Option]:
    """From the planned depth, or else the entry's first, upward while it wins, and downward if that does not."""
    given = situation.given
    usual, first_gain, rung_gain = (_for_goal(entry[key], situation) for key in ("first", "gain", "rung_gain"))
    is_planned = "draft" not in entry or entry["draft"]["method"] == method(given)
    draft = speculation.of(given) if is_planned else entry["draft"]
    # The plan adds a staged draft's folder, which is no part of a result to share.
    draft = {key: value for key, value in draft.items() if key != "model" or not situation.has_draft}
    depths = [tokens for tokens in entry["depths"] if entry["name"] != "mtp" or suits_mtp(tokens, situation)]
    start = (depth(given) if is_planned else 0) or min(depths, key=lambda tokens: abs(tokens - usual))
    spelt_apart = {flag: None for flag in known()["dimensions"]["speculation"] if _has(given, flag)}

    def rung(tokens: int, gain: float, after: str) -> Option:
        is_untuned = is_planned and tokens == depth(given)
        flags = {} if is_untuned else {**spelt_apart, "speculative-config": {**draft, DEPTH: tokens}}
        description = f"{entry['description']}, {tokens} {'token' if tokens == 1 else 'tokens'} a step"
        return Option(f"{entry['name']}-{tokens}", entry["dimension"], description, flags, "", gain, after)

    yield (first := rung(start, first_gain, ""))
    deeper = [tokens for tokens in depths if tokens > start]
    shallower = [tokens for tokens in reversed(depths) if tokens < start]
    for way, gain in ((deeper, rung_gain), (shallower, rung_gain * _RUNG_DOWN)):
        last = first
        for place, tokens in enumerate(way):
            yield (last := rung(tokens, gain * _NEXT_RUNG**place, last.name))
