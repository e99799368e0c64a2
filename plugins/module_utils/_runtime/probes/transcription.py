"""The probe of a speech-to-text model."""

from __future__ import annotations

import io
import math
import random
import struct
import wave
from typing import Any

from ..._core.errors import SparkError
from .api import Form, Request
from .base import Probe

TOKENS = 8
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
            answer = self.send(TOKENS)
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
