"""What the leader stores about the gateway. It holds no secret."""

from __future__ import annotations

from dataclasses import dataclass, field

from .deployment import Task


@dataclass(frozen=True)
class Backend:
    """Where a deployment's vLLM listens. Its supervisor tells its phase on the next port."""

    deployment: str
    address: str
    port: int
    names: list[str]
    task: Task = Task.GENERATE
    max_model_len: int = 0


@dataclass(frozen=True)
class Gateway:
    """Back ends with the same names are replicas. The first one gets the requests that name no model.

    While a switch lasts, a deployment is listed for each set-up that it may end in.
    """

    host: str
    port: int
    backends: list[Backend]
    has_tls: bool = False
    require_key: bool = True
    open_metrics: bool = False
    allowed_origins: list[str] = field(default_factory=list)
