"""The client of the benchmark and the tuner: prompts that fit the context, and timed requests with them."""

from __future__ import annotations

import itertools
import time
import uuid
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from .._core.errors import SparkError
from .._schema.tuning import PromptSet
from .probes.api import Api

Item = TypeVar("Item")
Answer = TypeVar("Answer")

LONG_CONTEXT = 65536
_TEMPLATE_TOKENS = 128  # allowed for a chat template that /tokenize cannot apply
_MOST_CHARACTERS_A_TOKEN = 8
_PATIENCE_S = 60
_QUESTION = "\n\nSay at length, in your own words, what each request above asks for."
_OUTPUTS = ("content", "reasoning", "reasoning_content", "tool_calls", "function_call")


@dataclass(frozen=True)
class Prompt:
    """A prompt that fits. `tokens` includes the chat template."""

    text: str
    tokens: int
    temperature: float | None = None
    is_cut: bool = False


class Fitter:
    """Sizes prompts with the server's own tokenizer, so that each leaves room for its answer."""

    def __init__(self, api: Api, context: int, output_tokens: int) -> None:
        self._api, self._made = api, dict[tuple[str, float | None], Prompt]()
        # A set-up of format 1 has no runtime, and does not say whether there is a template.
        self._is_templated = (api.setup.has_chat_template or not api.setup.runtime) and self._takes_messages()
        self.chats = api.setup.has_chat_template or self._is_templated
        # The chat endpoint may count a little more than /tokenize does.
        usable = context - min(context // 32, _TEMPLATE_TOKENS)
        self._least = self._count("a")
        self.answer = min(output_tokens, (usable - self._least) // 2)
        self.room = usable - self.answer
        if self.answer < 2:
            raise SparkError(
                f"The shortest prompt takes {self._least} of the context's {context} tokens, which leaves no room for "
                "an answer to measure. Raise spark_max_model_len."
            )

    def _takes_messages(self) -> bool:
        try:
            self._tokenize({"messages": [{"role": "user", "content": "a"}]})
        except SparkError:
            return False
        return True

    def _tokenize(self, body: dict[str, object]) -> int:
        try:
            return int(self._api.json("/tokenize", {"model": self._api.setup.names[0], **body}, _PATIENCE_S)["count"])
        except SparkError as error:
            if status := error.details.get("status"):  # a refusal can quote the owner's prompt
                raise SparkError(f"/tokenize answered {status} to a prompt. Run --tags doctor.") from None
            raise

    def _count(self, text: str) -> int:
        if self._is_templated:
            return self._tokenize({"messages": [{"role": "user", "content": text}]})
        return self._tokenize({"prompt": text}) + (_TEMPLATE_TOKENS if self.chats else 0)

    def _longest(self, text_of: Callable[[int], str], most: int, tokens: int) -> str:
        """Return the longest of the texts 1 to `most` that has at most so many tokens."""
        return text_of(max(1, bisect_right(range(1, most + 1), tokens, key=lambda size: self._count(text_of(size)))))

    def _without_middle(self, text: str, tokens: int) -> str:
        """Return the text cut to so many tokens. Its middle goes, since the task is usually at one end."""
        return self._longest(lambda size: text[: (size + 1) // 2] + text[len(text) - size // 2 :], len(text), tokens)

    def prompt(self, text: str, temperature: float | None) -> Prompt:
        if (text, temperature) not in self._made:
            is_cut = (tokens := self._count(text)) > self.room
            kept = self._without_middle(text, self.room) if is_cut else text
            self._made[text, temperature] = Prompt(kept, self._count(kept) if is_cut else tokens, temperature, is_cut)
        return self._made[text, temperature]

    def document(self, passages: Sequence[str], tokens: int, question: str = _QUESTION) -> Prompt:
        """Return the passages, as often as it takes to fill so many tokens, and a question about them."""
        tokens = max(min(tokens, self.room), self._least)
        whole = "".join(f"Request {number}:\n{text}\n\n" for number, text in enumerate(passages, 1))
        whole *= tokens * _MOST_CHARACTERS_A_TOKEN // len(whole) + 1
        text = self._longest(lambda size: whole[:size] + question, tokens * _MOST_CHARACTERS_A_TOKEN, tokens)
        if self._count(text) > tokens:
            text = self._without_middle(text, tokens)
        return Prompt(text, self._count(text), 0.0)


def in_turn(fitter: Fitter, sets: Sequence[PromptSet]) -> Iterator[Prompt]:
    for index in itertools.count():
        for one in sets:
            yield fitter.prompt(one.prompts[index % len(one.prompts)], one.temperature)


def request(
    api: Api, prompt: str, answer: int, *, chats: bool, temperature: float | None, salt: str = ""
) -> tuple[str, dict[str, Any]]:
    """Return a path and a body. It can hit the cache only of those with the same `salt`, and of none without one."""
    text = {"messages": [{"role": "user", "content": prompt}]} if chats else {"prompt": prompt}
    body = {"model": api.setup.names[0], **text, "max_tokens": answer, "cache_salt": salt or uuid.uuid4().hex}
    if temperature is not None:
        body["temperature"] = temperature
    return "/v1/chat/completions" if chats else "/v1/completions", body


@dataclass(frozen=True)
class Streamed:
    """One streamed answer, with the server's `usage`. Times are seconds since the request.

    `chunks` has when each came, and `outputs` only those with text, which leaves out a chat's role and its bare end.
    """

    chunks: list[float]
    outputs: list[float]
    usage: dict[str, Any]


def stream(api: Api, path: str, body: Mapping[str, Any]) -> Streamed:
    """Send a request as a stream, and return when its chunks came."""
    began, chunks, outputs, usage = time.monotonic(), [], [], None
    for chunk in api.stream(path, {**body, "stream_options": {"include_usage": True}}):
        if choices := chunk.get("choices"):
            chunks.append(time.monotonic() - began)
            if _has_output(choices[0]):
                outputs.append(chunks[-1])
        usage = chunk.get("usage") or usage
    if not (usage and chunks):  # a stream that breaks off still has status 200
        raise SparkError("The stream ended without its usage.")
    return Streamed(chunks, outputs, usage)


def _has_output(choice: Mapping[str, Any]) -> bool:
    """Return whether `vllm bench serve` would time this chunk. A special token comes as empty text."""
    if "text" in choice:
        return True
    delta = choice.get("delta") or {}
    return any(map(delta.get, _OUTPUTS)) or (delta.get("content") == "" and "role" not in delta)


def send_all(send: Callable[[Item], Answer], items: Sequence[Item], at_once: int) -> tuple[list[Answer], float]:
    """Send the items with so many under way at any time. Return their answers in order, and the seconds of all."""
    began = time.monotonic()
    with ThreadPoolExecutor(at_once) as pool:
        answers = list(pool.map(send, items))
    return answers, time.monotonic() - began


@dataclass(frozen=True)
class Drafts:
    """The counts of speculation: the steps that had a draft, the tokens drafted, and those of them that were kept."""

    steps: int = 0
    tokens: int = 0
    accepted: int = 0

    def since(self, before: Drafts) -> Drafts:
        return Drafts(self.steps - before.steps, self.tokens - before.tokens, self.accepted - before.accepted)


def read_drafts(api: Api) -> Drafts:
    """Return the counts since the server's start."""
    metrics = api.metrics()
    names = ("drafts", "draft_tokens", "accepted_tokens")
    return Drafts(*(int(metrics.get(f"spec_decode_num_{name}_total", 0)) for name in names))
