"""Whether a set-up answers as the present one does.

Other kernels round differently, so greedy answers may part. That is sound only where the present set-up found the other
token nearly as likely as its own.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from .._runtime.probes.api import Api

_TOKENS, _ALTERNATIVES = 24, 5
_NEAR_TIE = 1.0  # in log probability
_MOST_ODD = 1  # one expert more or less can move a token that far
# Some repeat themselves, so that drafts are accepted too.
_PROMPTS = (
    "The three largest oceans of the world are",
    "def is_even(number):\n    return",
    "2, 4, 6, 8, 10, 12,",
    "red, green, blue, red, green, blue, red,",
    "To boil an egg, first",
    "Le matin, je bois",
    '{"name": "bolt", "size": 4}\n{"name":',
    "Monday, Tuesday, Wednesday,",
)


@dataclass(frozen=True)
class Answer:
    """A greedy answer. `near` has, for each of its tokens, those that were about as likely."""

    tokens: list[int]
    near: list[set[int]]


def answers(api: Api, limit: float, *, is_reference: bool) -> list[Answer]:
    options: dict[str, Any] = {"temperature": 0, "return_token_ids": True, "ignore_eos": True}
    if is_reference:
        options.update(logprobs=_ALTERNATIVES, return_tokens_as_token_ids=True)

    def ask(prompt: str) -> Answer:
        asked = {"model": api.setup.names[0], "prompt": prompt}
        counted = api.json("/tokenize", asked, limit)
        most = min(_TOKENS, counted["max_model_len"] - counted["count"])
        (choice,) = api.json("/v1/completions", {**asked, **options, "max_tokens": most}, limit)["choices"]
        places = choice["logprobs"]["top_logprobs"] if is_reference else []
        return Answer(choice["token_ids"], list(map(_near, places)))

    with ThreadPoolExecutor(len(_PROMPTS)) as pool:
        return list(pool.map(ask, _PROMPTS))


def _near(likeliest: dict[str, float]) -> set[int]:
    least = max(likeliest.values()) - _NEAR_TIE
    return {int(token.removeprefix("token_id:")) for token, logprob in likeliest.items() if logprob >= least}


def flaw(given: list[Answer], reference: list[Answer]) -> str:
    """Return what is wrong with the answers, or nothing if they are sound."""
    odd = sum(map(_is_odd, given, reference))
    said = f"{odd} of {len(reference)} answers took a token that the present set-up finds unlikely."
    return said if odd > _MOST_ODD else ""


def _is_odd(given: Answer, reference: Answer) -> bool:
    for token, expected, near in zip(given.tokens, reference.tokens, reference.near, strict=False):
        if token != expected:
            return token not in near
    return len(given.tokens) != len(reference.tokens)
