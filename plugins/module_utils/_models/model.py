"""What is asked for, and what it turns out to be."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from .._core.errors import Finding, SparkError
from .._transfer.manifest import FileEntry


class ModelError(SparkError):
    """A model that cannot be used, with the id and the fix of its finding."""

    def __init__(self, kind: str, evidence: str, fix: str) -> None:
        super().__init__(f"{evidence} {fix}")
        self.kind, self.evidence, self.fix = kind, evidence, fix

    def problem_of(self, source: Source) -> ModelProblem:
        return ModelProblem(self.kind, "error", self.evidence, self.fix, source=source.name)


@dataclass(frozen=True)
class ModelProblem(Finding):
    """Why the source of this name cannot be used."""

    source: str = ""


@dataclass(frozen=True)
class Machine:
    """Where models are looked up, as messages call it. `about_folders` follows a name that the Hub does not know."""

    name: str
    about_folders: str


LEADER = Machine("the leader", "A folder must begin with / or ~.")
CONTROLLER = Machine("this machine", "No folder here has that name either.")


@dataclass(frozen=True)
class Source:
    """A Hub id with a revision, or a folder on the leader, which has none."""

    name: str
    revision: str = ""

    @property
    def key(self) -> str:
        return f"{self.name}@{self.revision}" if self.revision else self.name


@dataclass(frozen=True)
class TokenLimits:
    """The longest input by Sentence Transformers' settings and by the tokenizer's. 0 where they name none."""

    sentence: int = 0
    tokenizer: int = 0


@dataclass(frozen=True)
class Tokenizer:
    """Its chat template, and the name of its class if the model brings the code for that.

    The controller finds a template's marks. `marks` has those that the files' names give, and in older records all.
    `strict_template` is the text of its only template, if that refuses a system message after the first.
    """

    marks: list[str] = field(default_factory=list)
    remote_class: str = ""
    strict_template: str = ""
    template: str = ""
    added_tokens: list[str] | None = None  # without the numbered ones, of which there can be thousands


@dataclass(frozen=True)
class Mtp:
    """The matrices of the layers for multi-token prediction, by how they are stored. One expert stands for all."""

    plain: list[str] = field(default_factory=list)
    block_fp8: list[str] = field(default_factory=list)
    other: list[str] = field(default_factory=list)

    @property
    def modules(self) -> list[str]:
        return [*self.plain, *self.block_fp8, *self.other]


@dataclass(frozen=True)
class Model:
    """One version of a source. Its files come from `repo` at `commit`, from `origin`, or from `url`."""

    key: str
    id: str
    folder: str
    files: list[FileEntry]
    repo: str = ""
    commit: str = ""
    origin: str = ""
    url: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    weight_bytes: int = 0
    safetensors: bool = False
    has_chat_template: bool = False
    limits: TokenLimits | None = None  # older records have none
    tokenizer: Tokenizer | None = None  # nor has a model whose files say nothing of one
    mtp: Mtp | None = None  # older records have none

    @property
    def has_pooling(self) -> bool:
        """Return whether it has Sentence Transformers' pooling, which makes vLLM embed with any architecture."""
        names = [entry.name for entry in self.files]
        return "modules.json" in names and any(re.fullmatch(r"\d+_Pooling/config\.json", name) for name in names)


def folder_name(name: str, version: str) -> str:
    """Return a name in the store. It has no dots, because remote code is imported under it."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name.replace("/", "--"))
    return f"{plain[:100]}-{version[:12]}"
