"""One call of a private module."""

from __future__ import annotations

from dataclasses import dataclass

from .layout import Layout


@dataclass(frozen=True)
class Call:
    layout: Layout
    run: str
    check_mode: bool = False


@dataclass(frozen=True)
class Nothing:
    """The arguments of a module that takes none."""


@dataclass(frozen=True, kw_only=True)
class Result:
    changed: bool = False


class Pending(Exception):
    """The work goes on, and the action plugin calls again."""

    def __init__(self, progress: str) -> None:
        super().__init__(progress)
        self.progress = progress
