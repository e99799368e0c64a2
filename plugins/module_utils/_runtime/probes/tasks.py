"""The probe of each task."""

from __future__ import annotations

from ..._schema.deployment import Policy, Task
from .api import Api, Request
from .base import Probe
from .generation import GenerationProbe
from .pooling import EmbeddingProbe, RerankProbe
from .transcription import TranscriptionProbe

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
