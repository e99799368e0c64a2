"""The probe of a model that generates text."""

from __future__ import annotations

import base64
import json
import struct
import zlib

from ..._core.errors import SparkError
from .base import Probe

# The known stall across nodes comes after 100 to 300.
TOKENS = 512
_PROMPT = "Once upon a time"
_SIDE = 224


class GenerationProbe(Probe):
    def ask(self, timeout: float | None = None) -> None:
        self._api.json("/v1/completions", {"model": self._model, "prompt": "Hello", "max_tokens": 1}, timeout)

    def _show(self) -> list[str]:
        shown = [f"streamed {self._stream()} tokens"]
        if self._api.setup.vision:
            shown.append(f"answered about an image with {self._image()!r}")
        return shown

    def _stream(self) -> int:
        asked = {"model": self._model, "prompt": _PROMPT}
        prompt = self._api.json("/tokenize", asked)
        wanted = min(TOKENS, int(prompt["max_model_len"]) - int(prompt["count"]))
        options = {"max_tokens": wanted, "ignore_eos": True, "stream": True, "stream_options": {"include_usage": True}}
        made, is_at_limit = 0, False
        with self._api.open("/v1/completions", {**asked, **options}) as response:
            for line in response:
                if line.startswith(b"data: {"):
                    chunk = json.loads(line.removeprefix(b"data: "))
                    if "error" in chunk:
                        raise SparkError(f"The stream failed after {self.streamed} tokens: {chunk['error']}")
                    self.streamed += bool(chunk["choices"])
                    is_at_limit |= any(choice.get("finish_reason") == "length" for choice in chunk["choices"])
                    made = (chunk.get("usage") or {}).get("completion_tokens", made)
        # max_new_tokens in the generation config cuts every answer short.
        if made < wanted and not (made and is_at_limit):
            raise SparkError(f"The stream ended after {made or self.streamed} of {wanted} tokens.")
        return made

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


def red() -> bytes:
    """A PNG of one colour."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack("!I", len(data)) + kind + data + struct.pack("!I", zlib.crc32(kind + data))

    header = struct.pack("!IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + b"\xff\0\0" * _SIDE) * _SIDE)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
