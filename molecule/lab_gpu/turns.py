"""Chained turns, as an agent makes them, and how far their logprobs are from those of a fresh prefill."""

import random
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import fmean

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.api import Api

CONVERSATIONS, BLOCKS, ANSWER = 4, 3, 24
LETTERS = 94  # of the small model
# In nats. FP8's rounding alone comes to about 0.1 in the worst tokens, and a lost state to about 1.
ROUNDING = 0.2
_WINDOW, _LISTED = 8, 12
_COUNTERS = ("prefix_cache_hits_total", "spec_decode_num_draft_tokens_total", "spec_decode_num_accepted_tokens_total")
_PATIENCE = 600

Logprobs = dict[int, float]


@dataclass
class Conversation:
    """`decoded` has, by place, the likeliest tokens where the server wrote one."""

    tokens: list[int] = field(default_factory=list)
    decoded: dict[int, Logprobs] = field(default_factory=dict)


@dataclass(frozen=True)
class Use:
    """Tokens, by vLLM's own metrics."""

    block: int
    cached: int
    drafted: int
    accepted: int

    @property
    def has_resumed(self) -> bool:
        """Return whether there were as many hits as if each block's end had been resumed from twice."""
        return self.cached >= CONVERSATIONS * BLOCKS * (BLOCKS + 1) * self.block

    def __str__(self) -> str:
        return f"{self.accepted} of {self.drafted} drafted tokens accepted, {self.cached} cached"


@dataclass(frozen=True)
class Gap:
    """Between logprobs, in nats: the mean of all, and that of the worst 8 tokens in a row."""

    mean: float
    worst: float

    def __str__(self) -> str:
        return f"logprobs differ by {self.mean:.3f} on average, and by {self.worst:.3f} in the worst {_WINDOW} tokens"


def converse(
    api: Api, number: int, *, is_cached: bool = True, before_turn: Callable[[], object] | None = None
) -> Conversation:
    """At each block's end, one answer crosses it, and two short turns resume from the state that was cached there.

    Each `number` crosses at another place within a draft. The answers are sampled, so that some drafts are rejected.
    """
    chance, talk, salt = random.Random(number), Conversation(), uuid.uuid4().hex
    block, _ = api.cache_use()
    for end in range(block, (BLOCKS + 1) * block, block):
        for is_long in (True, False, False):
            talk.tokens += chance.choices(range(LETTERS), k=end - 5 - number - len(talk.tokens) if is_long else 3)
            if before_turn:
                before_turn()
            asked = {"prompt": talk.tokens, "max_tokens": ANSWER, "temperature": 1, "seed": chance.randrange(10**6)}
            asked.update(logprobs=5, return_tokens_as_token_ids=True, ignore_eos=True)
            asked.update(model=api.setup.names[0], cache_salt=salt if is_cached else uuid.uuid4().hex)
            given = api.json("/v1/completions", asked, _PATIENCE)["choices"][0]["logprobs"]
            for token, likeliest in zip(given["tokens"], given["top_logprobs"], strict=True):
                talk.decoded[len(talk.tokens)] = {_number(name): value for name, value in likeliest.items()}
                talk.tokens.append(_number(token))
    return talk


def counted(api: Api, *, is_cached: bool = True) -> tuple[list[Conversation], Use]:
    """Hold several at once, so that batches mix prefills with drafts."""
    before = api.metrics()
    with ThreadPoolExecutor(CONVERSATIONS) as pool:
        talks = list(pool.map(lambda number: converse(api, number, is_cached=is_cached), range(CONVERSATIONS)))
    after = api.metrics()
    return talks, Use(api.cache_use()[0], *(int(after.get(name, 0) - before.get(name, 0)) for name in _COUNTERS))


def gap(reference: Api, talks: list[Conversation]) -> Gap:
    """Have the reference read each conversation in one prefill."""
    gaps = []
    for talk in talks:
        asked = {"model": reference.setup.names[0], "prompt": talk.tokens, "max_tokens": 1, "prompt_logprobs": _LISTED}
        read = reference.json("/v1/completions", asked, _PATIENCE)["choices"][0]["prompt_logprobs"]
        for place, decoded in talk.decoded.items():
            gaps.append(_at(decoded, {int(token): about["logprob"] for token, about in read[place].items()}))
    return Gap(fmean(gaps), max(fmean(gaps[at : at + _WINDOW]) for at in range(len(gaps) - _WINDOW + 1)))


def _at(decoded: Logprobs, read: Logprobs) -> float:
    """A token that the reference does not list is at most as likely as the last that it does."""
    last = sorted(read.values(), reverse=True)[:_LISTED][-1]
    return fmean(abs(value - read.get(token, min(value, last))) for token, value in decoded.items())


def _number(token: str) -> int:
    return int(token.removeprefix("token_id:"))
