"""The requests by which a set-up is timed."""

from __future__ import annotations

import itertools
import time
import uuid
from collections.abc import Callable, Sequence

from .._core.errors import SparkError
from .._runtime import bench_client
from .._runtime.bench_client import Fitter, Prompt, in_turn, send_all
from .._runtime.probes.api import Api
from .record import TuneOrder, TuneRequest

USUAL_ROUND_S = 20
LEAST_LONG_CONTEXT = 1024
_LEAST_ANSWER, _LEAST_DOCUMENT, _LEAST_TURNS = 12, 256, 3
_NEARLY, _MOST_GROWTH = 0.7, 16
_BEFORE_PROMPT = "\n\nThose requests are done. Here is a new one.\n\n"
_MOST_OF_A_SET = 16
_REQUESTS_A_STREAM = 2


class TooSlowError(SparkError):
    pass


def short_round(api: Api, order: TuneOrder, seconds: float, limit: float) -> list[TuneRequest]:
    """Return requests from all sets in turn, whose answers are cut so that they take about so many seconds at most."""
    fitter, deadline = Fitter(api, api.setup.max_model_len, order.output_tokens), time.monotonic() + limit
    least = _REQUESTS_A_STREAM * order.concurrency if order.concurrency > 1 else len(order.prompts)
    prompts = in_turn(fitter, order.prompts)
    first = list(itertools.islice(prompts, least))

    def asking(tokens: int) -> list[TuneRequest]:
        return [TuneRequest(prompt.text, prompt.temperature, tokens) for prompt in first]

    def took(tokens: int) -> float:
        return _round(api, asking(tokens), order.concurrency, deadline)[1]

    answer, taken = _largest(took, _LEAST_ANSWER, fitter.answer, seconds)
    if order.concurrency == 1:  # more prompts say more than a round that is over in a moment
        count = min(round(least * min(seconds, USUAL_ROUND_S) / taken), _different(order))
        first += itertools.islice(prompts, max(count - least, 0))
    return asking(answer)


def long_round(api: Api, order: TuneOrder, answer: int, seconds: float, limit: float) -> list[TuneRequest]:
    """Return an agent's turns: prompts after one document, whose prefill takes about so many seconds at most."""
    if api.setup.max_model_len < LEAST_LONG_CONTEXT:
        return []
    # The document has half of the context, and a prompt with its answer the other.
    fitter, deadline = Fitter(api, api.setup.max_model_len // 2, answer), time.monotonic() + limit
    prompts = list(itertools.islice(in_turn(fitter, order.prompts), max(len(order.prompts), _LEAST_TURNS)))
    made: list[Prompt] = []

    def took(tokens: int) -> float:
        made.append(fitter.document(order.passages, tokens, _BEFORE_PROMPT))
        return _round(api, [TuneRequest("", 0, 1, made[-1].text)], 1, deadline)[1]

    _largest(took, _LEAST_DOCUMENT, min(fitter.room, bench_client.LONG_CONTEXT), seconds)
    return [TuneRequest(one.text, one.temperature, fitter.answer, made[-1].text, made[-1].tokens) for one in prompts]


def _largest(took: Callable[[int], float], least: int, most: int, seconds: float) -> tuple[int, float]:
    """Return the size, from `least` to `most`, that takes about so many seconds, and how long it took."""
    size = min(least, most)
    while (taken := took(size)) < _NEARLY * seconds and size < most:
        size = min(int(size * min(seconds / taken, _MOST_GROWTH)), most)
    return size, taken


def _different(order: TuneOrder) -> int:
    return len(order.prompts) * min(max(len(group.prompts) for group in order.prompts), _MOST_OF_A_SET)


def speed(api: Api, requests: Sequence[TuneRequest], concurrency: int, limit: float) -> float:
    """Return the tokens a second over one round, its prefills included."""
    tokens, seconds = _round(api, requests, concurrency, time.monotonic() + limit)
    return round(tokens / seconds, 2)


def _round(api: Api, requests: Sequence[TuneRequest], concurrency: int, deadline: float) -> tuple[int, float]:
    """Return the answers' tokens, and the seconds. A salt keeps the prefix cache from knowing other rounds' prompts."""
    salt = uuid.uuid4().hex if requests[0].document else ""
    tokens, seconds = send_all(lambda one: _send(api, one, salt, deadline), requests, 1 if salt else concurrency)
    return sum(tokens), seconds


def _send(api: Api, request: TuneRequest, salt: str, deadline: float) -> int:
    """Return the answer's tokens. It is not streamed, so that the socket's time limit can cut a slow round short."""
    text, chats = request.document + request.prompt, api.setup.has_chat_template
    path, body = bench_client.request(
        api, text, request.max_tokens, chats=chats, temperature=request.temperature, salt=salt
    )
    try:
        if (left := deadline - time.monotonic()) > 0:
            return int(api.json(path, body, left)["usage"]["completion_tokens"])
    except SparkError:
        if time.monotonic() < deadline:
            raise
    raise TooSlowError("The answers did not come in time.")


def acceptance(api: Api) -> float | None:
    drafts = bench_client.read_drafts(api)
    return round(drafts.accepted / drafts.tokens, 3) if drafts.tokens else None
