"""A script for a release's own Python: import each model's class and processors, and write down why one does not."""

from __future__ import annotations

import importlib
import json
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

UNKNOWN = "unknown"
_PROCESSORS = ("processor", "image_processor", "video_processor", "feature_extractor")
_THEIR_MODULES = ("processing", "image_processing", "video_processing", "feature_extraction")


def candidates(architecture: str) -> tuple[str, ...]:
    """Return the classes that may serve it: vLLM makes an embedding model or a classifier out of a generative one."""
    stem = re.sub(r"(Model|For[A-Z]\w+)$", "", architecture)
    return architecture, f"{stem}ForCausalLM", f"{stem}ForConditionalGeneration"


def processors(model_type: str) -> Iterator[str]:
    """Yield the names of the classes with which transformers prepares a model's images, videos and sound."""
    for kind, module in zip(_PROCESSORS, _THEIR_MODULES, strict=True):
        auto = importlib.import_module(f"transformers.models.auto.{module}_auto")
        named = getattr(auto, f"{kind.upper()}_MAPPING_NAMES").get(model_type) or ()
        names = [named] if isinstance(named, str) else named.values() if isinstance(named, dict) else named
        yield from filter(None, names)


def load(registry: dict[str, Any], architecture: str, model_type: str) -> bool:
    """Import a model's code as a start will. Returns whether the release has any for it."""
    transformers = importlib.import_module("transformers")
    if not (entry := next((registry[name] for name in candidates(architecture) if name in registry), None)):
        # It then takes the class of transformers, or renames the architecture by the model's type.
        return hasattr(transformers, architecture) or model_type in transformers.CONFIG_MAPPING
    if getattr(entry.load_model_cls(), "supports_multimodal", False):
        for name in processors(model_type):
            # A class whose packages are missing does import, and raises only once it is used.
            getattr(getattr(transformers, name, None), "from_pretrained", None)
    return True


def probe(models: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Return the error of each architecture that fails."""
    errors = {}
    for architecture, model in models.items():
        try:
            importlib.import_module("vllm.plugins").load_general_plugins()
            registry = importlib.import_module("vllm").ModelRegistry.models
            if not load(registry, architecture, model["model_type"]) and not model["may_be_unknown"]:
                errors[architecture] = UNKNOWN
        except Exception as error:
            traceback.print_exc()
            errors[architecture] = " ".join(f"{type(error).__name__}: {error}".split())[:400]
    return errors


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(probe(json.loads(sys.argv[2]))), encoding="utf-8")
    os._exit(0)  # unloading torch takes seconds
