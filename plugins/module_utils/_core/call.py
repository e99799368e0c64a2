"""One call of a private module."""

from __future__ import annotations

from dataclasses import dataclass, field

from .layout import Layout


@dataclass(frozen=True)
class Call:
    layout: Layout
    run: str
    check_mode: bool = False
    diff_mode: bool = False


@dataclass(frozen=True)
class Nothing:
    """The arguments of a module that takes none."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """What a call has done. `diff` has Ansible's `before` and `after`, with optional headers, for each change."""

    changed: bool = False
    diff: list[dict[str, str]] = field(default_factory=list)


class Pending(Exception):
    """The work goes on, and the action plugin calls again."""

    def __init__(self, progress: str) -> None:
        super().__init__(progress)
        self.progress = progress
