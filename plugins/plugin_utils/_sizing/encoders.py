"""Models with an encoder, whose attention looks both ways and keeps no cache."""

from __future__ import annotations

import re

from .config import Config

_BERTS = re.compile(r"Bert|BERT(?!Lfm)|Roberta|^Gte|^BgeM3")
_BIDIRECTIONAL = re.compile(r"(Llama|Qwen3)Bidirectional")


def is_bert(config: Config) -> bool:
    return bool(_BERTS.search(config.architecture))


def is_encoder(config: Config) -> bool:
    """Also true of a decoder that was retrained to look both ways."""
    is_turned = config.get("is_causal") is False or config.get("use_bidirectional_attention") is True
    return is_bert(config) or is_turned or bool(_BIDIRECTIONAL.search(config.architecture))


def is_whisper(config: Config) -> bool:
    return config.architecture == "WhisperForConditionalGeneration"
