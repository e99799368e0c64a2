"""What the benchmark asks a model that generates: prompts that fit its context, in runs."""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from .._core.errors import SparkError
from .._schema.prompts import PromptSet
from .probes.api import Api

MIX = "mix"
LONG_TOKENS = 8192
_REQUESTS_A_STREAM = 3
_SINGLE_REQUESTS = 18  # shared by the sets
_WARM_UP_TOKENS = 16
_TEMPLATE_TOKENS = 128  # allowed for a chat template that /tokenize cannot apply
_MOST_CHARACTERS_A_TOKEN = 8
_PATIENCE_S = 60
_QUESTION = "\n\nSay at length, in your own words, what each request above asks for."


class Kind(Enum):
    WARM_UP = "warm-up"
    SET = "set"
    MIX = "mix"
    DOCUMENT = "document"


@dataclass(frozen=True)
class Prompt:
    """`tokens` includes the chat template."""

    text: str
    tokens: int
    temperature: float | None = None
    is_cut: bool = False


@dataclass(frozen=True)
class Run:
    """One call of `vllm bench serve`. `answer` is the most tokens of each."""

    kind: Kind
    name: str
    concurrency: int
    prompts: list[Prompt]
    answer: int
    chats: bool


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
        """The longest of the texts 1 to `most` that has at most so many tokens."""
        return text_of(max(1, bisect_right(range(1, most + 1), tokens, key=lambda size: self._count(text_of(size)))))

    def _without_middle(self, text: str, tokens: int) -> str:
        """The task is usually at one end."""
        return self._longest(lambda size: text[: (size + 1) // 2] + text[len(text) - size // 2 :], len(text), tokens)

    def prompt(self, text: str, temperature: float | None) -> Prompt:
        if (text, temperature) not in self._made:
            is_cut = (tokens := self._count(text)) > self.room
            kept = self._without_middle(text, self.room) if is_cut else text
            self._made[text, temperature] = Prompt(kept, self._count(kept) if is_cut else tokens, temperature, is_cut)
        return self._made[text, temperature]

    def document(self, passages: Sequence[str], tokens: int, question: str = _QUESTION) -> Prompt:
        """The passages, as often as it takes to fill so many tokens, and a question about them."""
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


def plan(
    fitter: Fitter, sets: Sequence[PromptSet], concurrency: Sequence[int], passages: Sequence[str], input_tokens: int
) -> list[Run]:
    """The sets' runs together are the mix at one stream. A batch of a new shape can wait for a compile."""

    def run(kind: Kind, name: str, at_once: int, prompts: list[Prompt]) -> Run:
        answer = min(fitter.answer, _WARM_UP_TOKENS) if kind is Kind.WARM_UP else fitter.answer
        return Run(kind, name, at_once, prompts, answer, fitter.chats)

    def first(count: int, of: Sequence[PromptSet]) -> list[Prompt]:
        return list(itertools.islice(in_turn(fitter, of), count))

    runs = [run(Kind.WARM_UP, MIX, 1, first(len(sets), sets))]
    for one in sets:
        count = max(_REQUESTS_A_STREAM, min(len(one.prompts), _SINGLE_REQUESTS // len(sets)))
        runs.append(run(Kind.SET, one.name, 1, first(count, [one])))
    for at_once in (level for level in dict.fromkeys(concurrency) if level > 1):
        runs.append(run(Kind.WARM_UP, MIX, at_once, first(at_once, sets)))
        runs.append(run(Kind.MIX, MIX, at_once, first(at_once * _REQUESTS_A_STREAM, sets)))
    for tokens in sorted({min(size, fitter.room) for size in (input_tokens, max(input_tokens, LONG_TOKENS))}):
        document = fitter.document(passages, tokens)
        name = f"{document.tokens} tokens"
        runs.append(run(Kind.WARM_UP, name, 1, [document]))
        runs.append(run(Kind.DOCUMENT, name, 1, [document] * _REQUESTS_A_STREAM))
    return runs
