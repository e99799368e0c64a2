"""What a server of each task must do to count as ready. One that has merely started can die at its first request."""

from __future__ import annotations

import base64
import io
import math
import random
import struct
import time
import wave
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from http import HTTPStatus
from itertools import pairwise
from statistics import fmean
from typing import Any

from ..._core.errors import SparkError
from ..._schema.deployment import Policy, Task
from ..._transfer.progress import duration
from . import answers
from .api import Api, Form, Request


class Probe(ABC):
    """The proof of one task.

    `streamed` counts the tokens that have come during the proof, and `speed` is theirs, in tokens a second. `progress`
    says how far the proof has come, and `warnings` has what was amiss but does not fail it.
    """

    def __init__(self, api: Api, policy: Policy | None = None) -> None:
        self.streamed, self.speed = 0, 0.0
        self._api, self._policy = api, policy or Policy()
        self._model = api.setup.names[0]
        self.progress = ""
        self.warnings: list[str] = []

    @staticmethod
    @abstractmethod
    def least_request(model: str) -> Request:
        """Return the least request that goes through the engine."""

    def ask(self, timeout: float | None = None) -> None:
        self._api.json(*self.least_request(self._model), timeout)

    @abstractmethod
    def _show(self) -> list[str]:
        """Have the server do its task, and say what it did."""

    def ping(self) -> str:
        self.ask()
        return "answered a request"

    def full(self) -> str:
        """Run the whole proof, and return what was shown."""
        shown = self._show()
        if self._policy.require_key:
            self._refusal()
            shown.append("refused a request without the key")
        return ", ".join(shown)

    def _refusal(self) -> None:
        try:
            with self._api.open("/version", keyed=False):
                raise SparkError("The server answers without the key, so its guard is not loaded.")
        except SparkError as error:
            if error.details.get("status") != HTTPStatus.UNAUTHORIZED:
                raise


# The known stall across nodes comes after 100 to 300.
TOKENS = 512
_PING_TOKENS = 16
_PROMPT = "Once upon a time"
_SIDE = 224
_REPORT_EVERY = 16


class GenerationProbe(Probe):
    @staticmethod
    def least_request(model: str) -> Request:
        return "/v1/completions", {"model": model, "prompt": "Hello", "max_tokens": 1}

    def ping(self) -> str:
        self._stream(_PING_TOKENS)
        return f"answered a request{self._pace}"

    @property
    def _pace(self) -> str:
        return f" at {self.speed:g} tokens/s" if self.speed else ""

    def _show(self) -> list[str]:
        verdicts = list(self._verdicts()) if self._policy.judge_answers else []
        self.warnings = [warning for verdict in verdicts for warning in verdict.warnings]
        shown = [verdict.shown for verdict in verdicts if verdict.shown]
        shown.append(f"streamed {self._stream(TOKENS)} tokens{self._pace}")
        if self._api.setup.vision:
            shown.append(f"answered about an image with {self._image()!r}")
        return shown

    def _verdicts(self) -> Iterator[answers.Verdict]:
        setup = self._api.setup
        if setup.gives_logprobs:
            self.progress = "judging its answers"
            yield answers.Judge(self._api, self._count).verdict()
        if setup.calls_tools and setup.has_chat_template and setup.max_model_len >= answers.TOOL_CALL_CONTEXT:
            self.progress = "asking for a tool call"
            yield answers.tool_call_verdict(self._api, self._count)

    def _count(self) -> None:
        self.streamed += 1

    def _stream(self, most: int) -> int:
        prompt = self._api.tokenize(prompt=_PROMPT)
        wanted = min(most, int(prompt["max_model_len"]) - int(prompt["count"]))
        asked = {"prompt": _PROMPT, "max_tokens": wanted, "ignore_eos": True, "stream_options": {"include_usage": True}}
        made, is_at_limit, arrivals = 0, False, []
        for chunk in self._api.stream("/v1/completions", asked):
            if chunk["choices"]:
                self._count()
                arrivals.append(time.monotonic())
                self._note_progress(wanted, arrivals)
            is_at_limit |= any(choice.get("finish_reason") == "length" for choice in chunk["choices"])
            made = (chunk.get("usage") or {}).get("completion_tokens", made)
        # max_new_tokens in the generation config cuts every answer short.
        if made < wanted and not (made and is_at_limit):
            raise SparkError(f"The stream ended after {made or len(arrivals)} of {wanted} tokens.")
        self.speed = stream_speed(made, arrivals)
        return made

    def _note_progress(self, wanted: int, arrivals: list[float]) -> None:
        """Note how far the stream has come. With speculation a chunk holds several tokens, so these are bounds."""
        if not (count := len(arrivals)) % _REPORT_EVERY:
            left = (arrivals[-1] - arrivals[0]) / count * (wanted - count)
            self.progress = f"{count} of {wanted} tokens, up to {duration(left)} left"

    def _image(self) -> str:
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(red()).decode()}"}}
        content = [image, {"type": "text", "text": "What colour is this image? Answer in one word."}]
        asked = {"model": self._model, "messages": [{"role": "user", "content": content}]}
        answer = self._api.json("/v1/chat/completions", {**asked, "max_tokens": 32, "temperature": 0})
        if not answer["usage"]["completion_tokens"]:
            raise SparkError("The model gave no answer about an image.")
        message = answer["choices"][0]["message"]
        # A thinking model is still at it after so few tokens.
        text = message.get("content") or message.get("reasoning") or message.get("reasoning_content") or ""
        return " ".join(text.split())[:60]


