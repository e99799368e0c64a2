"""What the tuner tries for a deployment, and the combinations that are not worth a start. See tuning.yml."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._schema.tuning import Option
from .._config import speculation
from .._config.flags import Flags, merged
from .._engine import command_line
from .._engine.workload import BATCH, BATCH_TOKENS, SEQUENCES
from .._knowledge import data
from .tuning_traits import Situation, backend, graph_mode, method, traits

Entry = Mapping[str, Any]
_DEFAULT_SIZES = {BATCH: BATCH_TOKENS, "max-num-seqs": SEQUENCES}
# The share of its predecessor's gain that is expected of a further rung, and of the first one downward.
_NEXT_RUNG, _RUNG_DOWN = 0.5, 0.4


def applicable(situation: Situation) -> list[Option]:
    """Return the options by falling gain, so that each option follows the one that it comes `after`."""
    owners = {flag.name for flag in situation.given.flags if flag.origin == "owner"}
    has = traits(situation)
    entries: dict[str, Entry] = {}
    for entry in data.load("tuning")["options"]:
        holds = all(has[trait] for trait in entry.get("when", ()))
        if holds and not any(has[trait] for trait in entry.get("unless", ())):
            entries.setdefault(entry["name"], entry)
    found = [
        option
        for entry in entries.values()
        if _for_goal(entry["gain"], situation)
        and owners.isdisjoint(data.load("tuning")["dimensions"][entry["dimension"]])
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
    """Return the flags of an entry that the untuned command line does not have already."""
    given = situation.given
    if "tensor" in entry:
        return _split(entry["tensor"] == "more", situation)
    found: dict[str, Any] = {}
    for flag, least in entry.get("raises", {}).items():
        size = situation.concurrency if least == "concurrency" else least
        if command_line.number(given, flag, _DEFAULT_SIZES[flag]) < size:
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
    """Return the most tensor parallelism that the model allows, or the next size below the planned one."""
    given, nodes = situation.given, situation.nodes
    if command_line.number(given, "data-parallel-size", 1) > 1:
        return {}
    planned, _ = command_line.choose_split(given, nodes, situation.tensor_sizes)
    sizes = [size for size in situation.tensor_sizes if nodes % size == 0]
    ranks = max((size for size in sizes if (size > planned if more else size < planned)), default=0)
    if not ranks:
        return {}
    return {"tensor-parallel-size": ranks, "pipeline-parallel-size": nodes // ranks if ranks < nodes else None}


def _ladder(entry: Entry, situation: Situation) -> Iterator[Option]:
    """Yield the depths: from the planned one or the entry's first, upward while that wins, or else downward."""
    given = situation.given
    usual, first_gain, rung_gain = (_for_goal(entry[key], situation) for key in ("first", "gain", "rung_gain"))
    is_planned = "draft" not in entry or entry["draft"]["method"] == method(given)
    draft = speculation.of(given) if is_planned else entry["draft"]
    # The plan adds a staged draft's folder, which is no part of a result to share.
    draft = {key: value for key, value in draft.items() if key != "model" or not situation.has_draft}
    depths = [tokens for tokens in entry["depths"] if entry["name"] != "mtp" or suits_mtp(tokens, situation)]
    start = (depth(given) if is_planned else 0) or min(depths, key=lambda tokens: abs(tokens - usual))
    spelt_apart = {flag: None for flag in data.load("tuning")["dimensions"]["speculation"] if _has(given, flag)}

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


DEPTH = "num_speculative_tokens"
_READ_INNER_LAYERS = ("eagle3", "dflash", "dspark")
_FOR_QUANTIZED_EXPERTS_ONLY = ("b12x", "cutlass", "flashinfer_b12x")


def conflict(flags: Flags, situation: Situation) -> str:
    """Return why a whole command line is not to be started, or nothing.

    What holds for the untuned one too is no reason.
    """
    untuned = set(_reasons(situation.given, situation))
    return next((reason for reason in _reasons(flags, situation) if reason not in untuned), "")


def depth(given: Flags) -> int:
    """Return the tokens that are drafted in a step, or 0 if the command line does not say."""
    value = str(speculation.of(given).get(DEPTH))
    return int(value) if value.isdecimal() else 0


def suits_mtp(tokens: int, situation: Situation) -> bool:
    """Return whether vLLM can draft so many tokens. Past a model's MTP layers, it runs all of them again."""
    count = situation.config.hint("num_nextn_predict_layers") or 1
    return tokens <= count or tokens % count == 0


def _reasons(flags: Flags, situation: Situation) -> Iterator[str]:
    if method(flags):
        yield from _of_speculation(flags, situation)
    if command_line.number(flags, "pipeline-parallel-size", 1) > 1:
        yield from _of_pipeline(flags, situation)
    if graph_mode(flags) == "FULL" and backend(flags, "attention-backend") == "flashinfer":
        yield "FlashInfer's attention has no CUDA graphs for prefill, so vLLM would go back to its usual mode."


def _of_speculation(flags: Flags, situation: Situation) -> Iterator[str]:
    draft, tokens = speculation.of(flags), depth(flags)
    if draft.get("method") == "ngram" and flags.switch("async-scheduling") and not situation.has_runner_v2:
        yield "This vLLM refuses n-gram speculation with --async-scheduling."
    needed = command_line.number(flags, "max-num-seqs", SEQUENCES) * (tokens + 1)
    if flags.switch("enable-lora") and needed > command_line.number(flags, BATCH, BATCH_TOKENS):
        yield f"With LoRA and speculation, vLLM needs a batch of {needed} tokens."
    if method(flags) == "mtp" and not situation.has_draft:
        if not suits_mtp(tokens, situation):
            yield f"vLLM refuses {tokens} drafted tokens, which is no multiple of the model's MTP layers."
        experts = backend(flags, "moe-backend")
        if experts in _FOR_QUANTIZED_EXPERTS_ONLY and not draft.get("moe_backend"):
            yield f"The MTP layers would take --moe-backend {experts}, which refuses their usually unquantized experts."


def _of_pipeline(flags: Flags, situation: Situation) -> Iterator[str]:
    if situation.config.get("ple_layer_ids"):
        yield "vLLM cannot run this model's n-gram embeddings in a pipeline."
    if method(flags) in _READ_INNER_LAYERS:
        yield f"A {method(flags)} draft reads the model's inner layers, which few models pass along a pipeline."
    if not situation.has_runner_v2:
        if method(flags):
            yield "This vLLM has a drafter only on a pipeline's last stage, and looks for it on each."
        if flags.switch("async-scheduling") and situation.is_recent:
            yield "This vLLM refuses a pipeline with --async-scheduling."
