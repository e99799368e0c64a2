"""Judges a server's answers by what holds for any trained model.

Its logprobs are finite and not flat, and it predicts the same for the same tokens, however it came to them.
"""

from __future__ import annotations

import json
import math
import random
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import Any

from ..._core.errors import SparkError
from ..._schema.deployment import Flaw
from .api import Api, is_refusal

# Probabilities. docs/performance.md has the margins.
FLAT, NOTICEABLE, GROSS = 0.01, 0.25, 0.7
_OVERRULE = "If you know its answers to be right, set vllm_serve_judge_answers=false."
_MINUS_INFINITY = -9999  # as vLLM sends it
_ALTERNATIVES = 5
_TURN, _RECALLED = 12, 6
_BLOCKS, _LEAST_PROMPT = 4, 2560  # more than a GB10's own batch, so that a prefill is continued
_NAMES = (
    "amber anchor badger basket candle castle cherry copper dragon eagle falcon garden harbor island jacket lemon "
    "marble meadow mirror needle olive orange pepper planet rabbit river saddle silver thunder tiger violet window"
)
_SENTENCE = (
    ("On Monday", "At noon", "Last spring", "After the storm", "Before dawn", "Later that week"),
    ("a baker", "the old teacher", "my neighbor", "a young doctor", "the night watchman", "her cousin"),
    ("painted", "repaired", "measured", "sold", "carried", "cleaned"),
    ("a long ladder", "the kitchen door", "two wooden chairs", "an empty barrel", "the front gate"),
    ("near the school.", "behind the mill.", "in the market.", "beside the road.", "at the station."),
)


class WrongAnswersError(SparkError):
    def __init__(self, flaw: Flaw, evidence: str) -> None:
        super().__init__(f"[{flaw.value}] {evidence} {_OVERRULE}")
        self.flaw = flaw


@dataclass(frozen=True)
class Step:
    """A decoded token, and the probabilities of the likeliest tokens in its place."""

    token: int
    likeliest: dict[int, float]


@dataclass(frozen=True)
class Round:
    """The result of two turns on one long prompt."""

    prompt_tokens: int
    cached_tokens: int
    difference: float
    has_recalled: bool


@dataclass(frozen=True)
class Verdict:
    shown: str
    warnings: Sequence[str] = ()


def difference(decoded: Step, fresh: Step) -> float:
    """Return how much probability, at least, lies on other tokens in one than in the other: from 0 to 1.

    A greedy token that was not the likeliest, such as a draft that was wrongly accepted, counts by what it lacks.
    """

    def excess(one: dict[int, float], other: dict[int, float]) -> float:
        unlisted = min(other.values())
        return sum(max(probability - other.get(token, unlisted), 0) for token, probability in one.items())

    ours, theirs = decoded.likeliest, fresh.likeliest
    return max(excess(ours, theirs), excess(theirs, ours), max(ours.values()) - ours[decoded.token])


