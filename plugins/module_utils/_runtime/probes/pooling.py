"""The probes of models that answer with numbers: embeddings, and a reranker's scores."""

from __future__ import annotations

import math
from typing import Any

from ..._core.errors import SparkError
from .api import Request
from .base import Probe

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
