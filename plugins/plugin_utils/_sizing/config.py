"""A model's config.json, read by one set of field names wherever it nests them, and the kind of model that it shows."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from ...module_utils._core.errors import SparkError
from .._knowledge import families

_NESTS = ("thinker_config", "text_config", "llm_config", "language_config", "transformer_layer_config")
_LARGEST = 2**40
_DTYPE_BYTES = {"float32": 4, "float": 4, "bfloat16": 2, "float16": 2, "half": 2}

_BERTS = re.compile(r"Bert|BERT(?!Lfm)|Roberta|^Gte|^BgeM3")
_BIDIRECTIONAL = re.compile(r"(Llama|Qwen3)Bidirectional")


def dtype_bytes(name: Any, default: int) -> int:
    return _DTYPE_BYTES.get(str(name).removeprefix("torch."), default)


@dataclass(frozen=True)
class Config:
    """A model's config.json. `text` holds the language model's fields, and `whole` the file.

    A file may hold anything. `number` and `sequence` call the model unknown if a field is of no use, and the other
    typed readers take it as absent. What `get` and `section` return is only fit to be compared, or tested for truth.
    """

    whole: Mapping[str, Any]
    text: Mapping[str, Any]

    def get(self, name: str) -> Any:
        names = (name, *families.field_aliases(name))
        return next((self.text[key] for key in names if self.text.get(key) is not None), None)

    def number(self, name: str, default: int | None = None) -> int:
        """Return a positive whole field. With no default, a model that lacks it is unknown."""
        value = self.get(name)
        if not value and default is not None:
            return default
        if self.real(name) < 1:
            self.unknown(f"it has no {name}" if value is None else f"its {name} is {str(value)[:40]}")
        return int(value)

    def hint(self, name: str) -> int:
        """Return a field that only refines an estimate: 0 unless it is a plain count."""
        return int(self.real(name))

    def real(self, name: str) -> float:
        return _positive(self.get(name))

    def word(self, name: str) -> str:
        value = self.get(name)
        return value if isinstance(value, str) else ""

    def items(self, name: str) -> list[Any]:
        value = self.get(name)
        return list(value) if isinstance(value, (list, tuple, str)) else []

    def counts(self, name: str) -> list[int]:
        return [int(_positive(item)) for item in self.items(name)]

    def sequence(self, name: str) -> list[Any]:
        if self.get(name) and not self.items(name):
            self.unknown(f"its {name} is not a list")
        return self.items(name)

    def section(self, name: str) -> Mapping[str, Any]:
        found = (self.get(name), self.whole.get(name))
        return next((value for value in found if isinstance(value, Mapping)), {})

    def part(self, name: str) -> Config:
        """Return a section, to be read in the same way."""
        return Config({"architectures": [self.architecture]}, self.section(name))

    def parts(self) -> dict[str, Config]:
        """Return each field that is a section."""
        return {str(name): self.part(name) for name, value in self.text.items() if isinstance(value, Mapping)}

    def overlaid(self, fields: Mapping[str, Any]) -> Config:
        return Config(self.whole, {**self.text, **fields})

    @property
    def architecture(self) -> str:
        names = self.whole.get("architectures")
        return names[0] if isinstance(names, list) and names and isinstance(names[0], str) else ""

    @property
    def outer(self) -> Config:
        """Return the file's top level, in place of the language model's section."""
        return Config(self.whole, self.whole)

    @property
    def type_facts(self) -> families.ModelType:
        """Return what families.yml knows of this model_type."""
        return families.model_type(self.word("model_type"))

    def unknown(self, why: str) -> NoReturn:
        name = self.architecture or self.word("model_type") or "of this config.json"
        raise SparkError(f"The architecture {name[:80]} is unknown: {why}.")


def _positive(value: Any) -> float:
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    return float(value) if is_number and 0 < value < _LARGEST else 0


def read(whole: Any) -> Config:
    if not isinstance(whole, Mapping):
        raise SparkError(f"A config.json mapping is needed, not {str(whole)[:40]!r}. Pass text through from_json.")
    text = whole
    for nest in _NESTS:
        if isinstance(text.get(nest), Mapping):
            text = text[nest]
    config = Config(whole, text)
    defaults, outer = config.type_facts.defaults, config.outer
    inherited = {name: outer.get(name) for name in ("dtype", "tie_word_embeddings") if outer.get(name) is not None}
    return config.overlaid(
        {name: value for name, value in {**defaults, **inherited}.items() if config.get(name) is None}
    )


def context_limits(config: Config) -> tuple[int, int]:
    """Return the longest context that every vLLM release accepts, and that some does. 0 if the file names none."""
    declared = config.hint("max_position_embeddings")
    rope = config.part("rope_parameters")
    kind, factor = rope.word("rope_type") or rope.word("type"), rope.real("factor")
    unscaled = kind in ("su", "longrope", "llama3") or "gemma3" in config.word("model_type")
    if unscaled or not factor:
        return declared, declared
    # Older releases take YaRN's length from its factor, and newer ones from the declared length.
    scaled = int(factor * (rope.hint("original_max_position_embeddings") or declared)) or declared
    return min(declared, scaled), max(declared, scaled)


def is_bert(config: Config) -> bool:
    return bool(_BERTS.search(config.architecture))


def is_encoder(config: Config) -> bool:
    """Return whether its attention looks both ways and keeps no cache, as in a BERT or a decoder retrained so."""
    is_turned = config.get("is_causal") is False or config.get("use_bidirectional_attention") is True
    return is_bert(config) or is_turned or bool(_BIDIRECTIONAL.search(config.architecture))


def is_whisper(config: Config) -> bool:
    return config.architecture == "WhisperForConditionalGeneration"


def has_compressed_cache(config: Config) -> bool:
    return config.type_facts.cache == "compressed"