class Judge:
    """Asks a server, and judges its answers. `on_token` is called for each token that arrives."""

    def __init__(self, api: Api, on_token: Callable[[], None] = lambda: None) -> None:
        self._api, self._on_token = api, on_token

    def verdict(self) -> Verdict:
        """Return what was shown, or raise WrongAnswersError. What this server cannot give is skipped."""
        try:
            opening = self._api.tokenize(prompt="Once upon a time")
            most = min(_TURN, opening["max_model_len"] - opening["count"])
            if not self.decode(opening["tokens"], most, _new_salt()):
                return Verdict("gave no logprobs to judge")
            if not (first := self.round(1)):
                return Verdict("gave sound logprobs")
            second = self.round(2) if first.difference > NOTICEABLE or not first.has_recalled else None
        except SparkError as error:
            if not is_refusal(error):
                raise
            return Verdict("refused the requests that would judge its answers")
        return _weigh(first, second or first)

    def round(self, seed: int) -> Round | None:
        """Have the model recite a list from the start of a long prompt. None if the context is too short for that.

        The first turn decodes across the end of a cache block, and the second begins with a cache hit.
        """
        if not (texts := self._texts(random.Random(seed))):
            return None
        (prompt, expected), salt = texts, _new_salt()
        first = self.decode(prompt, _TURN, salt)
        _, hits = self._api.cache_use()
        second = self.decode([*prompt, *expected[:_TURN]], _TURN, salt)
        cached = self._api.cache_use()[1] - hits
        differences = [
            *self._differences(prompt, first, expected[:_TURN]),
            *self._differences([*prompt, *expected[:_TURN]], second, expected[_TURN:]),
        ]
        has_recalled = all(step.token == token for step, token in zip(first, expected[:_RECALLED], strict=False))
        return Round(len(prompt), cached, max(differences, default=0), has_recalled)

    def decode(self, prompt: list[int], most: int, salt: str) -> list[Step]:
        """Return the greedy continuation. Only requests with the same salt share cached blocks."""
        asked = {
            "prompt": prompt,
            "max_tokens": most,
            "cache_salt": salt,
            "logprobs": _ALTERNATIVES,
            "return_tokens_as_token_ids": True,
            "ignore_eos": True,
            # In place of the model's own defaults.
            "temperature": 0,
            "repetition_penalty": 1,
            "presence_penalty": 0,
            "frequency_penalty": 0,
        }
        steps: list[Step] = []
        # A stream shows a NaN as null, where a whole answer would be refused.
        for chunk in self._api.stream("/v1/completions", asked):
            for given in (choice["logprobs"] for choice in chunk["choices"] if choice.get("logprobs")):
                steps += map(_step, given["tokens"], given["top_logprobs"])
                self._on_token()
        if len(steps) > 1 and (best := max(max(step.likeliest.values()) for step in steps)) < FLAT:
            raise WrongAnswersError(
                Flaw.FLAT,
                f"The model has no preference among its tokens: the likeliest got {best:.3%}. "
                "Its weights are empty or untrained, or a kernel returns nothing.",
            )
        return steps

    def _differences(self, prompt: list[int], decoded: list[Step], expected: list[int]) -> Iterator[float]:
        """Compare the first unexpected token and the last one with a fresh prefill of all before them.

        Nonsense that repeats itself soon looks right to a prefill too, so its beginning tells most. One prefill gives
        one place: prompt_logprobs would give all, but can take more memory than a Spark has left.
        """
        tokens = [step.token for step in decoded]
        for place in {min(_shared(tokens, expected), len(tokens) - 1), len(tokens) - 1} if tokens else ():
            for fresh in self.decode([*prompt, *tokens[:place]], 1, _new_salt()):
                yield difference(decoded[place], fresh)

    def _texts(self, chance: random.Random) -> tuple[list[int], list[int]] | None:
        """Return a prompt that ends inside the list, and the tokens that should follow."""
        names = ", ".join(chance.sample(_NAMES.split(), 15))
        fact, question = f"The names of my boats are: {names}", "What are the names of my boats, in that order?"
        answer = self._api.tokenize(prompt=fact, add_special_tokens=False)["tokens"]
        lead, expected = answer[: -2 * _TURN], answer[-2 * _TURN :]
        bare = self._question(f"{fact}.\n\n{question}")
        length = _prompt_length(self._api.cache_use()[0], bare["max_model_len"]) - len(lead)
        if length < bare["count"]:
            return None
        filler = " ".join(chance.choice(words) for _ in range(length // 8 + 1) for words in _SENTENCE)
        whole = self._question(f"{fact}.\n\n{filler}\n\n{question}")["tokens"]
        cut = _shared(bare["tokens"], whole)
        return [*whole[:cut], *whole[cut + len(whole) - length :], *lead], expected

    def _question(self, text: str) -> dict[str, Any]:
        """Return a question tokenized as the model was trained to read it."""
        if self._api.setup.has_chat_template:
            with suppress(SparkError):  # some templates want more than a user's text
                return self._api.tokenize(messages=[{"role": "user", "content": text}])
        return self._api.tokenize(prompt=f"{text}\n\n")


def _new_salt() -> str:
    return uuid.uuid4().hex


def _shared(one: list[int], other: list[int]) -> int:
    """Return the length of their common prefix."""
    return sum(takewhile(bool, map(eq, one, other)))


def _prompt_length(block: int, context: int) -> int:
    """Return a length that is half a turn short of a block's end, if the context holds a block."""
    length = min(max(_BLOCKS * block, _LEAST_PROMPT), context - 2 * _TURN)
    return length - length % block - _TURN // 2 if 0 < block <= length else length


def _step(token: str, logprobs: dict[str, float | None]) -> Step:
    finite = {name: value for name, value in logprobs.items() if value is not None and math.isfinite(value)}
    # A model may rule some tokens out, but not the one that it takes.
    if len(finite) < len(logprobs) or finite[token] <= _MINUS_INFINITY:
        raise WrongAnswersError(
            Flaw.NOT_FINITE,
            "The model's logprobs are not finite, so its text is nonsense. "
            "Its weights hold NaNs, a value overflows its --dtype, or a kernel is faulty.",
        )
    return Step(_token_id(token), {_token_id(name): math.exp(value) for name, value in finite.items()})


def _token_id(name: str) -> int:
    return int(name.removeprefix("token_id:"))


def _weigh(first: Round, second: Round) -> Verdict:
    least, most = sorted([first.difference, second.difference])
    evidence = (
        "What it decodes differs from a fresh prefill of the same tokens, "
        f"by {first.difference:.0%} of the probability and, on another text, by {second.difference:.0%}."
    )
    if least > GROSS:
        raise WrongAnswersError(Flaw.INCONSISTENT, f"{evidence} Speculation, the cache or a kernel is faulty.")
    warnings = []
    if least > NOTICEABLE or most > GROSS:
        advice = "Quantization can do that. If answers seem off, try spark_speculation=off, or a wider KV cache type."
        warnings.append(f"[answers-differ] {evidence} {advice}")
    if not (first.has_recalled or second.has_recalled):
        warnings.append(
            f"[recall-missed] It did not recite a list from the start of a prompt of {first.prompt_tokens} tokens. "
            "A small model, or one with a short attention window, may not. Try a long prompt of your own."
        )
    return Verdict(
        f"agreed with a fresh prefill of {first.prompt_tokens} tokens to {least:.1%} ({first.cached_tokens} cached)",
        warnings,
    )


TOOL_CALL_CONTEXT = 1024
_TOOL_CALL_TOKENS = 384  # a thinking model needs room before its call
_TOOL_NAME, _CITY = "get_weather", "Lisbon"
_TOOL = {
    "name": _TOOL_NAME,
    "description": "Return the current weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}


def tool_call_verdict(api: Api, on_token: Callable[[], None]) -> Verdict:
    """Ask the model for a tool call, as an agent would. Small models miss it, so that only warns."""
    try:
        name, arguments = _first_call(api, on_token)
    except SparkError as error:
        return _missed(f"it failed: {error.message[:300]!r}")
    with suppress(ValueError, KeyError, TypeError):
        if name == _TOOL_NAME and _CITY.lower() in str(json.loads(arguments)["city"]).lower():
            return Verdict("called a tool")
    return _missed(
        f"it called {f'{name} {arguments}'[:100]!r}" if name else f"it made no call in {_TOOL_CALL_TOKENS} tokens."
    )


def _first_call(api: Api, on_token: Callable[[], None]) -> tuple[str, str]:
    """Return the name and the arguments, which are empty if the model called nothing."""
    asked = {
        "messages": [{"role": "user", "content": f"What is the weather in {_CITY} right now? Use the tool."}],
        "tools": [{"type": "function", "function": _TOOL}],
        "max_tokens": _TOOL_CALL_TOKENS,
        "temperature": 0,
    }
    name = arguments = ""
    for chunk in api.stream("/v1/chat/completions", asked):
        on_token()
        deltas = (choice.get("delta") or {} for choice in chunk["choices"])
        for call in (call for delta in deltas for call in delta.get("tool_calls") or ()):
            if not call.get("index") and (piece := call.get("function")):
                name, arguments = name + (piece.get("name") or ""), arguments + (piece.get("arguments") or "")
    return name, arguments


def _missed(what: str) -> Verdict:
    advice = "A small model may miss that. Otherwise, check --tool-call-parser and the chat template."
    return Verdict("", [f"[tool-call-missed] Asked for the weather in {_CITY} with a tool, {what} {advice}"])
