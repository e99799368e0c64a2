"""What the benchmark and the tuner ask a model."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class PromptSet:
    """Prompts of one kind, each one message of a user. With no `temperature`, the model's own sampling holds."""

    name: str
    prompts: list[str]
    temperature: float | None = None