def stream_speed(tokens: int, arrivals: list[float]) -> float:
    """Return tokens a second from the times of the chunks, which can hold several each, or 0 if there are too few."""
    gaps = sorted(later - earlier for earlier, later in pairwise(arrivals))
    usual = gaps[: -1 - len(gaps) // 100]  # the longest are waits for a compile
    gap = fmean(usual) if len(usual) > 2 else 0
    return round(tokens / len(arrivals) / gap, 1) if gap else 0


def red() -> bytes:
    """Return a PNG of one colour."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack("!I", len(data)) + kind + data + struct.pack("!I", zlib.crc32(kind + data))

    header = struct.pack("!IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + b"\xff\0\0" * _SIDE) * _SIDE)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


_QUERY = "Where is Paris?"
# Of two lengths, so that one batch holds unlike sequences.
_TEXTS = ["Paris is in France.", "Bread is made of flour, water, salt and yeast."]
_OVERFLOW = "If the model overflows in float16, set --dtype bfloat16 or float32 in vllm_serve_args."


def _is_finite(value: Any) -> bool:
    return isinstance(value, (int, float)) and math.isfinite(value)


def _embedding(model: str, texts: list[str]) -> Request:
    return "/v1/embeddings", {"model": model, "input": texts}


def _reranking(model: str, texts: list[str]) -> Request:
    # vLLM logs a warning at /v1/rerank, which is the same route.
    return "/rerank", {"model": model, "query": _QUERY, "documents": texts}


class EmbeddingProbe(Probe):
    @staticmethod
    def least_request(model: str) -> Request:
        return _embedding(model, ["Hello"])

    def send(self, texts: list[str], timeout: float | None = None) -> dict[str, Any]:
        return self._api.json(*_embedding(self._model, texts), timeout)

    def _show(self) -> list[str]:
        vectors = [item["embedding"] for item in self.send(_TEXTS)["data"]]
        if len(vectors) != len(_TEXTS):
            raise SparkError(f"The model gave {len(vectors)} vectors for {len(_TEXTS)} texts.")
        if not all(any(vector) and all(map(_is_finite, vector)) for vector in vectors):
            raise SparkError(f"The model gave a vector that is all zeros or not finite. {_OVERFLOW}")
        return [f"embedded {len(vectors)} texts in {len(vectors[0])} dimensions"]


class RerankProbe(Probe):
    @staticmethod
    def least_request(model: str) -> Request:
        return _reranking(model, ["Hello"])

    def send(self, texts: list[str], timeout: float | None = None) -> dict[str, Any]:
        return self._api.json(*_reranking(self._model, texts), timeout)

    def _show(self) -> list[str]:
        scores = {item["index"]: item["relevance_score"] for item in self.send(_TEXTS)["results"]}
        if sorted(scores) != list(range(len(_TEXTS))):
            raise SparkError(f"The model scored {len(scores)} of {len(_TEXTS)} documents.")
        if not all(map(_is_finite, scores.values())):
            raise SparkError(f"The model gave a score that is not finite. {_OVERFLOW}")
        return [f"scored {len(scores)} documents"]


TRANSCRIPT_TOKENS = 8
# No model's own rate, so that the server must resample, as it must for most recordings.
_RATE = 22050
_LIBRARIES = "If the release lacks vLLM's audio libraries, add av and soundfile to vllm_build_packages."


def _transcription(model: str, tokens: int) -> Request:
    fields = {"model": model, "language": "en", "max_completion_tokens": str(tokens)}
    # A new pitch each time, or vLLM's caches would answer in the encoder's place.
    return "/v1/audio/transcriptions", Form(fields, "tone.wav", tone(random.uniform(200, 800)))


class TranscriptionProbe(Probe):
    @staticmethod
    def least_request(model: str) -> Request:
        return _transcription(model, 1)

    def send(self, tokens: int, timeout: float | None = None) -> dict[str, Any]:
        return self._api.json(*_transcription(self._model, tokens), timeout)

    def _show(self) -> list[str]:
        try:
            answer = self.send(TRANSCRIPT_TOKENS)
        except SparkError as error:
            if "audio" in error.message.partition(" answered ")[2].lower():
                raise SparkError(f"{error.message} {_LIBRARIES}", **error.details) from error
            raise
        # A tone has no words, so an empty text is right too.
        if not isinstance(answer.get("text"), str):
            raise SparkError("The model gave no text for a recording.")
        return ["transcribed a second of sound"]


def tone(hertz: float) -> bytes:
    """Return a WAV of one second."""
    samples = (int(8000 * math.sin(math.tau * hertz * index / _RATE)) for index in range(_RATE))
    content = io.BytesIO()
    with wave.open(content, "wb") as sound:
        sound.setparams((1, 2, _RATE, _RATE, "NONE", ""))
        sound.writeframes(struct.pack(f"{_RATE}h", *samples))
    return content.getvalue()


_PROBES: dict[Task, type[Probe]] = {
    Task.GENERATE: GenerationProbe,
    Task.EMBED: EmbeddingProbe,
    Task.RERANK: RerankProbe,
    Task.TRANSCRIBE: TranscriptionProbe,
}


def least_request(task: Task, model: str) -> Request:
    return _PROBES[task].least_request(model)


def probe_of(api: Api, policy: Policy | None = None) -> Probe:
    return _PROBES[api.setup.task](api, policy)
