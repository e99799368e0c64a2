"""The probe of a model that generates text."""

from __future__ import annotations

import base64
import struct
import time
import zlib
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean

from ..._core.errors import SparkError
from ..._transfer.progress import duration
from . import answers, tool_call
from .api import Request
from .base import Probe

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
        if setup.calls_tools and setup.has_chat_template and setup.max_model_len >= tool_call.LEAST_CONTEXT:
            self.progress = "asking for a tool call"
            yield tool_call.verdict(self._api, self._count)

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
