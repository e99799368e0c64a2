"""The probe of each task."""

from __future__ import annotations

from ..._schema.deployment import Policy, Task
from .api import Api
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


def probe_of(api: Api, policy: Policy | None = None) -> Probe:
    return _PROBES[api.setup.task](api, policy)
